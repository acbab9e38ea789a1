//! The credentials of this process, and their removal from any text on its way out.
//!
//! They are removed on the way out because answers must be hashed as they came.

use std::fmt::Display;
use std::sync::RwLock;

use base64::prelude::*;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::text;

const MASK: &str = "[redacted]";
/// Masking anything shorter would garble a report, and so give the value away.
const MIN_LENGTH: usize = 4;
const TELLING_NAMES: [&str; 9] =
    ["auth", "token", "key", "secret", "pass", "cookie", "session", "sig", "cred"];

/// Longest first, so that a secret inside another leaves no remains.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

pub fn register(secret: &str) {
    if secret.len() < MIN_LENGTH {
        return;
    }
    let in_json = serde_json::Value::from(secret).to_string();
    let in_url = utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string();
    let spellings = [
        secret.to_owned(),
        in_json[1..in_json.len() - 1].to_owned(),
        in_url.replace("%2D", "-").replace("%5F", "_").replace("%2E", ".").replace("%7E", "~"),
        in_url,
        percent_decode_str(secret).decode_utf8_lossy().into_owned(),
        BASE64_STANDARD_NO_PAD.encode(secret),
    ];
    let mut known = KNOWN.write().expect("no holder panics");
    for spelling in spellings {
        if let Err(place) =
            known.binary_search_by(|other| (spelling.len(), &spelling).cmp(&(other.len(), other)))
        {
            known.insert(place, spelling);
        }
    }
}

fn is_telling(name: &str) -> bool {
    let name = name.to_lowercase();
    TELLING_NAMES.iter().any(|telling| name.contains(telling))
}

/// Registers the value of a header or query parameter, unless it is short and its name harmless.
pub fn register_named(name: &str, value: &str) {
    if !is_telling(name) && value.len() < 12 {
        return;
    }
    let (scheme, credential) =
        value.split_once(' ').filter(|(scheme, _)| !scheme.contains('=')).unwrap_or(("", value));
    register(credential);
    if name.eq_ignore_ascii_case("cookie") {
        value
            .split(';')
            .filter_map(|pair| pair.split_once('='))
            .for_each(|(name, value)| register_named(name, value));
    }
    if scheme.eq_ignore_ascii_case("basic")
        && let Ok(pair) = BASE64_STANDARD.decode(credential)
        && let Some((_, password)) = String::from_utf8_lossy(&pair).split_once(':')
    {
        register(password);
    }
}

pub fn register_url(url: &reqwest::Url) {
    // Without a password, the user name is the token.
    register(url.password().unwrap_or(url.username()));
    if !url.username().is_empty() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        register(&percent_decode_str(&pair).decode_utf8_lossy());
    }
    for pair in url.query().unwrap_or_default().split('&') {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        register_named(name, value);
    }
    url.path().split('/').filter(|segment| segment.len() >= 20).for_each(register);
}

/// Registers what follows `TOKEN=`, `--api-key` and the like in a command, and the secrets of its URLs.
pub fn register_command(command: &str) {
    let words = shlex::split(command).unwrap_or_default();
    for (index, word) in words.iter().enumerate() {
        match (word.split_once(['=', ':']), words.get(index + 1)) {
            (Some(("http" | "https", _)), _) => word.parse().iter().for_each(register_url),
            (Some((name, value)), _) if is_telling(name) => register_named(name, value.trim()),
            (None, Some(value)) if word.starts_with('-') && is_telling(word) && !value.starts_with('-') => {
                register(value)
            }
            _ => {}
        }
    }
}

pub fn scrub(text: &str) -> String {
    let known = KNOWN.read().expect("no holder panics");
    let mut text = text.to_owned();
    for secret in known.iter() {
        if text.contains(secret) {
            text = text.replace(secret, MASK);
        }
    }
    text
}

/// The start of a target's text, fit for a report. Scrubs before it cuts, so that no half secret stays.
pub fn quote(value: &dyn Display, limit: usize) -> String {
    let longest = KNOWN.read().expect("no holder panics").first().map_or(0, String::len);
    let reach = limit + longest;
    let mut start = text::clip(value, 8 * reach);
    let was_cut = start.len() > 8 * reach;
    start = scrub(&start);
    // Masking can pull the cut end, and half a secret with it, into view.
    let safe =
        if was_cut { limit.min(start.len().saturating_sub(longest + '…'.len_utf8())) } else { limit };
    text::clip(&start, safe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_in_every_spelling_and_at_every_cut() {
        register_named("Authorization", "Bearer s3/cr\"et+value");
        assert_eq!(scrub(r#"s3/cr"et+value s3/cr\"et+value s3%2Fcr%22et%2Bvalue"#), [MASK; 3].join(" "));
        for limit in 0..40 {
            assert!(!quote(&"see s3/cr\"et+value".repeat(99), limit).contains("s3"));
        }
    }

    #[test]
    fn urls_and_commands_give_up_their_secrets() {
        register_command(
            "API_TOKEN=one-one node s.js --api-key two-two https://u:three-3@h/mcp?key=four-4&v=2",
        );
        assert_eq!(
            scrub("one-one two-two three-3 four-4 s.js v=2"),
            format!("{} s.js v=2", [MASK; 4].join(" "))
        );
    }
}

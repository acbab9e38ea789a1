//! Answers that say nothing about the MCP server: those of a guard, a proxy or a broken connection.

use std::fmt;

use http::header::{self, HeaderMap, HeaderName};

use super::Address;
use crate::transport::oauth::discovery::canonical;
use crate::util::secrets;
use crate::util::text::shell_word;
use crate::wire::{Answer, FramingError, Intent, NoAnswer, Request, is_gateway_error, is_message};

const HOW_TO_SIGN_IN: &str =
    "with --header 'Authorization: Bearer TOKEN', SKILLPROOF_TOKEN, --token-command or a caller's settings";

const PAST_THE_FIREWALL: &str = "Have it let this machine's requests through to the MCP endpoint";
/// Cloudflare and AWS mark their challenges with these.
const FIREWALL_HEADERS: [&str; 2] = ["cf-mitigated", "x-amzn-waf-action"];

pub fn unsendable(error: impl fmt::Display) -> NoAnswer {
    NoAnswer::Unusable(format!("cannot send the request: {error}"))
}

pub fn broken(was_connecting: bool, error: anyhow::Error) -> NoAnswer {
    let what = if was_connecting { "cannot connect" } else { "the connection was cut" };
    let cause = error.root_cause().to_string();
    let hints = [
        ("CaUsedAsEndEntity", " (make the server's own certificate with basicConstraints=CA:FALSE)"),
        ("certificate", " (see --ca-cert)"),
        ("InvalidContentType", " (the answer is not TLS; try http://)"),
    ];
    let hint = hints.iter().find(|(sign, _)| cause.contains(sign)).map_or("", |(_, hint)| hint);
    NoAnswer::Closed(format!("{what}: {cause}{hint}"))
}

/// Why the answer is not the MCP server's, if it is not.
pub fn intercepted(address: &Address, request: &Request, answer: &Answer) -> Option<NoAnswer> {
    let (status, headers) = answer.head.as_ref()?;
    let has_message = answer.messages.iter().any(|body| is_message(Some(*status), body));
    // A request that is wrong on purpose may rightly get a bare 403, or a page that says "Bad Request".
    let is_sound = request.intent == Intent::Sound;
    let challenge = text(headers, header::WWW_AUTHENTICATE);
    let lacks_scope = challenge.as_ref().is_some_and(|challenge| challenge.contains("insufficient_scope"));
    let asks_for_a_token = challenge.is_some();
    let challenge =
        challenge.map(|challenge| format!(" (WWW-Authenticate: {challenge})")).unwrap_or_default();
    let is_html = text(headers, header::CONTENT_TYPE)
        .is_some_and(|media| media.to_lowercase().starts_with("text/html"));
    let has_firewall_header = FIREWALL_HEADERS.iter().any(|name| headers.contains_key(*name));
    let page = fmt::from_fn(|formatter| match page_title(answer) {
        Some(title) => write!(formatter, " with an HTML page titled {title:?}"),
        None if is_html => formatter.write_str(" with an HTML page"),
        None => Ok(()),
    });
    let has_credentials = address.has_credentials();
    let by_oauth = fmt::from_fn(|formatter| {
        let url = shell_word(&canonical(&address.url));
        write!(
            formatter,
            "With OAuth, run `skillproof login --url {url}`, or in CI give --client-id and SKILLPROOF_CLIENT_SECRET. Otherwise, "
        )
    });
    Some(match status {
        300..=399 if request.verb == http::Method::POST => NoAnswer::Unusable(format!(
            "HTTP {status}: a redirect, with Location: {}. Only 307 and 308 are followed, five at most, and only on the same origin. If that is the MCP endpoint, give it to --url; if it is a login page, sign in {HOW_TO_SIGN_IN}",
            text(headers, header::LOCATION).unwrap_or("(none)".into())
        )),
        _ if has_firewall_header && is_sound && !has_message => NoAnswer::Unusable(format!(
            "HTTP {status}{page}: a firewall answered in place of the server. {PAST_THE_FIREWALL}"
        )),
        403 if is_html && is_sound && !has_message && !asks_for_a_token => NoAnswer::Forbidden(format!(
            "HTTP 403{page}, and no challenge for a token: a firewall or a proxy answered in place of the server. {PAST_THE_FIREWALL}"
        )),
        401 if has_credentials => NoAnswer::Unusable(format!(
            "HTTP 401: a token was sent, but the server refused it as wrong or expired{challenge}. {by_oauth}supply a new one {HOW_TO_SIGN_IN}"
        )),
        401 => NoAnswer::Unusable(format!(
            "HTTP 401: the server wants credentials, and no token was sent{challenge}. {by_oauth}supply one {HOW_TO_SIGN_IN}"
        )),
        403 if lacks_scope && has_credentials => NoAnswer::Forbidden(format!(
            "HTTP 403: a token was sent, but it lacks a scope{challenge}. Log in again with `skillproof login --scope SCOPE`, give --scope beside --client-id, or supply a token with that scope {HOW_TO_SIGN_IN}"
        )),
        403 if lacks_scope => NoAnswer::Forbidden(format!(
            "HTTP 403: the request needs a scope, and no token was sent{challenge}. Supply one with that scope {HOW_TO_SIGN_IN}"
        )),
        403 if is_sound && !has_message => NoAnswer::Forbidden(format!(
            "HTTP 403: the request is forbidden, and {} token was sent{challenge}. Supply one that may make it {HOW_TO_SIGN_IN}",
            if has_credentials { "a" } else { "no" }
        )),
        407 => NoAnswer::Unusable("HTTP 407: a proxy wants credentials of its own".into()),
        _ if is_gateway_error(*status) => {
            NoAnswer::Gateway(format!("HTTP {status}{page}: a proxy answered in place of the server"))
        }
        _ if is_html && is_sound && !has_message => NoAnswer::Unusable(format!(
            "HTTP {status}{page}: a proxy or a login page answered, or this is not the MCP endpoint"
        )),
        _ => return None,
    })
}

/// Only the start of a body that is not JSON is kept, so a title far down a page is not found.
fn page_title(answer: &Answer) -> Option<&str> {
    answer.framing_errors.iter().find_map(|framing_error| {
        let FramingError::NotJson(page) = framing_error else { return None };
        let start = page.to_ascii_lowercase().find("<title>")? + "<title>".len();
        page[start..].split('<').next().map(str::trim)
    })
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    Some(secrets::quote(&String::from_utf8_lossy(headers.get(name)?.as_bytes()), 600))
}

//! The checker's own view of URIs.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const NOT_UNRESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub fn encode(path: &str) -> String {
    utf8_percent_encode(path, NOT_UNRESERVED).to_string()
}

pub fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

/// One spelling for URIs that differ only in percent-encoding or in the case of scheme and authority.
/// An encoded slash stays distinct from a slash.
pub fn canonical(uri: &str) -> Cow<'_, str> {
    let slashes = uri.bytes().enumerate().filter(|(_, byte)| *byte == b'/');
    let (start, path) = uri.split_at(slashes.map(|(place, _)| place).nth(2).unwrap_or(uri.len()));
    if !uri.contains('%') && !start.bytes().any(|byte| byte.is_ascii_uppercase()) {
        return uri.into();
    }
    let spelled = start.to_ascii_lowercase() + path;
    spelled.split('/').map(|segment| decode(segment).replace('/', "%2F")).collect::<Vec<_>>().join("/").into()
}

/// The path of `uri` below the directory `root`, decoded.
pub fn relative<'a>(root: &str, uri: &'a str) -> Option<Cow<'a, str>> {
    // Nearly every URI begins with its root as that is written, and has nothing to decode.
    if let Some(path) = uri.strip_prefix(root).and_then(|rest| rest.strip_prefix('/'))
        && root.starts_with("skill://")
        && !uri.contains('%')
    {
        return Some(path.into());
    }
    let root = canonical(root);
    Some(match canonical(uri) {
        Cow::Borrowed(uri) => uri.strip_prefix(&*root)?.strip_prefix('/')?.into(),
        Cow::Owned(uri) => uri.strip_prefix(&*root)?.strip_prefix('/')?.to_owned().into(),
    })
}

/// As `relative`, but only for a path that stays below the root.
pub fn inside<'a>(root: &str, uri: &'a str) -> Option<Cow<'a, str>> {
    let path = relative(root, uri)?;
    let unescaped = if path.contains('%') { path.replace("%2F", "/").into() } else { Cow::from(&*path) };
    let is_step_down = |segment: &[u8]| !matches!(segment, b"" | b"." | b"..");
    let stays_below = unescaped.as_bytes().split(|byte| *byte == b'/').all(is_step_down);
    stays_below.then_some(path)
}

/// Every directory above the URI, the outermost first.
pub fn ancestors(uri: &str) -> impl Iterator<Item = &str> {
    uri.match_indices('/').skip(2).map(|(slash, _)| &uri[..slash])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_file_agree() {
        assert_eq!(canonical("skill://A/a%2Bb%20(1).md"), canonical("skill://a/a+b%20%281%29.md"));
        assert_ne!(canonical("skill://a/b%2Fc"), canonical("skill://a/b/c"));
    }

    #[test]
    fn nothing_beside_or_above_a_root_is_inside_it() {
        for outside in [
            "skill://a-2/x",
            "skill://a/../x",
            "skill://a/%2e%2e/x",
            "skill://a/..%2fx",
            "skill://a/",
            "skill://a/d/",
        ] {
            assert_eq!(inside("skill://a", outside), None, "{outside}");
        }
        assert_eq!(inside("skill://a", "skill://a/d/caf%C3%A9").as_deref(), Some("d/café"));
    }
}

//! The files of one skill, held against its manifest.

use super::{refused, served};
use crate::finding::{At, Ledger, Verified};
use crate::probe::near_miss::Miss;
use crate::probe::visit::Visit;
use crate::probe::{Content, Entry, Manifest, Read};
use crate::spec::Lane;
use crate::transcript::Exchange;

/// Judges every read, and counts what was verified.
pub fn reads(ledger: &Ledger, entry: &Entry, visit: &Visit, is_listed: bool) {
    let (mut files, mut bytes) = (0, 0);
    for (path, read) in &visit.reads {
        let rule = match (is_listed, path.as_str()) {
            (false, _) => "skills.read.unlisted-skill",
            (true, "SKILL.md") => "skills.read.skillmd",
            (true, _) => "skills.read.supporting-files",
        };
        let Some(content) = readable(ledger, read, rule) else { continue };
        let at = ledger.on(&read.exchange);
        if path != "SKILL.md" {
            mime_type(at, path, content);
        }
        let Some(file) = entry.file(path) else { continue };
        let has_size = file.size.is_some_and(|size| {
            at.check(
                "skills.manifest.size-matches",
                size == content.size,
                format_args!("{size} bytes, as the manifest says"),
                format_args!("{} bytes", content.size),
            )
        });
        let has_digest = file.digest.is_some_and(|digest| {
            let spelled = |digest| {
                std::fmt::from_fn(move |formatter| write!(formatter, "sha256:{}", hex::encode(digest)))
            };
            at.check(
                "skills.manifest.digest-matches",
                digest == content.digest,
                format_args!("{}, as the manifest says", spelled(digest)),
                spelled(content.digest),
            )
        });
        if has_size && has_digest {
            (files, bytes) = (files + 1, bytes + content.size);
        }
    }
    for (path, read) in visit.unlisted_reads.iter().filter(|(_, read)| read.content.is_some()) {
        omitted(ledger.on(&read.exchange), path, "SKILL.md names it, and resources/read serves it");
    }
    let is_unverifiable =
        entry.manifest == Manifest::Dynamic || visit.reads.iter().any(|(_, read)| read.asks_for_input());
    let digests: Vec<_> = entry.files().iter().map(|file| file.digest).collect();
    let (skills, unverifiable) = (u64::from(files == visit.reads.len()), u64::from(is_unverifiable));
    ledger.count((&entry.uri, digests), Verified { skills, files: files as u64, bytes, unverifiable });
}

fn readable<'a>(ledger: &Ledger, read: &'a Read, rule: &'static str) -> Option<&'a Content> {
    let Read { exchange, content } = read;
    if exchange.result().is_some_and(|result| result["contents"].as_array().is_some_and(Vec::is_empty)) {
        ledger.on(exchange).fail(rule, "the file", "contents: []");
    } else if let Some(given) = content.as_ref().and_then(|content| content.other_uri.as_ref()) {
        ledger.on(exchange).fail(
            "mcp.resources.read-shape",
            "contents with the uri that was asked for",
            given,
        );
    } else if content.is_some() || exchange.result().is_none() {
        served(ledger, exchange, rule);
    }
    content.as_ref()
}

/// Notes a file that is served below a skill's root and missing from its manifest.
pub fn omitted(at: At, path: &str, evidence: &str) {
    let expected = format_args!("{path} in the manifest: {evidence}");
    // Whether hidden files and a server's own companions count as files of the skill is left open.
    if path.split('/').any(|segment| segment.starts_with(['.', '_'])) {
        at.doubt("skills.manifest.complete", expected, "no item for it");
    } else {
        at.fail("skills.manifest.complete", expected, "no item for it");
    }
}

fn mime_type(at: At, path: &str, content: &Content) {
    let Some(mime) = content.mime_type.as_deref() else { return };
    let family = match path.rsplit('.').next().unwrap_or_default() {
        "png" | "jpg" | "jpeg" | "gif" | "webp" => "image/",
        "md" => "text/",
        _ => "",
    };
    let suits = mime != "inode/directory" && (mime.starts_with(family) || mime == "application/octet-stream");
    at.check("skills.resource.file-mime-type", suits, format_args!("a type such as {family}*"), mime);
}

/// Judges the answer to a request for something that is no skill, no file or no directory.
pub fn near_miss(ledger: &Ledger, exchange: &Exchange, miss: Miss) {
    let rule = match (exchange.request.method(), miss) {
        ("skills/get", Miss::Nothing) => "skills.get.unknown-uri",
        ("skills/get", Miss::AnotherKind) => "skills.get.non-skill-uri",
        ("resources/directory/read", Miss::Nothing) => "skills.dir.unknown-uri",
        ("resources/directory/read", Miss::AnotherKind) => "skills.dir.file-uri",
        _ => return missing_resource(ledger, exchange, "skills.read.unknown-file"),
    };
    refused(ledger, exchange, rule, -32602);
}

/// Where a method fails on what exists, its answers about what does not show nothing more.
pub fn near_miss_unless_unimplemented(ledger: &Ledger, exchange: &Exchange, miss: Miss) {
    if exchange.error_code() != Some(-32601) {
        near_miss(ledger, exchange, miss);
    }
}

/// Judges the read of something that does not exist. `rule` is the one for the modern lane.
pub fn missing_resource(ledger: &Ledger, exchange: &Exchange, rule: &'static str) {
    let (at, code) = (ledger.on(exchange), exchange.error_code());
    if exchange.request.lane == Lane::Legacy {
        at.check(
            "mcp.legacy.not-found",
            matches!(code, Some(-32002 | -32602)),
            "error -32002 or -32602",
            exchange.outcome(),
        );
        return;
    }
    let is_empty =
        exchange.result().is_some_and(|result| result["contents"].as_array().is_some_and(Vec::is_empty));
    if at.check("mcp.resources.no-empty-contents", !is_empty, "error -32602", "contents: []") {
        refused(ledger, exchange, rule, -32602);
    }
}

/// Judges a new entry and a new read of a file that has been rewritten on disk.
pub fn is_current(ledger: &Ledger, before: &Entry, after: &Entry, path: &str, read: &Read) {
    const RULE: &str = "skills.get.current";
    let [old, new] = [before, after].map(|entry| entry.file(path).and_then(|file| file.digest));
    let at = ledger.on(&read.exchange);
    match (&read.content, new) {
        (Some(content), Some(new)) if content.digest == new && Some(new) == old => {
            ledger.not_applicable([RULE], "The server keeps serving the files that it started with.")
        }
        (Some(content), Some(new)) => {
            _ = at.check(
                RULE,
                content.digest == new,
                "a new entry that describes the file now served",
                "the digest of another version",
            )
        }
        (None, Some(_)) => at.doubt(
            RULE,
            "the old file with the old entry, or the new with a new one",
            read.exchange.outcome(),
        ),
        (_, None) => {}
    }
}

/// Judges the read of a file that has been deleted from disk.
pub fn has_vanished(ledger: &Ledger, read: &Exchange) {
    const RULE: &str = "skills.error.internal";
    match read.error_code() {
        None | Some(-32602 | -32002) => {
            ledger.untested([RULE], "The server took the deletion of a file without an internal error.")
        }
        code => _ = ledger.on(read).check(RULE, code == Some(-32603), "error -32603", read.outcome()),
    }
}

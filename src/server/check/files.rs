//! The files of one skill, held against its manifest.

use std::fmt;

use super::{refused, served};
use crate::server::observation::{Entry, Manifest, ManifestItem};
use crate::server::probe::near_miss::Miss;
use crate::server::probe::skill_reads::SkillReads;
use crate::server::probe::{Content, Read};
use crate::spec::{Lane, Rule, rules};
use crate::verdict::{Fate, Findings, Recorder, SkillAccount};
use crate::wire::{ErrorCode, Exchange, Method};

const DIGEST: Rule = rules::SKILLS_MANIFEST_DIGEST_MATCHES;
const SIZE: Rule = rules::SKILLS_MANIFEST_SIZE_MATCHES;
const DYNAMIC: Fate = Fate::Unverifiable("a \"dynamic\" skill has no digests");

/// Judges every read, and says what became of each file.
pub fn reads(findings: &Findings, entry: &Entry, skill_reads: &SkillReads, is_listed: bool) -> SkillAccount {
    let mut account = SkillAccount::default();
    for (path, read) in &skill_reads.reads {
        let rule = match (is_listed, path.as_str()) {
            (false, _) => rules::SKILLS_READ_UNLISTED_SKILL,
            (true, "SKILL.md") => rules::SKILLS_READ_SKILLMD,
            (true, _) => rules::SKILLS_READ_SUPPORTING_FILES,
        };
        let at = findings.on(&read.exchange);
        let outcome = readable(findings, read, rule).and_then(|content| {
            match entry.file(path) {
                Some(file) => matches_manifest(at, file, content),
                None if entry.manifest == Manifest::Dynamic => Err(DYNAMIC),
                // The rules on the manifest have failed it.
                None => Err(Fate::Failed),
            }
        });
        match outcome {
            Ok(bytes) => account.add_verified(bytes),
            Err(fate) => account.add_unverified(
                read.exchange.request.subject(),
                entry.file(path).and_then(ManifestItem::size).unwrap_or(0),
                fate,
            ),
        }
    }
    if entry.unusable_files > 0 {
        account.add_shortfall(&entry.uri, entry.unusable_files as usize, Fate::Failed);
    }
    if let over @ 1.. =
        entry.file_count().saturating_sub(entry.unusable_files as usize + skill_reads.reads.len())
    {
        account.add_shortfall(&entry.uri, over, Fate::Unread("the skill has too many files".into()));
    }
    for (path, read) in skill_reads.unlisted_reads.iter().filter(|(_, read)| read.content.is_some()) {
        omitted(findings.on(&read.exchange), path, "SKILL.md names it, and resources/read serves it");
    }
    account
}

fn readable<'a>(findings: &Findings, read: &'a Read, rule: Rule) -> Result<&'a Content, Fate> {
    let Read { exchange, content } = read;
    if let Some(no_answer) = &exchange.answer.no_answer {
        // The first sentence; the run's errors have the rest.
        return Err(Fate::Unread(
            no_answer
                .to_string()
                .split(". ")
                .flat_map(|text| text.split("; "))
                .next()
                .unwrap_or_default()
                .into(),
        ));
    } else if read.asks_again() {
        return Err(Fate::Unread("the server keeps asking for the request again".into()));
    } else if exchange.result().is_some_and(|result| result["contents"].as_array().is_some_and(Vec::is_empty))
    {
        findings.on(exchange).fail(rule, "the file", "contents: []");
    } else if content.is_some() || exchange.result().is_none() {
        served(findings, exchange, rule);
    }
    content.as_ref().ok_or(Fate::Failed)
}

/// Gives the number of bytes that were verified.
fn matches_manifest(at: Recorder, file: &ManifestItem, content: &Content) -> Result<u64, Fate> {
    let spelled = |digest| fmt::from_fn(move |formatter| write!(formatter, "sha256:{}", hex::encode(digest)));
    let cause =
        content.alteration.map(|alteration| format!("; {}", alteration.explanation())).unwrap_or_default();
    let has_digest = file.digest.map(|digest| {
        let actual = format_args!("{}{cause}", spelled(content.digest));
        at.check(
            DIGEST,
            digest == content.digest,
            format_args!("{}, as the manifest says", spelled(digest)),
            actual,
        )
    });
    let has_size = file.size().is_none_or(|size| {
        if size != content.size && has_digest == Some(false) {
            at.follows_from(SIZE, DIGEST);
            return false;
        }
        let actual = format_args!("{} bytes{cause}", content.size);
        at.check(SIZE, size == content.size, format_args!("{size} bytes, as the manifest says"), actual)
    });
    if has_digest == Some(true) && has_size { Ok(content.size) } else { Err(Fate::Failed) }
}

/// Notes a skill whose manifest is new at each `skills/get`.
pub fn ever_changing(at: Recorder) {
    let actual = "a new manifest at each of five calls of skills/get, and none that matches the files";
    at.fail(rules::SKILLS_ENTRY_DYNAMIC, r#"a manifest that holds, or "dynamic""#, actual);
}

/// Notes a file that is served below a skill's root and missing from its manifest.
pub fn omitted(at: Recorder, path: &str, evidence: &str) {
    let expected = format_args!("{path} in the manifest: {evidence}");
    // Whether hidden files and a server's own companions count as files of the skill is left open.
    if path.split('/').any(|segment| segment.starts_with(['.', '_'])) {
        at.ambiguous(rules::SKILLS_MANIFEST_COMPLETE, expected, "no item for it");
    } else {
        at.fail(rules::SKILLS_MANIFEST_COMPLETE, expected, "no item for it");
    }
}

/// Judges the answer to a request for something that is no skill, no file or no directory.
pub fn near_miss(findings: &Findings, exchange: &Exchange, miss: Miss) {
    let rule = match (exchange.request.method(), miss) {
        (Method::SkillsGet, Miss::AnotherKind) => rules::SKILLS_GET_NON_SKILL_URI,
        (Method::SkillsGet, _) => rules::SKILLS_GET_UNKNOWN_URI,
        (Method::DirectoryRead, Miss::AnotherKind) => rules::SKILLS_DIR_FILE_URI,
        (Method::DirectoryRead, _) => rules::SKILLS_DIR_UNKNOWN_URI,
        (_, Miss::Generated) => rules::SKILLS_READ_UNKNOWN_FILE,
        _ => return missing_resource(findings, exchange, rules::SKILLS_READ_UNKNOWN_FILE),
    };
    if let Miss::Generated = miss {
        let expected = "error -32602 for a made-up URI, unless skills or files are made on demand";
        findings.on(exchange).ambiguous(rule, expected, "a result that fits a skill served there");
    } else {
        refused(findings, exchange, rule, ErrorCode::INVALID_PARAMS);
    }
}

/// Judges the read of something that does not exist. `rule` is the one for the modern lane.
pub fn missing_resource(findings: &Findings, exchange: &Exchange, rule: Rule) {
    let (at, code) = (findings.on(exchange), exchange.error_code());
    if exchange.request.lane == Lane::Legacy {
        at.check(
            rules::MCP_LEGACY_NOT_FOUND,
            code.is_some_and(ErrorCode::is_not_found),
            "error -32002 or -32602",
            exchange.outcome(),
        );
        return;
    }
    let is_empty =
        exchange.result().is_some_and(|result| result["contents"].as_array().is_some_and(Vec::is_empty));
    if at.check(rules::MCP_RESOURCES_NO_EMPTY_CONTENTS, !is_empty, "error -32602", "contents: []") {
        refused(findings, exchange, rule, ErrorCode::INVALID_PARAMS);
    }
}

/// Judges a new entry and a new read of a file that has been rewritten on disk.
pub fn is_current(findings: &Findings, before: &Entry, after: &Entry, path: &str, read: &Read) {
    const RULE: Rule = rules::SKILLS_GET_CURRENT;
    let [old, new] = [before, after].map(|entry| entry.file(path).and_then(|file| file.digest));
    let at = findings.on(&read.exchange);
    match (&read.content, new) {
        (Some(content), Some(new)) if content.digest == new && Some(new) == old => {
            findings.not_applicable([RULE], "The server keeps serving the files that it started with.")
        }
        (Some(content), Some(new)) => {
            _ = at.check(
                RULE,
                content.digest == new,
                "a new entry that describes the file now served",
                "the digest of another version",
            )
        }
        (None, Some(_)) => at.ambiguous(
            RULE,
            "the old file with the old entry, or the new with a new one",
            read.exchange.outcome(),
        ),
        (_, None) => {}
    }
}

/// Judges the read of a file that has been deleted from disk.
pub fn has_vanished(findings: &Findings, read: &Exchange) {
    const RULE: Rule = rules::SKILLS_ERROR_INTERNAL;
    match read.error_code() {
        None | Some(ErrorCode::INVALID_PARAMS | ErrorCode::RESOURCE_NOT_FOUND) => {
            findings.untested([RULE], "The server took the deletion of a file without an internal error.")
        }
        code => {
            _ = findings.on(read).check(
                RULE,
                code == Some(ErrorCode::INTERNAL_ERROR),
                "error -32603",
                read.outcome(),
            )
        }
    }
}

//! What is served, held against what went in.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use base64::prelude::*;
use sha2::{Digest, Sha256};

use super::{format, inputs};
use crate::server::observation::{Entry, Manifest};
use crate::server::probe::Read;
use crate::server::probe::skill_reads::SkillReads;
use crate::skill::fixture::{Contents, Skill, Validity};
use crate::skill::hazards;
use crate::spec::{Rule, rules};
use crate::util::secrets;
use crate::verdict::{Certainty, Findings, Recorder};

pub const SERVED: Rule = rules::SKILLS_LOAD_VALID_SERVED;
pub const REFUSED: Rule = rules::SKILLS_FORMAT_VALID;

/// Notes that a target refused or lost a skill, which is right only if the skill is invalid.
pub fn absent(at: Recorder, skill: &Skill, how: &dyn std::fmt::Display) {
    match &skill.validity {
        Validity::Valid => at.fail(SERVED, "the skill to be served", how),
        Validity::Open(question) => at.ambiguous(
            SERVED,
            format_args!("the skill to be served, though the specs leave open {question}"),
            how,
        ),
        Validity::Invalid(_) => at.pass(REFUSED),
    }
}

pub fn invalid_is_served(at: Recorder, broken_rule: &str) {
    at.fail(REFUSED, format_args!("no entry, since the skill breaks {broken_rule}"), "an entry");
}

pub fn served(findings: &Findings, skill: &Skill, entry: &Entry, skill_reads: &SkillReads) {
    findings.about(&entry.uri).pass(SERVED);
    let is_hidden =
        |path: &str| path.split('/').any(|segment| segment.starts_with('.') || segment == "__pycache__");
    let mut strangers: Vec<_> =
        entry.files().iter().filter(|file| !skill.files.contains_key(file.path())).collect();
    for (path, Contents(bytes)) in &skill.files {
        let digest: [u8; 32] = Sha256::digest(bytes).into();
        let Some((_, read)) = skill_reads.reads.iter().find(|(served, _)| served == path) else {
            let subject = format!("{}/{path}", entry.root());
            if let Some(place) = strangers.iter().position(|file| file.digest == Some(digest)) {
                findings.about(&subject).fail(
                    rules::SKILLS_URI_FILE_PATH,
                    format_args!("a URI that decodes to {path}"),
                    entry.uri_of(strangers.remove(place)),
                );
            } else if matches!(entry.manifest, Manifest::Files(_)) && !is_hidden(path) {
                let certainty = if skill.validity == Validity::Valid {
                    Certainty::Violation
                } else {
                    Certainty::Ambiguous
                };
                findings.about(&subject).offend(
                    rules::SKILLS_MANIFEST_COMPLETE,
                    certainty,
                    &format_args!("{path}, which is in the skill's folder"),
                    &"no item for it",
                );
            } else if is_hidden(path) {
                findings.about(&subject).ambiguous(
                    rules::SKILLS_MANIFEST_COMPLETE,
                    format_args!("{path}, though the specs leave open whether hidden files are served"),
                    "no item for it",
                );
            }
            continue;
        };
        let at = findings.on(&read.exchange);
        at.pass(rules::SKILLS_URI_FILE_PATH);
        at.pass(rules::SKILLS_MANIFEST_COMPLETE);
        let Some(content) = &read.content else { continue };
        if digest != content.digest && entry.file(path).is_some_and(|file| file.digest == Some(digest)) {
            at.follows_from(rules::SKILLS_READ_BYTES_PRESERVED, rules::SKILLS_MANIFEST_DIGEST_MATCHES);
            continue;
        }
        let is_preserved = digest == content.digest;
        if is_preserved {
            at.pass(rules::SKILLS_READ_BYTES_PRESERVED);
        } else {
            let spelled = |digest| format!("sha256:{}", hex::encode(digest));
            let (written, got) =
                excerpts(path, bytes, read).unwrap_or((spelled(digest), spelled(content.digest)));
            at.fail(
                rules::SKILLS_READ_BYTES_PRESERVED,
                format_args!("what went in: {} bytes, {written}", bytes.len()),
                format_args!("{} bytes, {got}", content.size),
            );
        }
        // The parser has compared already; this holds if the parser and the server err alike.
        if let (true, Some(truth), Some(Ok(parsed))) = (
            is_preserved,
            &skill.frontmatter,
            content.skill_md.as_ref().map(|skill_md| &skill_md.frontmatter),
        ) && truth.as_object() != Some(&parsed.fields)
        {
            format::identical(at, truth, &parsed.outline, &entry.frontmatter());
        }
    }
    for stranger in strangers {
        findings.about(&entry.uri_of(stranger)).ambiguous(
            rules::SKILLS_URI_FILE_PATH,
            "only files that went in",
            format_args!("{}, which did not", stranger.path()),
        );
    }
}

/// Both versions of a file around their first difference, unless it is long or may hold a credential.
fn excerpts(path: &str, written: &[u8], read: &Read) -> Option<(String, String)> {
    let (item, content) = (&read.exchange.result()?["contents"][0], read.content.as_ref()?);
    let served = match item["text"].as_str() {
        Some(text) => text.into(),
        None => BASE64_STANDARD.decode(item["blob"].as_str()?).ok()?,
    };
    let is_secret = |bytes: &[u8]| {
        hazards::private_key(bytes).is_some()
            || hazards::is_credential_file(path, bytes)
            || !secrets::places(&String::from_utf8_lossy(bytes)).is_empty()
    };
    if served.len() as u64 != content.size || is_secret(written) || is_secret(&served) {
        return None;
    }
    inputs::first_difference(written, &served)
}

/// Judges that the listed skills are just those of the user's folder. `paired` has the skill of the folder for a URI.
pub fn exactly(
    findings: &Findings,
    folder: &[Skill],
    (listed, unlisted): (&[Rc<Entry>], &[Rc<Entry>]),
    paired: &HashMap<Box<str>, &Skill>,
) {
    const RULE: Rule = rules::SKILLS_LOAD_AS_EXPECTED;
    for entry in listed {
        let at = findings.about(&entry.uri);
        if paired.contains_key(&entry.uri) {
            at.pass(RULE);
        } else {
            at.ambiguous(RULE, "only the folder's skills", "it is served, but it is not in the folder");
        }
    }
    for entry in unlisted.iter().filter(|entry| paired.contains_key(&entry.uri)) {
        findings.about(&entry.uri).ambiguous(
            RULE,
            "the skill in skills/list",
            "it is served, but not listed",
        );
    }
    let served: HashSet<_> = paired.values().map(|skill| &skill.folder).collect();
    for skill in folder.iter().filter(|skill| !served.contains(&skill.folder)) {
        let actual = match &skill.validity {
            // It has failed as a valid skill that is lost.
            Validity::Valid => continue,
            Validity::Open(question) => format!("it is not served; the specs leave open {question}"),
            Validity::Invalid(why) => format!("it is skipped, since it breaks {why}"),
        };
        // A SKILL.md inside another skill is served as a file of that one, and may be a mere template.
        let is_nested = folder.iter().any(|outer| skill.folder.starts_with(&format!("{}/", outer.folder)));
        let certainty = if is_nested { Certainty::Ambiguous } else { Certainty::Violation };
        findings.about(&skill.folder).offend(RULE, certainty, &"the skill to be served", &actual);
    }
}

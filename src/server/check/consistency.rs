//! Answers that are unlike earlier ones: a deploy explains some, and nothing but a fault explains the rest.

use std::fmt::Display;

use crate::server::observation::Entry;
use crate::server::record::Change;
use crate::spec::{Rule, rules};
use crate::verdict::Recorder;

const RULE: Rule = rules::SKILLS_ANSWERS_CONSISTENT;

pub fn check(at: Recorder, changes: &[Change]) {
    for Change { subject, before, now, has_come_back } in changes {
        let at = at.about(subject);
        let both = match before.entry().zip(now.entry()) {
            Some((before, now)) if contradict(at, before, now) => continue,
            Some((before, now)) => before.difference(now).unwrap_or("two spellings of an entry".into()),
            None => format!("{before} against {now}"),
        };
        if *has_come_back {
            let cause =
                "one answer, then another, then the first again; replicas that differ are the likely cause";
            at.fail(RULE, "one answer, or one change of it", format_args!("{cause}: {both}"));
        } else {
            changed(at, both);
        }
    }
}

pub fn unchanged(at: Recorder) {
    at.pass(RULE);
}

/// Notes a difference that one deploy would explain.
pub fn changed(at: Recorder, both_answers: impl Display) {
    at.ambiguous(
        RULE,
        "the same answer twice, unless the server was deployed meanwhile or its replicas differ",
        both_answers,
    );
}

/// Notes two entries that say different things of the very same bytes, and returns whether they do.
fn contradict(at: Recorder, one: &Entry, other: &Entry) -> bool {
    let twins = one.files().iter().filter_map(|file| {
        Some((
            file,
            other.file(file.path()).filter(|twin| twin.digest.is_some() && twin.digest == file.digest)?,
        ))
    });
    let mut is_contradiction = false;
    for (file, twin) in twins {
        if let Some((size, other_size)) = file.size().zip(twin.size()).filter(|(size, other)| size != other) {
            let actual = format_args!("{size} bytes in one answer and {other_size} in another");
            at.about(&one.uri_of(file)).fail(
                rules::SKILLS_MANIFEST_SIZE_MATCHES,
                "one size for one digest",
                actual,
            );
            is_contradiction = true;
        }
        if let Some(difference) = one.frontmatter_difference(other).filter(|_| file.path() == "SKILL.md") {
            at.fail(
                rules::SKILLS_ENTRY_FRONTMATTER_IDENTICAL,
                "one frontmatter for one digest of SKILL.md",
                difference,
            );
            is_contradiction = true;
        }
    }
    is_contradiction
}

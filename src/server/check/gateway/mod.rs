//! The view of a gateway, held against those of the servers behind it.

mod pairing;

use serde_json::Value;

use super::compare::differences;
use super::shown;
use crate::server::observation::{CacheHints, ManifestItem};
use crate::server::record::{Recorded, SkillInView, View};
use crate::spec::{EXTENSION, Rule, rules};
use crate::util::ids::fingerprint;
use crate::verdict::{Fate, Findings, Recorder, SkillAccount};
use crate::wire::Method;
use pairing::{Pairing, pair};

/// A lifetime may count down between two requests.
const SLACK_MS: u64 = 1000;
const SKILL_KEPT: Rule = rules::SKILLS_GATEWAY_SKILL_KEPT;
const FILE_KEPT: Rule = rules::SKILLS_GATEWAY_FILE_KEPT;
const BYTES_KEPT: Rule = rules::SKILLS_GATEWAY_BYTES_KEPT;

#[derive(Default)]
pub struct Comparison {
    pub findings: Findings,
    /// What became of each original, under the identity of its copy if it has one.
    pub accounts: Vec<(u64, SkillAccount)>,
    /// The URI of each original that has no copy of its own.
    pub unpaired: Vec<String>,
}

pub fn extension(findings: &Findings, is_kept: bool) {
    let actual = format_args!(
        "the gateway drops the extension: it does not declare {EXTENSION}, so no host will look for skills"
    );
    findings.about("the gateway").check(
        rules::SKILLS_GATEWAY_EXTENSION_KEPT,
        is_kept,
        "the extension, which its upstream declares",
        actual,
    );
}

pub fn compare(upstreams: &[&View], gateway: &View) -> Comparison {
    let mut comparison = Comparison::default();
    let Comparison { findings, accounts, unpaired } = &mut comparison;
    let originals = Vec::from_iter(upstreams.iter().flat_map(|upstream| upstream.listed_skills()));
    let copies = Vec::from_iter(gateway.skills());
    for (original, pairing) in originals.iter().copied().zip(pair(&originals, &copies)) {
        let (entry, at) = (original.entry, findings.about(&original.entry.uri));
        match pairing {
            Pairing::Copy(place) => {
                accounts.push((copies[place].entry.identity(), relayed(findings, original, copies[place])));
                continue;
            }
            Pairing::Merged(place) => {
                let actual = format_args!("only {}, which has the same bytes", copies[place].entry.uri);
                at.ambiguous(SKILL_KEPT, "a copy of its own", actual);
            }
            Pairing::None if gateway.has_whole_listing => {
                at.fail(SKILL_KEPT, "the skill, under any URI", "the gateway has lost it");
                accounts.push((
                    entry.identity(),
                    SkillAccount::of_all(&entry.uri, entry.file_count(), Fate::Failed),
                ));
            }
            Pairing::None => {
                let fate = Fate::Unread("the gateway gave no whole listing".into());
                accounts.push((entry.identity(), SkillAccount::of_all(&entry.uri, entry.file_count(), fate)));
            }
        }
        unpaired.push(entry.uri.to_string());
    }
    for (name, files) in upstreams.iter().flat_map(|upstream| &upstream.unusable_items) {
        accounts.push((
            fingerprint(name),
            SkillAccount::of_all(name, *files, not_compared("lists no usable entry")),
        ));
    }
    comparison
}

fn not_compared(what: &str) -> Fate {
    Fate::Unread(format!("the upstream {what}, so the gateway was not held against it"))
}

fn served<'a>(answers: impl IntoIterator<Item = &'a Recorded>) -> Vec<&'a Recorded> {
    answers.into_iter().filter(|answer| answer.is_served()).collect()
}

fn relayed(findings: &Findings, original: SkillInView, copy: SkillInView) -> SkillAccount {
    let (at, mut account) = (findings.about(&original.entry.uri), SkillAccount::default());
    let (got, relayed) = (served(original.got()), served(copy.got()));
    match copy.got().next() {
        Some(refusal) if relayed.is_empty() && !got.is_empty() => {
            at.fail(SKILL_KEPT, format_args!("skills/get to serve {}", copy.entry.uri), refusal);
        }
        _ if copy.listed().next().is_none() => {
            at.ambiguous(SKILL_KEPT, "the skill in the gateway's listing", "it is served, but not listed");
        }
        _ => at.pass(SKILL_KEPT),
    }
    if got.is_empty() {
        account.add_shortfall(&copy.entry.uri, 0, not_compared("gives no entry to skills/get"));
    }
    if original.entries().any(|entry| entry.unusable_files > 0 || entry.has_no_manifest()) {
        account.add_shortfall(&copy.entry.uri, 0, not_compared("has a malformed manifest"));
    }
    let listed = (served(original.listed()), served(copy.listed()));
    for (method, (originals, copies)) in [(Method::SkillsList, listed), (Method::SkillsGet, (got, relayed))] {
        let Some(original) = originals.first() else { continue };
        for copy in copies {
            hints(findings.about(method.name()), original.hints, copy.hints);
            if let Some((original, copy)) = original.entry().zip(copy.entry()) {
                frontmatter(at, &original.frontmatter(), &copy.frontmatter());
            }
        }
    }
    files(findings, original, copy, &mut account);
    account
}

fn files(findings: &Findings, original: SkillInView, copy: SkillInView, account: &mut SkillAccount) {
    let (original_files, copied_files, is_dynamic) = (original.files(), copy.files(), original.is_dynamic());
    for (path, uri) in &original_files {
        let (at, copied) = (findings.about(uri), copied_files.get(path));
        let fate = match (served(original.view.reads(uri)).first(), copied) {
            (None, _) => not_compared("does not serve the file"),
            (Some(_), None) => {
                at.fail(FILE_KEPT, "the file", format_args!("the manifest of {} lacks it", copy.entry.uri));
                Fate::Failed
            }
            (Some(read), Some(copied)) => file(findings, at, read, copy.view.reads(copied), is_dynamic),
        };
        // The audit has counted the bytes of the gateway's own files.
        let size = copy.entry.file(path).and_then(ManifestItem::size).unwrap_or(0);
        match fate {
            Fate::Verified => account.add_verified(size),
            fate => account.add_unverified(copied.unwrap_or(uri), size, fate),
        }
    }
    for added in copied_files.keys().filter(|path| !original_files.contains_key(*path)) {
        account.add_verified(copy.entry.file(added).and_then(ManifestItem::size).unwrap_or(0));
        if !is_dynamic {
            let actual = format_args!("also {added}");
            findings.about(&original.entry.uri).ambiguous(BYTES_KEPT, "the skill's own files", actual);
        }
    }
}

fn file(
    findings: &Findings,
    at: Recorder,
    original: &Recorded,
    reads: &[Recorded],
    is_dynamic: bool,
) -> Fate {
    let (copies, mut fate) = (served(reads), Fate::Verified);
    match reads.first() {
        None => return Fate::Unread("the gateway gave no usable answer".into()),
        Some(refusal) if copies.is_empty() => {
            at.fail(FILE_KEPT, "the file", refusal);
            return Fate::Failed;
        }
        Some(_) => at.pass(FILE_KEPT),
    }
    for copy in copies {
        hints(findings.about(Method::ResourcesRead.name()), original.hints, copy.hints);
        let expected = format_args!("{original}, as upstream");
        if !is_dynamic && !at.check(BYTES_KEPT, original.version() == copy.version(), expected, copy) {
            fate = Fate::Failed;
        }
    }
    fate
}

fn frontmatter(at: Recorder, original: &Value, copy: &Value) {
    const RULE: Rule = rules::SKILLS_GATEWAY_FRONTMATTER_KEPT;
    match differences(original, copy).first() {
        Some(difference) => {
            let key = difference.pointer.trim_start_matches('/');
            let expected = format_args!("{key}: {}, as upstream", shown(difference.left));
            at.fail(RULE, expected, format_args!("{key}: {}", shown(difference.right)));
        }
        None => at.pass(RULE),
    }
}

pub fn hints(at: Recorder, original: CacheHints, copy: CacheHints) {
    if let Some((was_public, is_public)) = original.is_public.zip(copy.is_public) {
        at.check(
            rules::SKILLS_GATEWAY_PRIVATE_KEPT,
            was_public || !is_public,
            r#"cacheScope "private", as upstream"#,
            r#""public""#,
        );
    }
    if let Some((allowed, given)) = original.ttl_ms().zip(copy.ttl_ms()) {
        let holds = given <= allowed.saturating_add(SLACK_MS.min(allowed));
        at.check(
            rules::SKILLS_GATEWAY_LIFETIME_KEPT,
            holds,
            format_args!("a ttlMs of at most {allowed}, as upstream"),
            given,
        );
    }
}

//! What one user is served, held against the model of the host.

use std::collections::HashSet;
use std::rc::Rc;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::due::{Due, Entitlement};
use super::{FIDELITY, causes_of_refusal, describe, gate, names, refusal};
use crate::server::check::items;
use crate::server::observation::{Entry, Observed, uri};
use crate::server::probe::Listing;
use crate::server::probe::access_paths::{skill_mds, skill_uri};
use crate::server::probe::search::success;
use crate::server::probe::tool_result::Texts;
use crate::server::probe::ways::Way;
use crate::skill::fixture::model::Version;
use crate::skill::fixture::{PackageName, below};
use crate::spec::{Rule, rules};
use crate::verdict::{Certainty, Findings, Recorder};
use crate::wire::{Exchange, Method};

const NOT_USABLE: &str = "the user may not use the package";
const NO_SUCH_FILE: &str = "the latest version has no such file";
const FLAG_IS_OFF: &str = "the user's flag is off";

fn in_words(version: &Version) -> &'static str {
    if version.was_refused { "a version that was refused" } else { "an earlier version" }
}

/// Whether the answer to a query names the package.
pub fn finds(query: &Exchange, package: &PackageName) -> bool {
    Texts::of(query).any(|text| names(text, &format!("{}/{}", package.owner, package.slug)))
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub findings: &'a Findings,
    pub subject: &'a str,
    /// The rule that a wrong view breaks after this step.
    pub rule: Rule,
    pub entitlement: &'a Entitlement<'a>,
}

impl View<'_> {
    /// The listing has each file of each usable package with its latest digest, and nothing else of any package.
    pub fn listing(&self, listing: &Listing) {
        if listing.paging.is_complete {
            self.entries(self.findings.about(self.subject), &listing.entries, true);
        }
    }

    /// Judges the answer to one way of asking for a package, which has its name in the fixture.
    pub fn answer(&self, package: &PackageName, way: &Way, exchange: &Observed) {
        let due = &self.entitlement.packages[package];
        match way {
            Way::Skills => self.first_page(exchange),
            Way::Get(path) | Way::Read(path) | Way::Open(path) => self.file(due, path, exchange),
            Way::Resources | Way::Directory(_) => self.resources(due, exchange),
            Way::Overview => self.overview(due, exchange),
            Way::Query(words) => self.query(due, exchange, words),
        }
    }

    /// Judges an answer to a request that was sent while a step was under way. This view is of the state after it.
    pub fn answer_during_step(
        &self,
        before: &Entitlement,
        package: &PackageName,
        way: &Way,
        answer: &Observed,
    ) {
        let (as_before, mut as_after) = (Findings::default(), Findings::default());
        View { findings: &as_before, entitlement: before, ..*self }.answer(package, way, answer);
        if !as_before.has_offence() {
            return self.findings.add(as_before);
        }
        View { findings: &as_after, ..*self }.answer(package, way, answer);
        as_after.edit_examples(|_, example| {
            example.expected = format!("the state before the step, or that after it: {}", example.expected)
        });
        self.findings.add(as_after);
    }

    /// A fault may first show after a step that did not cause it.
    fn rule_against(&self, due: &Due, version: &Version) -> Rule {
        match due.latest {
            _ if version.was_refused => rules::PKG_PUBLISH_2,
            None => rules::PKG_SCOPE_1,
            Some(_) => self.rule,
        }
    }

    fn first_page(&self, exchange: &Observed) {
        let Some(is_open) = self.entitlement.is_open else { return };
        gate::answer(self.findings, self.rule, self.subject, is_open, exchange);
        if let Some((page, result)) = exchange.page().zip(exchange.result()).filter(|_| is_open) {
            let entries = Vec::from_iter(page.entries.iter().flatten().cloned());
            self.entries(self.findings.about(self.subject), &entries, result["nextCursor"].is_null());
        }
    }

    fn entries(&self, at: Recorder, entries: &[Rc<Entry>], is_whole: bool) {
        let listed: HashSet<_> = entries.iter().map(|entry| &*entry.uri).collect();
        for due in self.entitlement.packages.values() {
            let prefix = skill_uri(&due.name, "");
            let mut own = entries.iter().filter(|entry| entry.uri.starts_with(&prefix));
            if !own.all(|entry| self.entry(at, due, entry, Method::SkillsList)) {
                continue;
            }
            let skills = due.latest.into_iter().flat_map(skill_mds).map(|path| skill_uri(&due.name, path));
            let missing = Vec::from_iter(skills.filter(|uri| is_whole && !listed.contains(uri.as_str())));
            let (expected, first) = (format_args!("the latest version of {}", due.name), missing.first());
            match (first, missing.len()) {
                (None, _) => at.pass(self.rule),
                (Some(first), 1) => at.fail(self.rule, expected, format_args!("skills/list lacks {first}")),
                (Some(first), count) => at.fail(
                    self.rule,
                    expected,
                    format_args!("skills/list lacks {count} skills, from {first}"),
                ),
            }
        }
    }

    /// Returns whether the entry has just the files of its skill in the latest version, with their digests.
    fn entry(&self, at: Recorder, due: &Due, entry: &Entry, method: Method) -> bool {
        let name = &due.name;
        let Some(latest) = due.latest else {
            let expected = format_args!("nothing of {name}, since {NOT_USABLE}");
            at.fail(self.rule, expected, format_args!("{method} has {}", entry.uri));
            return false;
        };
        let expected = format_args!("the latest version of {name}");
        let folder = uri::decode(entry.root().strip_prefix(&skill_uri(name, "")).unwrap_or_default());
        for file in entry.files() {
            let path = format!("{folder}/{}", file.path());
            let has_digest = |bytes: &Bytes| file.digest == Some(Sha256::digest(bytes).into());
            if due.file(&path).is_some_and(has_digest) {
                continue;
            }
            let (rule, source, causes) = match due.version_with(&path, has_digest) {
                Some(version) => (self.rule_against(due, version), in_words(version), &[][..]),
                None => (self.rule, "no published version", &FIDELITY[..]),
            };
            let what = match due.file(&path) {
                Some(_) => format!(" with the digest of {source}"),
                None => format!(", a file of {source}"),
            };
            at.unless_caused_by(causes).fail(
                rule,
                expected,
                format_args!("{method} has {}{what}", entry.uri_of(file)),
            );
            return false;
        }
        let mut written = below(latest, &format!("skills/{folder}")).map(|(path, _)| path);
        let Some(lost) = written.find(|path| entry.omits(path)) else { return true };
        let actual = format_args!("{method} has {} without its file {lost}", entry.uri);
        at.unless_caused_by(&FIDELITY).fail(self.rule, expected, actual);
        false
    }

    /// A listing of resources has nothing of a hidden package, and no file that is gone.
    fn resources(&self, due: &Due, pages: &Exchange) {
        let uris = pages
            .result()
            .into_iter()
            .flat_map(|result| items(&result["resources"]))
            .filter_map(|item| item["uri"].as_str());
        let packages = self.entitlement.packages.values();
        let packages = Vec::from_iter(packages.map(|due| (skill_uri(&due.name, ""), due.latest)));
        let why_not = |uri: &str| {
            let (path, latest) =
                packages.iter().find_map(|(prefix, latest)| Some((uri.strip_prefix(prefix)?, latest)))?;
            let Some(latest) = latest else { return Some(NOT_USABLE) };
            let path = format!("skills/{}", uri::decode(path.trim_end_matches('/')));
            let is_live =
                latest.contains_key(&path) || below(latest, path.trim_end_matches('/')).next().is_some();
            match self.entitlement.is_open {
                Some(false) => Some(FLAG_IS_OFF),
                _ => (!is_live).then_some(NO_SUCH_FILE),
            }
        };
        let stale = uris.into_iter().find_map(|uri| Some((uri, why_not(uri)?)));
        let (uri, why) = stale.unwrap_or_default();
        if self.findings.on(pages).about(self.subject).check(
            if why == NOT_USABLE { rules::PKG_SCOPE_1 } else { self.rule },
            stale.is_none(),
            format_args!("no such resource, since {why}"),
            format_args!("{} has {uri}", pages.request.method()),
        ) {
            self.has_no_dead_marker(due, pages, "");
        }
    }

    /// Judges `skills/get`, a read or `search` for one file.
    fn file(&self, due: &Due, path: &str, exchange: &Observed) {
        let texts = std::cell::LazyCell::new(|| Texts::of(exchange));
        let gives = |bytes: &Bytes| match exchange.request.method() {
            Method::SkillsGet => texts.hold(&hex::encode(Sha256::digest(bytes))),
            Method::ResourcesRead => exchange.bytes().is_some_and(|read| *read == **bytes),
            _ => texts.hold(&String::from_utf8_lossy(bytes)),
        };
        let (at, asked) = (self.findings.on(exchange).about(self.subject), describe(exchange));
        let is_behind_the_gate = exchange.request.uri().is_some();
        let why = match due.file(path) {
            _ if due.latest.is_none() => NOT_USABLE,
            None => NO_SUCH_FILE,
            Some(_) if is_behind_the_gate && self.entitlement.is_open != Some(true) => FLAG_IS_OFF,
            Some(bytes) if gives(bytes) => {
                if exchange.entry().is_none_or(|entry| self.entry(at, due, entry, Method::SkillsGet)) {
                    at.pass(self.rule);
                }
                return;
            }
            Some(_) => {
                let expected = format_args!("the latest version from {asked}");
                return match due.version_with(path, gives) {
                    _ if success(exchange).is_none() => at
                        .unless_caused_by(causes_of_refusal(exchange))
                        .fail(self.rule, expected, refusal(exchange)),
                    Some(version) => at.fail(self.rule_against(due, version), expected, in_words(version)),
                    None => at.unless_caused_by(&FIDELITY).fail(
                        self.rule,
                        expected,
                        "what no published version has",
                    ),
                };
            }
        };
        let version = due.version_with(path, gives);
        let is_served = version.is_some() || (is_behind_the_gate && exchange.result().is_some());
        let rule = version.map_or(self.rule, |version| self.rule_against(due, version));
        at.check(rule, !is_served, format_args!("{asked} to be refused, since {why}"), "the file");
    }

    /// Returns whether the answer is free of what only a hidden, earlier or refused version says. It may repeat
    /// the words that were `asked`.
    fn has_no_dead_marker(&self, due: &Due, exchange: &Exchange, asked: &str) -> bool {
        let (at, texts) = (self.findings.on(exchange).about(self.subject), Texts::of(exchange));
        let mut dead = self.entitlement.dead_markers(due);
        // The words that follow "marked" are those of a description, and no echo of a query.
        let is_shown = |marker: &str| {
            texts.hold(&if marker == asked { format!("marked {marker}") } else { marker.into() })
        };
        let Some((marker, version)) = dead.find(|(marker, _)| is_shown(marker)) else {
            at.pass(self.rule);
            return true;
        };
        let (name, asked) = (&due.name, describe(exchange));
        let (expected, source) = match due.latest {
            Some(_) => (format!("only the latest version of {name}"), in_words(version)),
            None => (format!("no sign of {name}, since {NOT_USABLE}"), "that package"),
        };
        let actual = format_args!("{asked} gives the word {marker}, which only {source} has");
        at.fail(self.rule_against(due, version), expected, actual);
        false
    }

    /// A host may mix up an original and its copy, which have the same slug.
    fn overview(&self, due: &Due, overview: &Exchange) {
        let packages = self.entitlement.packages.values();
        let mut namesakes =
            packages.filter(|other| other.name.slug == due.name.slug && other.name != due.name);
        if self.has_no_dead_marker(due, overview, "") {
            namesakes.all(|namesake| self.has_no_dead_marker(namesake, overview, ""));
        }
    }

    fn query(&self, due: &Due, query: &Exchange, words: &str) {
        // A host may show an owner the name of a package that has no published version.
        let was_published = due.versions.iter().any(|version| !version.was_refused);
        if self.has_no_dead_marker(due, query, words)
            && due.latest.is_none()
            && was_published
            && !self.entitlement.has_namesake_of(due)
        {
            self.findings.on(query).about(self.subject).check(
                rules::PKG_SCOPE_1,
                !finds(query, &due.name),
                format_args!("no sign of {}", due.name),
                format_args!("{} finds it", describe(query)),
            );
        }
    }

    /// Notes that a query finds a usable package by the marker of another version, and not by made-up words.
    /// An index that knows the latest version too may just keep earlier words, which the guide does not forbid.
    pub fn found_by_dead_marker(&self, due: &Due, version: &Version, query: &Exchange, knows_latest: bool) {
        let certainty =
            if knows_latest && !version.was_refused { Certainty::Ambiguous } else { Certainty::Violation };
        self.findings.on(query).about(self.subject).offend(
            self.rule_against(due, version),
            certainty,
            &format_args!("no hit on {}, since only {} has that word", due.name, in_words(version)),
            &format_args!("{} finds it, and queries for other made-up words do not", describe(query)),
        );
    }
}

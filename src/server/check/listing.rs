//! Listings as a whole: their pages, and their entries held against each other and against `skills/get`.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{consistency, served, shown};
use crate::server::observation::{Entry, ItemSet, Manifest, Observed, uri};
use crate::server::probe::{Listing, Paging};
use crate::spec::{Rule, rules};
use crate::verdict::Findings;
use crate::wire::{Exchange, Method};

/// `first_rule` wants a first page at all; `cursor_rule` wants the later ones.
pub fn paging(findings: &Findings, subject: &str, paging: &Paging, first_rule: Rule, cursor_rule: Rule) {
    let at = findings.about(subject);
    if paging.pages > 0 {
        at.pass(first_rule);
    } else if let Some(refusal) = &paging.refused {
        served(findings, refusal, first_rule);
    }
    later_pages(findings, subject, paging, cursor_rule);
    if paging.is_complete && paging.pages > 1 {
        at.pass(cursor_rule);
    } else if paging.is_complete {
        findings.not_applicable(
            [cursor_rule, rules::MCP_CACHE_SCOPE_ACROSS_PAGES, rules::MCP_PAGE_CURSOR_TYPE],
            "Everything came on one page.",
        );
    }
}

/// Judges what a walk met after its first page. Notes no pass of `cursor_rule`.
pub fn later_pages(findings: &Findings, subject: &str, paging: &Paging, cursor_rule: Rule) {
    let at = findings.about(subject);
    restarted(findings, paging);
    if let Some(refusal) = &paging.refused
        && paging.pages > 0
    {
        served(findings, refusal, cursor_rule);
    }
    if let Some(page) = &paging.looped {
        let cursor = shown(page.result().and_then(|result| result.get("nextCursor")));
        let actual = format_args!("the same page with the cursor {cursor} a second time");
        findings.on(page).fail(cursor_rule, "a walk that ends", actual);
    }
    if paging.pages > 1 && !paging.scopes.is_empty() {
        at.check(
            rules::MCP_CACHE_SCOPE_ACROSS_PAGES,
            paging.scopes.len() == 1,
            "one cacheScope",
            paging.scopes.join(", then "),
        );
    }
}

pub fn restarted(findings: &Findings, paging: &Paging) {
    if let Some(refusal) = &paging.restarted {
        let both = format_args!("a cursor, then {} for it, and a page on a new walk", refusal.outcome());
        consistency::changed(findings.on(refusal), both);
    }
}

pub fn unique_uris(findings: &Findings, listing: &Listing) {
    for repeat in &listing.repeats {
        let at = findings.about(&repeat.uri);
        let paths =
            |entry: &Entry| entry.files().iter().map(|file| file.path().to_owned()).collect::<Vec<_>>();
        if listing.with_root(repeat.root()).is_some_and(|first| paths(first) != paths(repeat)) {
            at.fail(
                rules::SKILLS_LIST_ENTRY_ATOMIC,
                "the whole manifest in one entry",
                "two entries with different files",
            );
        } else {
            at.fail(rules::SKILLS_LIST_URI_UNIQUE, "one entry", "two entries with this uri");
        }
    }
    if listing.paging.is_complete && !listing.entries.is_empty() {
        [rules::SKILLS_LIST_ENTRY_ATOMIC, rules::SKILLS_LIST_URI_UNIQUE]
            .into_iter()
            .for_each(|id| findings.about(Method::SkillsList.name()).pass(id));
    }
}

pub fn unique_names(findings: &Findings, listing: &Listing) {
    let mut seen = HashMap::with_capacity(listing.entries.len());
    for entry in &listing.entries {
        let twin = seen.insert(entry.root().rsplit('/').next(), &*entry.uri);
        findings.about(&entry.uri).check(
            rules::SKILLS_LIST_NAMES_UNIQUE,
            twin.is_none(),
            "a name of its own",
            format_args!("the name of {}", twin.unwrap_or_default()),
        );
    }
}

pub fn get_matches_list(findings: &Findings, get: &Exchange, listed: &Entry, got: &Entry) {
    let (at, difference) = (findings.on(get), listed.difference(got));
    let [is_listed_dynamic, is_got_dynamic] = [listed, got].map(|entry| entry.manifest == Manifest::Dynamic);
    if is_listed_dynamic || is_got_dynamic {
        at.check(
            rules::SKILLS_ENTRY_DYNAMIC,
            is_listed_dynamic == is_got_dynamic,
            r#""dynamic" in list and get alike"#,
            "in one of them only",
        );
    }
    if is_listed_dynamic == is_got_dynamic
        && listed.manifest != Manifest::Unusable
        && got.manifest != Manifest::Unusable
    {
        at.check(
            rules::SKILLS_GET_MATCHES_LIST,
            difference.is_none(),
            "the listed entry",
            format_args!("list and get differ in {}", difference.unwrap_or_default()),
        );
    }
}

/// The first file of a nested skill that the skill around it does not list.
pub fn uncovered<'a>(outer: &Entry, inner: &'a Entry) -> Option<Cow<'a, str>> {
    inner.file_uris().find(|file| uri::inside(outer.root(), file).is_some_and(|path| outer.omits(&path)))
}

pub fn nested(findings: &Findings, outer: &Entry, inner: &Entry) {
    let missing = uncovered(outer, inner);
    let actual = format_args!("no item for {}", missing.as_deref().unwrap_or_default());
    findings.about(&outer.uri).check(
        rules::SKILLS_MANIFEST_NESTED_FILES,
        missing.is_none(),
        format_args!("the files of {} too", inner.uri),
        actual,
    );
}

/// Judges the page for a cursor that was sent a second time. `first` is what the earlier page held.
pub fn same_page(findings: &Findings, page: &Observed, first: ItemSet) {
    findings.on(page).check(
        rules::MCP_PAGE_STABLE,
        page.page().is_some_and(|page| page.items == first),
        "the page that this cursor gave before, unless the server was deployed meanwhile",
        format_args!("{} that differs", page.outcome()),
    );
}

/// Judges the answer to a cursor that the server gave outside a walk.
pub fn cursor_works(findings: &Findings, page: &Exchange) {
    if page.result().is_none() {
        let expected = "a page for the cursor that the server gave, unless it was deployed meanwhile";
        findings.on(page).fail(rules::MCP_PAGE_STABLE, expected, page.outcome());
    }
}

//! The audit of a catalogue: every page, skill, file and directory, each held against the others.
//!
//! Content may change between two calls, so a mismatch counts only once a refreshed entry confirms it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use crate::check::{self, as_written, listing};
use crate::finding::{Certainty, Ledger};
use crate::fixture::Skill;
use crate::probe::visit::is_directory;
use crate::probe::{Client, Entry, INVENTED, Listing, Manifest, Pages, uri};

const MAX_REFRESHES: usize = 3;
const MAX_SUSPECTS: usize = 100_000;

pub struct Audit<'a> {
    pub client: &'a Client<'a>,
    pub progress: &'a ProgressBar,
    pub reads_directories: bool,
    /// URIs of skills that need not be listed.
    pub named: &'a [String],
    /// The skills that went in.
    pub written: &'a [Skill],
    /// What their URIs begin with, where that is laid down. Only skills below it are then visited.
    pub prefix: Option<String>,
    pub is_package_host: bool,
}

/// A skill to visit.
struct Stop<'a> {
    entry: &'a Entry,
    is_listed: bool,
    written: Option<&'a Skill>,
}

impl<'a> Audit<'a> {
    pub fn new(client: &'a Client<'a>, progress: &'a ProgressBar) -> Self {
        Self {
            client,
            progress,
            reads_directories: false,
            named: &[],
            written: &[],
            prefix: None,
            is_package_host: false,
        }
    }

    fn ledger(&self) -> &Ledger {
        self.client.context.ledger
    }

    /// Visits the skills, and returns the listing with the unlisted ones added.
    pub async fn skills(&self) -> Listing {
        let mut listing = Listing::fetch(self.client).await;
        if !listing.repeats.is_empty() && listing.paging.is_complete {
            listing = Listing::fetch(self.client).await;
        }
        listing::paging(
            self.ledger(),
            "skills/list",
            &listing.paging,
            "skills.list.implemented",
            "skills.list.pagination",
        );
        if listing.paging.looped.is_none() {
            listing::unique_uris(self.ledger(), &listing);
        }
        let listed = listing.entries.len();
        let written = self.find_the_rest(&mut listing).await;
        let stops = listing.entries.iter().enumerate().map(|(place, entry)| Stop {
            entry,
            is_listed: place < listed,
            written: written.get(&entry.uri).copied(),
        });
        let is_wanted = |stop: &Stop| {
            self.prefix.as_ref().is_none_or(|prefix| stop.entry.uri.starts_with(prefix))
                && stop.written.is_none_or(|skill| skill.broken_rule().is_none())
        };
        let stops = stops.filter(is_wanted).take_while(|_| !self.client.context.halted.get()).enumerate();
        let visits = stream::iter(stops).map(|(turn, stop)| {
            if turn % 100 == 99 {
                self.progress.set_message(format!("skill {} of {}", turn + 1, listing.entries.len()));
            }
            self.stop(stop, turn)
        });
        let unlike_listed: Vec<Entry> = visits
            .buffer_unordered(self.client.context.limits.concurrency)
            .filter_map(async |unlike| unlike)
            .collect()
            .await;
        self.confirm_differences(&unlike_listed).await;
        listing
    }

    /// Adds the named and written skills that only `skills/get` knows, and pairs URIs with what was written.
    async fn find_the_rest(&self, listing: &mut Listing) -> HashMap<Box<str>, &'a Skill> {
        for named in self.named {
            if listing.with_root(named.trim_end_matches("/SKILL.md")).is_none() {
                let (get, entry) = self.client.get(named).await;
                listing::got(self.ledger(), &get, entry.as_ref(), "skills.get.unlisted");
                entry.into_iter().for_each(|entry| listing.add(entry));
            }
        }
        let prefix = self.prefix.clone().unwrap_or_else(|| usual_prefix(listing, self.written));
        let mut paired = HashMap::new();
        for skill in self.written {
            let root = format!("{prefix}{}", uri::encode(&skill.folder));
            // A server chooses its own prefixes, and may drop those of our folders.
            let name = skill.folder.rsplit('/').next();
            let elsewhere = || {
                listing.entries.iter().find(|entry| {
                    self.prefix.is_none()
                        && entry.root().rsplit('/').next() == name
                        && !paired.contains_key(&entry.uri)
                })
            };
            let mut found = listing.with_root(&root).or_else(elsewhere).map(|entry| entry.uri.clone());
            if found.is_none() {
                let (get, entry) = self.client.get(&format!("{root}/SKILL.md")).await;
                match entry {
                    Some(entry) => {
                        self.ledger().on(&get).pass("skills.get.unlisted");
                        found = Some(entry.uri.clone());
                        listing.add(entry);
                    }
                    None if listing.paging.is_complete => as_written::absent(
                        self.ledger().on(&get),
                        skill,
                        &format_args!("no entry in the listing, and from skills/get {}", get.outcome()),
                    ),
                    None => {}
                }
            }
            if let Some((uri, rule)) = found.as_ref().zip(skill.broken_rule()) {
                as_written::invalid_is_served(self.ledger().about(uri), rule);
            }
            paired.extend(found.map(|uri| (uri, skill)));
        }
        paired
    }

    /// Returns the entry that `skills/get` gave, if it was unlike the listed one.
    async fn stop(&self, stop: Stop<'_>, turn: usize) -> Option<Entry> {
        let ledger = self.ledger();
        let (get, got) = self.client.get(&stop.entry.uri).await;
        listing::got(ledger, &get, got.as_ref(), "skills.get.implemented");
        let is_unlike =
            got.as_ref().is_some_and(|got| stop.is_listed && stop.entry.difference(got).is_some());
        if let Some(got) = &got {
            if stop.is_listed && !is_unlike {
                listing::get_matches_list(ledger, &get, stop.entry, got);
            }
            if self.is_package_host {
                check::package::uris::entry(ledger, &get);
            }
        }
        let entry = got.as_ref().filter(|got| got.manifest != Manifest::Unusable).unwrap_or(stop.entry);
        let ((), misses) = tokio::join!(
            self.verify(entry, &stop),
            self.client.near_misses(entry, self.reads_directories, turn)
        );
        misses.iter().for_each(|miss| check::files::near_miss_unless_unimplemented(ledger, miss));
        got.filter(|_| is_unlike)
    }

    async fn verify(&self, entry: &Entry, stop: &Stop<'_>) {
        let mut refreshed = None;
        for _ in 0..MAX_REFRESHES {
            let (entry, scratch) = (refreshed.as_ref().unwrap_or(entry), Ledger::default());
            let visit = self.client.visit(entry, self.reads_directories).await;
            check::files::reads(&scratch, entry, &visit, stop.is_listed);
            check::format::check(&scratch, entry, &visit);
            visit
                .directories
                .iter()
                .for_each(|directory| check::directories::check(&scratch, entry, directory));
            if let Some(skill) = stop.written {
                as_written::served(&scratch, skill, entry, &visit);
            }
            let fresh = if scratch.offences() > 0 && scratch.has_failure() {
                self.client.get(&entry.uri).await.1
            } else {
                None
            };
            match fresh.filter(|fresh| entry.difference(fresh).is_some()) {
                Some(fresh) => refreshed = Some(fresh),
                None => return self.ledger().absorb(scratch),
            }
        }
        // Real edits do not land between each of several pairs of calls.
        self.ledger().about(&entry.uri).fail(
            "skills.entry.dynamic",
            r#"a manifest that holds, or "dynamic""#,
            "another manifest at every skills/get, and none that matches the files",
        );
        self.ledger().count(|verified| verified.unverifiable += 1);
    }

    async fn confirm_differences(&self, earlier: &[Entry]) {
        if earlier.is_empty() {
            return;
        }
        let listing = &Listing::fetch(self.client).await;
        let confirm = async |earlier: &Entry| {
            let (get, got) = self.client.get(&earlier.uri).await;
            match (listing.with_root(earlier.root()), got) {
                (Some(listed), Some(got))
                    if got.difference(earlier).is_none() || got.difference(listed).is_none() =>
                {
                    listing::get_matches_list(self.ledger(), &get, listed, &got)
                }
                (Some(_), Some(_)) => self.ledger().on(&get).doubt(
                    "skills.get.matches-list",
                    "an entry that holds still",
                    "one that changed during the audit, twice",
                ),
                _ => {}
            }
        };
        stream::iter(earlier).for_each_concurrent(self.client.context.limits.concurrency, confirm).await;
    }

    /// Judges the listing as a whole, and `resources/list` against it.
    pub async fn cross_check(&self, listing: &Listing) {
        if self.client.context.halted.get() {
            return;
        }
        if !self.is_package_host {
            listing::unique_names(self.ledger(), listing);
        }
        for inner in &listing.entries {
            for outer in listing.around(inner.root()) {
                let fresh = match listing::uncovered(outer, inner) {
                    Some(_) => self.client.get(&outer.uri).await.1.zip(self.client.get(&inner.uri).await.1),
                    None => None,
                };
                let (outer, inner) = fresh.as_ref().map_or((outer, inner), |(outer, inner)| (outer, inner));
                listing::nested(self.ledger(), outer, inner);
            }
        }
        let prefixes: BTreeSet<_> =
            listing.entries.iter().filter_map(|entry| Some(entry.root().rsplit_once('/')?.0)).collect();
        let unknown = stream::iter(prefixes).map(async |prefix| {
            self.client.about("skills/get", &format!("{prefix}/{INVENTED}/SKILL.md")).await
        });
        let judge = async |get| check::files::near_miss_unless_unimplemented(self.ledger(), &get);
        unknown.buffer_unordered(self.client.context.limits.concurrency).for_each(judge).await;
        tokio::join!(self.resources(listing), self.cursors_again(listing));
    }

    async fn resources(&self, listing: &Listing) {
        let mut suspects: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let mut pages = Pages::new(self.client, "resources/list", json!({}));
        let mut suspected = 0;
        while let Some((page, resources)) = pages.next("resources").await {
            for (resource, uri) in resources
                .iter()
                .filter(|resource| !is_directory(resource))
                .filter_map(|resource| Some((resource, resource["uri"].as_str()?)))
            {
                let at = self.ledger().on(page).about(uri).showing(resource);
                for entry in listing.around(uri) {
                    match uri::inside(entry.root(), uri) {
                        Some(path) if path == "SKILL.md" => check::resources::skill_md(at, entry, resource),
                        Some(path) if entry.omits(&path) && suspected < MAX_SUSPECTS => {
                            suspected += 1;
                            suspects.entry(&entry.uri).or_default().push(path);
                        }
                        Some(path) if entry.file(&path).is_some() => at.pass("skills.manifest.complete"),
                        _ => {}
                    }
                }
            }
        }
        listing::paging(
            self.ledger(),
            "resources/list",
            &pages.finish(),
            "mcp.resources.list",
            "mcp.resources.list",
        );
        let confirm = async |(skill, paths): (&str, Vec<String>)| {
            let (get, Some(fresh)) = self.client.get(skill).await else { return };
            for path in paths.iter().filter(|path| fresh.omits(path)) {
                check::files::omitted(
                    self.ledger().on(&get).about(&format!("{}/{}", fresh.root(), uri::encode(path))),
                    path,
                    "resources/list has it",
                );
            }
        };
        stream::iter(suspects).for_each_concurrent(self.client.context.limits.concurrency, confirm).await;
    }

    async fn cursors_again(&self, listing: &Listing) {
        let page = async |cursor: &str| {
            let page = self.client.call("skills/list", json!({"cursor": cursor})).await;
            (
                page.result()
                    .and_then(|result| result["skills"].as_array())
                    .map(|items| Listing::fingerprint(items)),
                page,
            )
        };
        let again = async |(cursor, first): &(String, u64)| {
            let (second, exchange) = page(cursor).await;
            // If the catalogue has changed since, two calls in a row still agree.
            let is_stable = second.is_some() && (second == Some(*first) || page(cursor).await.0 == second);
            self.ledger().on(&exchange).check(
                "mcp.page.stable",
                is_stable,
                "the page that this cursor gave before",
                format_args!("{} that differs", exchange.outcome()),
            );
        };
        stream::iter(&listing.cursors)
            .for_each_concurrent(self.client.context.limits.concurrency.min(4), again)
            .await;
    }
}

/// What most URIs of the written skills have before their folder.
fn usual_prefix(listing: &Listing, written: &[Skill]) -> String {
    let folders: BTreeSet<_> = written.iter().map(|skill| skill.folder.as_str()).collect();
    let mut votes = BTreeMap::new();
    for root in listing.entries.iter().map(Entry::root) {
        let start = root
            .match_indices('/')
            .map(|(slash, _)| slash + 1)
            .find(|start| folders.contains(&root[*start..]));
        start.into_iter().for_each(|start| *votes.entry(&root[..start]).or_insert(0) += 1);
    }
    votes.into_iter().max_by_key(|(_, votes)| *votes).map_or("skill://", |(prefix, _)| prefix).into()
}

/// The entries as a snapshot holds them.
pub fn entries(listing: &Listing) -> Value {
    let described = listing.entries.iter().map(|entry| {
        let files = entry.files().iter().map(|file| (file.path.to_string(), file.summary())).collect();
        let resources = if entry.manifest == Manifest::Dynamic { "dynamic".into() } else { files };
        (
            entry.uri.to_string(),
            Value::from_iter([("frontmatter", entry.frontmatter()), ("resources", resources)]),
        )
    });
    described.collect()
}

/// Forgets what an audit found wrong with the skills themselves, when the harness wrote them that way.
pub fn excuse_our_skills(ledger: &Ledger) {
    for id in ledger.offended(Certainty::Doubt).into_iter().filter(|id| id.starts_with("format.")) {
        ledger.tally(id, |tally| tally.offences.clear());
    }
}

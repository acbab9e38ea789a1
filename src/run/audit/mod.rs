//! The audit of a catalogue: every page, skill, file and directory, each held against the others.
//!
//! Content may change between two calls, so a mismatch counts only once a refreshed entry confirms it.

mod cross;
mod unlisted;

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use serde_json::Value;

use crate::check::{self, as_written, listing};
use crate::finding::{Certainty, Ledger, Verified};
use crate::fixture::Skill;
use crate::probe::{Client, Entry, Listing, Manifest};

const MAX_REFRESHES: usize = 3;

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
        self.ledger().count(&entry.uri, Verified { unverifiable: 1, ..Verified::default() });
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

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
use crate::probe::near_miss::{self, Ask};
use crate::probe::{Client, Entry, Listing, Manifest};
use crate::transcript::Exchange;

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
    /// A refusal is not yet a finding, because the skill may have been removed since it was listed.
    may_be_gone: bool,
}

impl Stop<'_> {
    fn seems_gone(&self, get: &Exchange) -> bool {
        self.may_be_gone && get.error_code() == Some(-32602)
    }
}

/// What a visit leaves for a second listing to settle.
enum Unsettled<'a> {
    /// What `skills/get` gave, which is unlike the listed entry.
    Unlike(Entry),
    Refused(&'a Entry),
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
            may_be_gone: place < listed && !written.contains_key(&entry.uri),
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
        let unsettled: Vec<_> = visits
            .buffer_unordered(self.client.context.limits.concurrency)
            .filter_map(async |unsettled| unsettled)
            .collect()
            .await;
        self.settle(unsettled).await;
        listing
    }

    async fn stop<'e>(&self, stop: Stop<'e>, turn: usize) -> Option<Unsettled<'e>> {
        let ledger = self.ledger();
        let (get, got) = self.client.get(&stop.entry.uri).await;
        if stop.seems_gone(&get) {
            return Some(Unsettled::Refused(stop.entry));
        }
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
        let (is_there, ()) =
            tokio::join!(self.verify(entry, &stop), self.refuses(near_miss::at_the_root(entry, turn)));
        if is_there {
            got.filter(|_| is_unlike).map(Unsettled::Unlike)
        } else {
            Some(Unsettled::Refused(stop.entry))
        }
    }

    async fn refuses(&self, asks: Vec<Ask>) {
        for (exchange, miss) in self.client.near_misses(asks, self.reads_directories).await {
            check::files::near_miss_unless_unimplemented(self.ledger(), &exchange, miss);
        }
    }

    /// Returns false, with nothing noted, if the skill seems to have been removed meanwhile.
    async fn verify(&self, entry: &Entry, stop: &Stop<'_>) -> bool {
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
            if scratch.offences() > 0 && scratch.has_failure() {
                let (get, fresh) = self.client.get(&entry.uri).await;
                if stop.seems_gone(&get) {
                    return false;
                }
                // With the same digests the files have not changed, whatever else has.
                let is_newer = |fresh: &Entry| {
                    entry.difference(fresh).is_some()
                        && (entry.files().is_empty() || entry.files() != fresh.files())
                };
                if let Some(fresh) = fresh.filter(is_newer) {
                    refreshed = Some(fresh);
                    continue;
                }
            }
            self.ledger().absorb(scratch);
            return true;
        }
        // Real edits do not land between each of several pairs of calls.
        self.ledger().about(&entry.uri).fail(
            "skills.entry.dynamic",
            r#"a manifest that holds, or "dynamic""#,
            "another manifest at every skills/get, and none that matches the files",
        );
        self.ledger().count(&entry.uri, Verified { unverifiable: 1, ..Verified::default() });
        true
    }

    async fn settle(&self, unsettled: Vec<Unsettled<'_>>) {
        if unsettled.is_empty() {
            return;
        }
        let listing = &Listing::fetch(self.client).await;
        let settle = async |(turn, unsettled)| match unsettled {
            Unsettled::Unlike(earlier) => self.confirm_difference(&earlier, listing).await,
            Unsettled::Refused(entry) => match listing.with_root(entry.root()) {
                None if listing.paging.is_complete => {
                    self.ledger().count(&entry.uri, Verified { unverifiable: 1, ..Verified::default() })
                }
                listed => {
                    let stop = Stop {
                        entry: listed.unwrap_or(entry),
                        is_listed: true,
                        written: None,
                        may_be_gone: false,
                    };
                    if let Some(Unsettled::Unlike(got)) = self.stop(stop, turn).await {
                        self.confirm_difference(&got, listing).await;
                    }
                }
            },
        };
        stream::iter(unsettled)
            .enumerate()
            .for_each_concurrent(self.client.context.limits.concurrency, settle)
            .await;
    }

    async fn confirm_difference(&self, earlier: &Entry, listing: &Listing) {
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

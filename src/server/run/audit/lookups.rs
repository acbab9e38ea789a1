//! Asks for addresses near the skills, which must be refused.
//!
//! How a server looks up a URI seldom varies by skill, and users pay for requests, so these are tried on a sample.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};

use super::Audit;
use crate::server::check;
use crate::server::observation::Entry;
use crate::server::probe::Listing;
use crate::server::probe::near_miss::{self, Ask};

const SAMPLE: usize = 24;

impl Audit<'_> {
    /// In a skill's own folder: its root, a supporting file as a skill, and an invented file.
    pub async fn near_misses(&self, listing: &Listing) {
        let entries = self.entries_in_reach(listing);
        self.ask_about_a_sample("skills for near misses in their own folder", &entries, |entry, turn| {
            near_miss::at_the_root(entry, turn)
        })
        .await;
    }

    pub(super) async fn loose_lookups(&self, listing: &Listing) {
        let mut entries = self.entries_in_reach(listing);
        // The other sample begins at the start.
        entries.reverse();
        let is_a_sample = self.client.context.limits.sample_size(entries.len(), SAMPLE) < entries.len();
        self.ask_about_a_sample(
            "skills for lookups under a wrong prefix, file or folder",
            &entries,
            |entry, turn| near_miss::further_out(entry, is_a_sample.then_some(turn)),
        )
        .await;
        let prefixes = listing.entries.iter().filter_map(|entry| Some(entry.root().rsplit_once('/')?.0));
        let prefixes = Vec::from_iter(BTreeSet::from_iter(prefixes));
        self.ask_about_a_sample("prefixes for an invented skill", &prefixes, |prefix, _| {
            near_miss::beside(prefix)
        })
        .await;
    }

    fn entries_in_reach<'e>(&self, listing: &'e Listing) -> Vec<&'e Entry> {
        let entries = listing.entries.iter().take(self.max_skills).map(|entry| &**entry);
        entries.filter(|entry| self.is_in_reach(&entry.uri)).collect()
    }

    /// Takes the subjects at even steps. `asks` is also given the turn.
    async fn ask_about_a_sample<T>(&self, what: &str, subjects: &[T], asks: impl Fn(&T, usize) -> Vec<Ask>) {
        let context = self.client.context;
        let tried = context.limits.sample_size(subjects.len(), SAMPLE);
        if tried < subjects.len() {
            context.ledger.sample(what, tried, subjects.len());
        }
        let ask = async |turn: usize| {
            let asks = asks(&subjects[turn * subjects.len() / tried], turn);
            for (exchange, miss) in self.client.near_misses(asks, self.reads_directories).await {
                // Where a method fails on what exists, its answers about what does not show nothing more.
                if !self.client.lacks_method_of(&exchange) {
                    check::files::near_miss(context.ledger, &exchange, miss);
                }
            }
        };
        let turns = (0..tried).take_while(|_| !context.halted.get());
        stream::iter(turns).for_each_concurrent(context.limits.concurrency, ask).await;
    }
}

//! The whole of `skills/list`, kept small, with an index by skill root.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::{Client, Entry, Pages, Paging, uri};
use crate::transport::MIB;

const MAX_WEIGHT: usize = 160 * MIB;

#[derive(Default)]
pub struct Listing {
    /// One for each URI, in the order given.
    pub entries: Vec<Entry>,
    /// Entries whose URI had been listed before.
    pub repeats: Vec<Entry>,
    /// Every item, usable or not.
    pub items: usize,
    /// Each cursor that was sent, with the fingerprint of the page that it gave.
    pub cursors: Vec<(String, u64)>,
    pub paging: Paging,
    by_root: HashMap<Box<str>, usize>,
}

impl Listing {
    pub async fn fetch(client: &Client<'_>) -> Self {
        let (mut listing, mut weight) = (Self::default(), 0);
        let mut pages = Pages::new(client, "skills/list", json!({}));
        while let Some((exchange, items)) = pages.next("skills").await {
            if let Some(cursor) = exchange.request.json()["params"]["cursor"].as_str() {
                weight += cursor.len();
                listing.cursors.push((cursor.into(), Self::fingerprint(items)));
            }
            listing.items += items.len();
            for entry in items.iter().filter_map(Entry::read) {
                weight += entry.weight();
                listing.add(entry);
            }
            if weight > MAX_WEIGHT {
                let (limit, count) = (MAX_WEIGHT / MIB, listing.items);
                client.context.halt(format_args!(
                    "skills/list has not ended after {count} entries, which is the limit of {limit} MiB"
                ));
                break;
            }
        }
        Self { paging: pages.finish(), ..listing }
    }

    pub fn add(&mut self, entry: Entry) {
        let place = *self.by_root.entry(uri::canonical(entry.root()).into()).or_insert(self.entries.len());
        if place == self.entries.len() { &mut self.entries } else { &mut self.repeats }.push(entry);
    }

    pub fn with_root(&self, root: &str) -> Option<&Entry> {
        self.by_root.get(&*uri::canonical(root)).map(|index| &self.entries[*index])
    }

    /// The skills in whose directories the URI lies, the outermost first.
    pub fn around<'a>(&'a self, uri: &str) -> impl Iterator<Item = &'a Entry> {
        uri::ancestors(uri).filter_map(|root| self.with_root(root))
    }

    /// Stands for the set of the items' URIs. Fingerprints of pages add up, with wrapping, to that of the whole.
    pub fn fingerprint(items: &[Value]) -> u64 {
        items.iter().fold(0, |sum: u64, item| {
            let mut hasher = DefaultHasher::new();
            item["uri"].as_str().hash(&mut hasher);
            sum.wrapping_add(hasher.finish())
        })
    }
}

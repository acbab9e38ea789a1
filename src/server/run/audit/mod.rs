//! The audit's walk over a catalogue: every page, skill, file and directory, each held against the others.
//! Every mode fills the record by this walk.

mod cross;
mod lookups;
mod settle;
mod skill;
mod unlisted;

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::server::check::{consistency, listing};
use crate::server::observation::{ItemSet, Manifest};
use crate::server::probe::tools::Tools;
use crate::server::probe::{Client, Listing};
use crate::skill::fixture::Skill;
use crate::skill::generate::sizes::is_telling;
use crate::spec::rules;
use crate::util::ids::fingerprint;
use crate::verdict::{Fate, Ledger, SkillAccount};
use crate::wire::Method;
use skill::SkillToAudit;

pub struct Audit<'a> {
    pub client: &'a Client<'a>,
    pub progress: &'a ProgressBar,
    pub reads_directories: bool,
    /// The tools that skills name are compared with the server's.
    pub declares_tools: bool,
    /// They are listed when the first skill seems to name one.
    pub tools: OnceCell<Result<Tools, String>>,
    /// URIs of skills that must be served, and need not be listed.
    pub named: &'a [String],
    /// URIs of skills that are audited too if the server serves them.
    pub maybe_unlisted: &'a [String],
    /// The skills that went in.
    pub written: &'a [Skill],
    /// The server should list those skills and no others.
    pub is_exact: bool,
    /// What their URIs begin with, where that is laid down. Only skills below it are then audited.
    pub prefix: Option<String>,
    pub is_package_host: bool,
    /// Only this many skills are audited, from the start of the listing.
    pub max_skills: usize,
    /// Every skill must be there, but only those at telling places of the listing are read.
    pub is_a_sample: bool,
}

impl<'a> Audit<'a> {
    pub fn new(client: &'a Client<'a>, progress: &'a ProgressBar) -> Self {
        Self {
            client,
            progress,
            reads_directories: false,
            declares_tools: false,
            tools: OnceCell::new(),
            named: &[],
            maybe_unlisted: &[],
            written: &[],
            is_exact: false,
            prefix: None,
            is_package_host: false,
            max_skills: usize::MAX,
            is_a_sample: false,
        }
    }

    fn ledger(&self) -> &Ledger {
        self.client.context.ledger
    }

    /// As `whole_walk`, and also tries how the server looks up a URI and whether a cursor works twice.
    /// Also gives what `resources/list` held once every file had been read.
    pub async fn catalogue(&self) -> (Listing, Option<ItemSet>) {
        let listing = self.skills().await;
        let lookups = async { (self.near_misses(&listing).await, self.loose_lookups(&listing).await) };
        let (resources, ..) =
            tokio::join!(self.cross_check(&listing), lookups, self.templates(), self.cursors_again(&listing));
        (listing, resources)
    }

    /// As `skills`, and then judges the listing as a whole, and `resources/list` against it.
    pub async fn whole_walk(&self) {
        let listing = self.skills().await;
        self.cross_check(&listing).await;
        try_unused_cursors(self.client).await;
    }

    /// Reads the skills, and returns the listing with the unlisted ones added.
    pub async fn skills(&self) -> Listing {
        self.ledger().begin_audit();
        let mut listing = self.whole_listing().await;
        self.judge_listing(&listing);
        let listed = listing.entries.len();
        let written = self.find_the_rest(&mut listing).await;
        self.audit_each(&listing, listed, &written).await;
        listing
    }

    /// Reads only the skills that need not be listed.
    pub async fn unlisted_skills(&self) {
        let mut listing = Listing::default();
        let written = self.find_the_rest(&mut listing).await;
        self.audit_each(&listing, 0, &written).await;
    }

    /// A walk that a deploy cuts in two may repeat or skip entries, so it is made again.
    async fn whole_listing(&self) -> Listing {
        let first = Listing::fetch(self.client).await;
        let repeat = first.repeats.first().filter(|_| !first.repeats_within_a_page);
        if !first.paging.is_complete || (repeat.is_none() && first.paging.restarted.is_none()) {
            return first;
        }
        let mut second = Listing::fetch(self.client).await;
        if let Some(repeat) = repeat
            && second.repeats.is_empty()
        {
            let both = "an entry on two pages of one walk, and on one of the next";
            consistency::changed(self.ledger().about(&repeat.uri), both);
        }
        second.paging.restarted = second.paging.restarted.or(first.paging.restarted);
        second
    }

    fn judge_listing(&self, listing: &Listing) {
        let (ledger, view, method) = (self.ledger(), self.client.view(), Method::SkillsList.name());
        listing::paging(
            ledger,
            method,
            &listing.paging,
            rules::SKILLS_LIST_IMPLEMENTED,
            rules::SKILLS_LIST_PAGINATION,
        );
        if listing.paging.looped.is_none() {
            listing::unique_uris(ledger, listing);
        }
        let mut view = view.borrow_mut();
        view.has_whole_listing = listing.paging.is_complete;
        view.unusable_items.clone_from(&listing.unusable);
        match listing.paging.whole_set() {
            Some(items) => consistency::check(ledger.about(method), view.add_listing(items).as_slice()),
            None => ledger.note_listing_cut_short(),
        }
        for (name, files) in listing.unusable.iter().filter(|(name, _)| self.is_in_reach(name)) {
            ledger.settle_account(fingerprint(name), SkillAccount::of_all(name, *files, Fate::Failed));
        }
    }

    fn is_in_reach(&self, uri: &str) -> bool {
        self.prefix.as_ref().is_none_or(|prefix| uri.starts_with(prefix))
    }

    /// The first `listed` entries came in the listing.
    async fn audit_each(&self, listing: &Listing, listed: usize, written: &HashMap<Box<str>, &Skill>) {
        let (ledger, context, mut queue) = (self.ledger(), self.client.context, Vec::new());
        for (place, entry) in listing.entries.iter().enumerate().take(self.max_skills) {
            if !self.is_in_reach(&entry.uri)
                || (self.is_a_sample && !is_telling(place, listing.entries.len()))
            {
                continue;
            }
            let (identity, written) = (entry.identity(), written.get(&entry.uri).copied());
            if written.is_some_and(|skill| skill.broken_rule().is_some()) {
                ledger.settle_account(
                    identity,
                    SkillAccount::of_all(&entry.uri, entry.file_count(), Fate::Failed),
                );
            } else {
                ledger.open_account(identity, &entry.uri, entry.file_count());
                let is_listed = place < listed;
                let may_be_gone = is_listed && written.is_none();
                let is_one_of_many =
                    place + context.limits.concurrency < listing.entries.len().min(self.max_skills);
                queue.push(SkillToAudit { entry, identity, is_listed, written, may_be_gone, is_one_of_many });
            }
        }
        if self.is_a_sample {
            ledger.sample("skills of a large folder", queue.len(), listing.entries.len());
        }
        let queue = queue.into_iter().take_while(|_| !context.halted.get()).enumerate();
        let audits = stream::iter(queue).map(|(turn, due)| {
            if turn % 100 == 99 {
                self.progress.set_message(format!("skill {} of {}", turn + 1, listing.entries.len()));
            }
            self.audit_skill(due)
        });
        let unsettled =
            audits.buffer_unordered(context.limits.concurrency).filter_map(async |unsettled| unsettled);
        self.settle(unsettled.collect().await).await;
    }
}

/// A walk over `skills/list` that is only a means to some other check. What goes wrong on the way is still a finding.
pub async fn side_listing(client: &Client<'_>) -> Listing {
    let (listing, method) = (Listing::fetch(client).await, Method::SkillsList.name());
    listing::later_pages(client.context.ledger, method, &listing.paging, rules::SKILLS_LIST_PAGINATION);
    listing
}

/// Sends each cursor that the server has given and that no walk has used.
pub async fn try_unused_cursors(client: &Client<'_>) {
    for page in client.send_all(client.unused_cursors()).await {
        listing::cursor_works(client.context.ledger, &page);
    }
    // A server that makes up a new cursor each time has just given more.
    client.unused_cursors();
}

/// The entries as a snapshot holds them.
pub fn entries(listing: &Listing) -> Value {
    let described = listing.entries.iter().map(|entry| {
        let files = entry.files().iter().map(|file| (file.path(), file.summary())).collect();
        let resources = if entry.manifest == Manifest::Dynamic { "dynamic".into() } else { files };
        (
            entry.uri.to_string(),
            Value::from_iter([("frontmatter", entry.frontmatter()), ("resources", resources)]),
        )
    });
    described.collect()
}

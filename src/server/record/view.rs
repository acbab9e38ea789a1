//! All that one server has said to one caller on one lane.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::timeline::{Recorded, Timeline};
use crate::server::observation::{CacheHints, Entry, ItemSet, Manifest, uri};
use crate::util::ids::fingerprint;
use crate::wire::Method;

const MAX_LOOSE_BYTES: usize = 16 * 1024 * 1024;

/// What an answer is about.
#[derive(Clone, Copy, Hash)]
pub(super) enum Subject<'a> {
    /// In a listing, or from `skills/get`.
    Entry(&'a str),
    File(&'a str),
    /// All the pages of `skills/list` together.
    Listing,
    /// A page, a declaration or the refusal of some other request, by a fingerprint of the request.
    Request(u64),
}

impl Subject<'_> {
    pub fn key(self) -> u64 {
        match self {
            Self::Entry(uri) => fingerprint(Subject::Entry(&uri::canonical(uri))),
            Self::File(uri) => fingerprint(Subject::File(&uri::canonical(uri))),
            Self::Listing | Self::Request(_) => fingerprint(self),
        }
    }
}

#[derive(Default)]
pub struct View {
    /// A tree grows by small steps, where a hash table would double.
    pub(super) timelines: BTreeMap<u64, Timeline>,
    /// The first entry of each skill that was listed or served.
    pub(super) skills: Vec<Rc<Entry>>,
    pub(super) dynamic_roots: FxHashSet<Box<str>>,
    /// Each method that has given a result, with the widest hints of its pages.
    pub(super) methods: FxHashMap<Method, CacheHints>,
    /// An entry has been given to a client that does not declare the extension.
    pub(super) is_ungated: bool,
    /// An entry, a file or the set of listed skills was unlike before.
    pub has_changed: bool,
    /// The latest walk over `skills/list` reached its end.
    pub has_whole_listing: bool,
    /// Each item of the listing that is no entry: its URI or else its place, and its number of files.
    pub unusable_items: Vec<(String, usize)>,
    /// The `skill:` URIs of `resources/list`, if a walk reached its end.
    pub skill_resources: Option<ItemSet>,
    /// Files that are in no manifest, each with whether `resources/list` has it.
    loose_files: BTreeMap<Box<str>, bool>,
    loose_bytes: usize,
}

impl View {
    fn answers(&self, subject: Subject) -> &[Recorded] {
        self.timelines.get(&subject.key()).map_or(&[], Timeline::answers)
    }

    /// The entries of this skill in listings.
    pub fn listed(&self, uri: &str) -> impl Iterator<Item = &Recorded> + use<'_> {
        self.answers(Subject::Entry(uri)).iter().filter(|answer| answer.moment.is_listed)
    }

    /// The answers to `skills/get`.
    pub fn got(&self, uri: &str) -> impl Iterator<Item = &Recorded> + use<'_> {
        self.answers(Subject::Entry(uri)).iter().filter(|answer| !answer.moment.is_listed)
    }

    /// The answers to `resources/read`.
    pub fn reads(&self, uri: &str) -> &[Recorded] {
        self.answers(Subject::File(uri))
    }

    pub fn is_listed(&self, uri: &str) -> bool {
        self.listed(uri).next().is_some()
    }

    pub fn skills(&self) -> impl Iterator<Item = SkillInView<'_>> {
        self.skills.iter().map(|entry| SkillInView { view: self, entry })
    }

    pub fn listed_skills(&self) -> impl Iterator<Item = SkillInView<'_>> {
        self.skills().filter(|skill| self.is_listed(&skill.entry.uri))
    }

    /// Whether there is a skill, and every file of each has been answered.
    pub fn has_read_every_file(&self) -> bool {
        let is_read = |entry: &Rc<Entry>| {
            self.reads(&entry.uri).iter().any(Recorded::is_served)
                && entry.file_uris().all(|file| !self.reads(&file).is_empty())
        };
        !self.skills.is_empty() && self.skills.iter().all(is_read)
    }

    pub fn has_served(&self, method: Method) -> bool {
        self.methods.contains_key(&method)
    }

    pub fn widest_hints(&self, method: Method) -> CacheHints {
        self.methods.get(&method).copied().unwrap_or_default()
    }

    pub fn add_loose_file(&mut self, uri: &str, is_in_resources: bool) {
        if let Some(known) = self.loose_files.get_mut(uri) {
            *known |= is_in_resources;
        } else if self.has_all_loose_files() {
            self.loose_bytes += uri.len() + 64;
            self.loose_files.insert(uri.into(), is_in_resources);
        }
    }

    pub fn has_all_loose_files(&self) -> bool {
        self.loose_bytes < MAX_LOOSE_BYTES
    }

    /// Each with whether `resources/list` has it.
    pub fn loose_files(&self) -> impl Iterator<Item = (&str, bool)> {
        self.loose_files.iter().map(|(uri, is_in_resources)| (&**uri, *is_in_resources))
    }
}

/// One skill, with all that a view has about it.
#[derive(Clone, Copy)]
pub struct SkillInView<'a> {
    pub view: &'a View,
    /// The first that was seen.
    pub entry: &'a Rc<Entry>,
}

impl<'a> SkillInView<'a> {
    pub fn listed(self) -> impl Iterator<Item = &'a Recorded> {
        self.view.listed(&self.entry.uri)
    }

    pub fn got(self) -> impl Iterator<Item = &'a Recorded> {
        self.view.got(&self.entry.uri)
    }

    /// Each different entry that was listed or served for it.
    pub fn entries(self) -> impl Iterator<Item = &'a Rc<Entry>> {
        let mut versions = BTreeSet::new();
        let all = self.listed().chain(self.got()).filter_map(Recorded::entry);
        all.filter(move |entry| versions.insert(entry.version))
    }

    pub fn is_dynamic(self) -> bool {
        self.entries().any(|entry| entry.manifest == Manifest::Dynamic)
    }

    /// The URI of SKILL.md and of each file in any of its manifests, by path.
    pub fn files(self) -> BTreeMap<&'a str, Cow<'a, str>> {
        let items = self
            .entries()
            .flat_map(|entry| entry.files().iter().map(|file| (file.path(), entry.uri_of(file))));
        [("SKILL.md", Cow::from(&*self.entry.uri))].into_iter().chain(items).collect()
    }
}

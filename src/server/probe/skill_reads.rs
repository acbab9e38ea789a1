//! Reads one skill: its entry, every file and every directory.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::{StreamExt, future, stream};
use serde_json::Value;

use super::{Client, Content, CutShort, Pages, Paging, Read};
use crate::server::observation::{Entry, Manifest, Observed, is_directory, uri};
use crate::transport::MIB;
use crate::wire::Method;
use crate::wire::json::field;

/// Of a manifest, and of all the directory pages and their items in one skill.
const MAX_ITEMS: usize = 10_000;
const MAX_DIRECTORY_BYTES: usize = 8 * MIB;
const FEW_FILES: usize = 8;
const MAX_UNLISTED_READS: usize = 20;

pub struct Directory {
    pub uri: String,
    /// Below the root, decoded. Empty for the root.
    pub path: String,
    pub pages: Vec<Observed>,
    pub paging: Paging,
}

impl Directory {
    /// Each child, with the page that holds it.
    pub fn children(&self) -> impl Iterator<Item = (&Observed, &Value)> {
        self.pages.iter().flat_map(|page| {
            let children = page.result().and_then(|result| field(result, "resources").as_array());
            children.into_iter().flatten().map(move |child| (page, child))
        })
    }
}

pub struct SkillReads {
    /// By path. SKILL.md is always among them.
    pub reads: Vec<(String, Read)>,
    /// Reads of files that SKILL.md mentions and the manifest does not.
    pub unlisted_reads: Vec<(String, Read)>,
    pub directories: Vec<Directory>,
}

impl SkillReads {
    pub fn content(&self, path: &str) -> Option<&Content> {
        self.reads.iter().find(|(read, _)| read == path)?.1.content.as_ref()
    }
}

/// A file to read: its path below the skill's root, and its URI.
type Wanted = (String, String);

impl Client<'_> {
    /// The exchange of `skills/get`, and the entry if it is that skill's.
    pub async fn get(&self, uri: &str) -> (CutShort, Option<Rc<Entry>>) {
        let observed = self.about(Method::SkillsGet, uri).await;
        let entry = observed.entry().cloned();
        (observed.into(), entry)
    }

    /// Asks for each URI only to put the answer on record. The server may rightly refuse with HTTP 403.
    pub async fn ask_what_may_be_forbidden(&self, asks: impl Iterator<Item = (Method, &str)>) {
        let ask = async |(method, uri)| match method {
            Method::ResourcesRead => drop(self.read(uri, None, false).await),
            _ => drop(self.about(method, uri).await),
        };
        self.may_be_forbidden.set(true);
        stream::iter(asks).for_each_concurrent(self.context.limits.concurrency, ask).await;
        self.may_be_forbidden.set(false);
    }

    pub async fn read_skill(
        &self,
        entry: &Entry,
        reads_directories: bool,
        is_one_of_many: bool,
    ) -> SkillReads {
        let mut files: Vec<Wanted> =
            entry.files().iter().map(|file| (file.path().into(), entry.uri_of(file).into())).collect();
        files.dedup_by(|a, b| a.0 == b.0);
        if entry.file("SKILL.md").is_none() {
            files.push(("SKILL.md".into(), entry.uri.to_string()));
        }
        let directories =
            async { if reads_directories { self.directories(entry).await } else { Vec::new() } };
        let (reads, directories) = if files.len() <= FEW_FILES && is_one_of_many {
            // Other skills keep the server busy, and requests that only wait for their turn cost time.
            let mut reads = Vec::with_capacity(files.len());
            for (path, uri) in files {
                let read = self.read(&uri, entry.file(&path), path == "SKILL.md").await;
                reads.push((path, read));
            }
            (reads, directories.await)
        } else {
            Box::pin(future::join(self.read_all(entry, files), directories)).await
        };
        let mut skill_reads = SkillReads { reads, unlisted_reads: Vec::new(), directories };
        let mut named = named_in_skill_md(entry, &skill_reads);
        if entry.manifest == Manifest::Dynamic {
            let found = in_directories(entry, &skill_reads.directories);
            // With no manifest, these are all that another caller can be asked for.
            for (_, uri) in found.iter().chain(&named) {
                self.view().borrow_mut().add_loose_file(uri, false);
            }
            skill_reads.reads.extend(self.read_all(entry, found).await);
        }
        named.retain(|(path, _)| entry.omits(path));
        if !named.is_empty() {
            let tried = self.context.limits.sample_size(named.len(), MAX_UNLISTED_READS);
            self.context.ledger.sample(
                "paths that a SKILL.md names outside its manifest",
                tried,
                named.len(),
            );
            skill_reads.unlisted_reads = self.read_all(entry, named.into_iter().take(tried).collect()).await;
        }
        skill_reads
    }

    async fn read_all(&self, entry: &Entry, mut files: Vec<Wanted>) -> Vec<(String, Read)> {
        if files.len() > MAX_ITEMS {
            self.context.ledger.error(format_args!(
                "{} has more than the limit of {MAX_ITEMS} files; the rest were not read",
                entry.uri
            ));
            files.truncate(MAX_ITEMS);
        }
        let reads = stream::iter(files).map(async |(path, uri)| {
            let read = self.read(&uri, entry.file(&path), path == "SKILL.md").await;
            (path, read)
        });
        reads.buffered(self.context.limits.concurrency).collect().await
    }

    async fn directories(&self, entry: &Entry) -> Vec<Directory> {
        let root = entry.root();
        let mut queue = vec![(String::new(), root.to_owned())];
        let mut seen = BTreeSet::new();
        let mut enqueue = |queue: &mut Vec<_>, uri: &str| {
            if let Some(path) = uri::inside(root, uri)
                && seen.insert(path.to_string())
            {
                queue.push((path.into_owned(), uri.to_owned()));
            }
        };
        for uri in &entry.folder_uris() {
            enqueue(&mut queue, uri);
        }
        let (mut directories, mut items_so_far, mut bytes) = (Vec::new(), 0, 0);
        while let Some((path, uri)) = queue.pop() {
            let (mut kept, mut pages) =
                (Vec::new(), Pages::starting_with(self, self.request_about(Method::DirectoryRead, &uri)));
            while let Some((page, items)) = pages.next().await {
                items_so_far += 1 + items.len() + uri.len() / 256;
                bytes += page.answer.length;
                if items_so_far > MAX_ITEMS || bytes > MAX_DIRECTORY_BYTES {
                    self.context.halt(format_args!(
                        "the directories of {root} have not ended after the limit of {MAX_ITEMS} pages and items, or {} MiB",
                        MAX_DIRECTORY_BYTES / MIB
                    ));
                    return Vec::new();
                }
                kept.push(page.clone());
            }
            let directory = Directory { uri, path, pages: kept, paging: pages.finish() };
            for (_, child) in directory.children().filter(|(_, child)| is_directory(child)) {
                if let Some(uri) = field(child, "uri").as_str() {
                    enqueue(&mut queue, uri.trim_end_matches('/'));
                }
            }
            directories.push(directory);
        }
        directories
    }
}

/// The supporting files that the directories list.
fn in_directories(entry: &Entry, directories: &[Directory]) -> Vec<Wanted> {
    let children = directories.iter().flat_map(Directory::children).filter(|(_, child)| !is_directory(child));
    let uris = children.filter_map(|(_, child)| field(child, "uri").as_str());
    let files = uris.filter_map(|uri| Some((uri::inside(entry.root(), uri)?.into_owned(), uri.to_owned())));
    files.filter(|(path, _)| path != "SKILL.md").collect()
}

/// The files below the skill's root that SKILL.md links to or mentions.
fn named_in_skill_md(entry: &Entry, skill_reads: &SkillReads) -> BTreeSet<Wanted> {
    let Some(content) = skill_reads.content("SKILL.md") else { return BTreeSet::new() };
    let mentions =
        content.skill_md.iter().flat_map(|skill_md| &skill_md.mentions).filter(|word| word.contains('/'));
    let paths =
        content.links.iter().chain(mentions).filter(|path| !path.contains(':') && entry.file(path).is_none());
    let uris = paths.map(|path| format!("{}/{}", entry.root(), uri::encode(path.trim_start_matches("./"))));
    uris.filter_map(|uri| Some((uri::inside(entry.root(), &uri)?.into_owned(), uri))).collect()
}

//! Addresses near a skill that are no skill, no file or no directory, and so must not answer.

use futures_util::{StreamExt, stream};

use super::{Client, CutShort};
use crate::server::observation::{Entry, INVENTED, Manifest, Observed, uri};
use crate::wire::Method;

const GET: Method = Method::SkillsGet;
const READ: Method = Method::ResourcesRead;
const DIRECTORY: Method = Method::DirectoryRead;
/// How many folders above a made-up address are asked for as a skill.
const MAX_DEPTH_OF_A_GUESS: usize = 8;

/// What is at the address.
#[derive(Clone, Copy)]
pub enum Miss {
    Nothing,
    /// Something that the method does not serve, such as a file to a directory read.
    AnotherKind,
    /// The address was made up, but the server has a consistent skill there: it makes skills on demand.
    Generated,
}

pub struct Ask(Method, String, Miss);

/// One address for each rule. `turn` picks the supporting file, so that every kind comes up over a listing.
pub fn at_the_root(entry: &Entry, turn: usize) -> Vec<Ask> {
    let root = entry.root();
    let mut asks = vec![
        Ask(GET, root.into(), Miss::AnotherKind),
        Ask(READ, format!("{root}/{INVENTED}.md"), Miss::Nothing),
        Ask(DIRECTORY, entry.uri.to_string(), Miss::AnotherKind),
        Ask(DIRECTORY, format!("{root}/{INVENTED}"), Miss::Nothing),
    ];
    for file in in_turn(&supporting_files(entry), Some(turn)) {
        asks.push(Ask(GET, file.clone(), Miss::AnotherKind));
    }
    asks
}

/// An invented skill beside those under a prefix.
pub fn beside(prefix: &str) -> Vec<Ask> {
    vec![Ask(GET, format!("{prefix}/{INVENTED}/SKILL.md"), Miss::Nothing)]
}

/// Addresses that a loose lookup would take for the skill's own: by its name alone, by a prefix, or by a folder.
/// With a `turn`, only one of its supporting files and one of its folders are taken.
pub fn further_out(entry: &Entry, turn: Option<usize>) -> Vec<Ask> {
    let root = entry.root();
    let elsewhere = format!("skill://{INVENTED}/{}", root.rsplit('/').next().unwrap_or_default());
    let mut asks = vec![
        Ask(GET, format!("{elsewhere}/SKILL.md"), Miss::Nothing),
        Ask(READ, format!("{elsewhere}/SKILL.md"), Miss::Nothing),
        Ask(DIRECTORY, elsewhere, Miss::Nothing),
        Ask(GET, format!("{root}/{INVENTED}/SKILL.md"), Miss::Nothing),
    ];
    asks.extend(uri::ancestors(root).last().map(|prefix| Ask(GET, prefix.into(), Miss::AnotherKind)));
    for file in in_turn(&supporting_files(entry), turn) {
        asks.extend([GET, DIRECTORY].map(|method| Ask(method, file.clone(), Miss::AnotherKind)));
    }
    for folder in in_turn(&entry.folder_uris(), turn) {
        asks.extend([
            Ask(GET, folder.into(), Miss::AnotherKind),
            Ask(READ, format!("{folder}/{INVENTED}.md"), Miss::Nothing),
            Ask(DIRECTORY, format!("{folder}/{INVENTED}"), Miss::Nothing),
        ]);
        asks.extend(cut_short(entry, folder).map(|folder| Ask(DIRECTORY, folder.into(), Miss::Nothing)));
    }
    asks
}

fn supporting_files(entry: &Entry) -> Vec<String> {
    let files = entry.files().iter().filter(|file| !file.path().ends_with("SKILL.md"));
    files.map(|file| entry.uri_of(file).into()).collect()
}

/// The one whose turn it is, or else all.
fn in_turn(uris: &[String], turn: Option<usize>) -> &[String] {
    match turn {
        Some(turn) if !uris.is_empty() => std::slice::from_ref(&uris[turn % uris.len()]),
        _ => uris,
    }
}

/// The folder without the last letter of its name, unless the skill has that one too.
fn cut_short<'a>(entry: &Entry, folder: &'a str) -> Option<&'a str> {
    // Three letters cannot be the end of an escape, and leave a name behind.
    folder.as_bytes().last_chunk::<3>().filter(|end| end.iter().all(u8::is_ascii_alphabetic))?;
    let cut = &folder[..folder.len() - 1];
    let path = format!("{}/", uri::inside(entry.root(), cut)?);
    entry.files().iter().all(|file| !file.path().starts_with(&path)).then_some(cut)
}

impl Client<'_> {
    pub async fn near_misses(&self, asks: Vec<Ask>, reads_directories: bool) -> Vec<(CutShort, Miss)> {
        let asks = asks.into_iter().filter(|Ask(method, ..)| reads_directories || *method != DIRECTORY);
        let answers = stream::iter(asks).map(async |Ask(method, uri, miss)| {
            let exchange = self.about(method, &uri).await;
            let is_generated = matches!(miss, Miss::Nothing) && self.is_generated(&exchange).await;
            (exchange.into(), if is_generated { Miss::Generated } else { miss })
        });
        answers.buffered(self.context.limits.concurrency).collect().await
    }

    /// Whether what was served at a made-up address is part of a skill whose entry and SKILL.md agree.
    pub async fn is_generated(&self, exchange: &Observed) -> bool {
        let (Some(address), Some(_)) = (exchange.request.uri(), exchange.result()) else { return false };
        let method = exchange.request.method();
        let below = if method == DIRECTORY { format!("{address}/") } else { address.to_owned() };
        let roots: Vec<_> = uri::ancestors(&below).collect();
        for root in roots.iter().rev().take(if method == GET { 1 } else { MAX_DEPTH_OF_A_GUESS }) {
            let (_, Some(entry)) = self.get(&format!("{root}/SKILL.md")).await else { continue };
            let is_in_the_skill = match (method, uri::inside(root, address)) {
                _ if entry.manifest == Manifest::Dynamic => true,
                (READ, Some(path)) => exchange.file().is_some_and(|served| {
                    entry.file(&path).is_some_and(|file| file.digest == Some(served.digest))
                }),
                (DIRECTORY, Some(path)) => {
                    entry.files().iter().any(|file| file.path().starts_with(&format!("{path}/")))
                }
                _ => true,
            };
            let skill_md = self.read(&entry.uri, None, false).await.content;
            return is_in_the_skill
                && skill_md.is_some_and(|content| {
                    entry.manifest == Manifest::Dynamic
                        || entry.file("SKILL.md").is_some_and(|file| file.digest == Some(content.digest))
                });
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;

    #[test]
    fn the_turns_together_ask_for_every_file_and_folder() {
        let uris =
            ["SKILL.md", "assets/a.png", "assets/deep/b.png", "c.md"].map(|path| format!("skill://a/{path}"));
        let resources = Vec::from_iter(uris.iter().map(|uri| json!({"uri": uri})));
        let entry = Entry::read(&json!({"uri": uris[0], "resources": resources})).unwrap();
        let asked =
            |turn| further_out(&entry, turn).into_iter().map(|Ask(method, uri, _)| (method.name(), uri));
        assert_eq!(BTreeSet::from_iter((0..3).map(Some).flat_map(asked)), BTreeSet::from_iter(asked(None)));
        assert_eq!((asked(Some(0)).count(), asked(None).count()), (10, 18));
    }
}

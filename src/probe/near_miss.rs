//! Addresses near a skill that are no skill, no file or no directory, and so must not answer.

use futures_util::future;

use super::content::shorten;
use super::{Client, Entry, INVENTED, uri};
use crate::transcript::Exchange;

const GET: &str = "skills/get";
const READ: &str = "resources/read";
const DIRECTORY: &str = "resources/directory/read";

/// What is at the address.
#[derive(Clone, Copy)]
pub enum Miss {
    Nothing,
    /// Something that the method does not serve, such as a file to a directory read.
    AnotherKind,
}

pub struct Ask(&'static str, String, Miss);

/// One address for each rule. `turn` picks the supporting file, so that every kind comes up over a listing.
pub fn at_the_root(entry: &Entry, turn: usize) -> Vec<Ask> {
    let root = entry.root();
    let mut asks = vec![
        Ask(GET, root.into(), Miss::AnotherKind),
        Ask(READ, format!("{root}/{INVENTED}.md"), Miss::Nothing),
        Ask(DIRECTORY, entry.uri.to_string(), Miss::AnotherKind),
        Ask(DIRECTORY, format!("{root}/{INVENTED}"), Miss::Nothing),
    ];
    asks.extend(supporting_file(entry, turn).map(|file| Ask(GET, file.into(), Miss::AnotherKind)));
    asks
}

/// An invented skill beside those under a prefix.
pub fn beside(prefix: &str) -> Vec<Ask> {
    vec![Ask(GET, format!("{prefix}/{INVENTED}/SKILL.md"), Miss::Nothing)]
}

/// Addresses that a loose lookup would take for the skill's own: by its name alone, by a prefix, or by a folder.
pub fn further_out(entry: &Entry, turn: usize) -> Vec<Ask> {
    let root = entry.root();
    let elsewhere = format!("skill://{INVENTED}/{}", root.rsplit('/').next().unwrap_or_default());
    let mut asks = vec![
        Ask(GET, format!("{elsewhere}/SKILL.md"), Miss::Nothing),
        Ask(READ, format!("{elsewhere}/SKILL.md"), Miss::Nothing),
        Ask(DIRECTORY, elsewhere, Miss::Nothing),
        Ask(GET, format!("{root}/{INVENTED}/SKILL.md"), Miss::Nothing),
    ];
    asks.extend(uri::ancestors(root).last().map(|prefix| Ask(GET, prefix.into(), Miss::AnotherKind)));
    asks.extend(supporting_file(entry, turn).map(|file| Ask(DIRECTORY, file.into(), Miss::AnotherKind)));
    let deepest = entry.files().iter().max_by_key(|file| file.path.matches('/').count());
    if let Some(folder) =
        deepest.filter(|file| file.path.contains('/')).and_then(|file| uri::ancestors(&file.uri).last())
    {
        asks.extend([
            Ask(GET, folder.into(), Miss::AnotherKind),
            Ask(READ, format!("{folder}/{INVENTED}.md"), Miss::Nothing),
            Ask(DIRECTORY, format!("{folder}/{INVENTED}"), Miss::Nothing),
        ]);
        asks.extend(cut_short(entry, folder).map(|folder| Ask(DIRECTORY, folder.into(), Miss::Nothing)));
    }
    asks
}

fn supporting_file(entry: &Entry, turn: usize) -> Option<&str> {
    let files: Vec<_> = entry.files().iter().filter(|file| !file.path.ends_with("SKILL.md")).collect();
    files.get(turn % files.len().max(1)).map(|file| &*file.uri)
}

/// The folder without the last letter of its name, unless the skill has that one too.
fn cut_short<'a>(entry: &Entry, folder: &'a str) -> Option<&'a str> {
    // Three letters cannot be the end of an escape, and leave a name behind.
    folder.as_bytes().last_chunk::<3>().filter(|end| end.iter().all(u8::is_ascii_alphabetic))?;
    let cut = &folder[..folder.len() - 1];
    let path = uri::inside(entry.root(), cut)? + "/";
    entry.files().iter().all(|file| !file.path.starts_with(&path)).then_some(cut)
}

impl Client<'_> {
    pub async fn near_misses(&self, asks: Vec<Ask>, reads_directories: bool) -> Vec<(Exchange, Miss)> {
        let asks = asks.into_iter().filter(|Ask(method, ..)| reads_directories || *method != DIRECTORY);
        future::join_all(asks.map(async |Ask(method, uri, miss)| {
            let mut exchange = self.about(method, &uri).await;
            exchange.answer.messages.iter_mut().for_each(shorten);
            (exchange, miss)
        }))
        .await
    }
}

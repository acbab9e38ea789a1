//! Which skill of a gateway is the copy of which skill behind it, whatever the gateway has renamed or damaged.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::server::record::{Recorded, SkillInView};
use crate::util::ids::fingerprint;

/// Of the skills that share one sign.
const MAX_CANDIDATES: usize = 64;
/// The weight of having the same name and the same bytes in every file.
const ALIKE: usize = 16;

#[derive(Clone, Copy)]
pub enum Pairing {
    /// The place of its copy.
    Copy(usize),
    /// The place of a copy which is just like it, but which stands for an original with another URI.
    Merged(usize),
    None,
}

fn name(skill: SkillInView<'_>) -> &str {
    skill.entry.root().rsplit('/').next().unwrap_or_default()
}

/// What a skill can be known by, each with its weight.
fn signs(skill: SkillInView) -> [(u64, usize); 5] {
    let (entry, frontmatter) = (skill.entry, skill.entry.frontmatter());
    let version =
        |uri: &str| skill.view.reads(uri).iter().find(|read| read.is_served()).map(Recorded::version);
    let files = Vec::from_iter(skill.files().into_iter().map(|(path, uri)| (path, version(&uri))));
    let listed =
        entry.file("SKILL.md").and_then(|file| file.digest).map(|digest| Recorded::version_of(&digest));
    [
        (fingerprint(("all", name(skill), files)), ALIKE),
        (fingerprint(("SKILL.md", version(&entry.uri).or(listed).ok_or(&entry.uri))), 8),
        (fingerprint(("name", name(skill))), 4),
        (fingerprint(("uri", &entry.uri)), 1),
        (fingerprint(("description", frontmatter["description"].as_str())), 2),
    ]
}

/// For each original, what became of it. The likeliest pairs are made first.
pub fn pair(originals: &[SkillInView], copies: &[SkillInView]) -> Vec<Pairing> {
    let mut by_sign = HashMap::<_, Vec<_>>::new();
    for (place, copy) in copies.iter().enumerate() {
        for (sign, _) in signs(*copy) {
            by_sign.entry(sign).or_default().push(place);
        }
    }
    let mut candidates = Vec::new();
    let mut turns = HashMap::<_, usize>::new();
    for (place, original) in originals.iter().enumerate() {
        let (signs, mut scores) = (signs(*original), HashMap::<_, usize>::new());
        // Originals that are alike start at different copies, so that any number of them can be paired.
        let turn = *turns.entry(signs[0].0).and_modify(|turn| *turn += 1).or_default();
        for (sign, weight) in signs {
            let with_sign = by_sign.get(&sign).map_or(&[][..], Vec::as_slice);
            for copy in with_sign.iter().cycle().skip(turn).take(MAX_CANDIDATES.min(with_sign.len())) {
                *scores.entry(*copy).or_default() += weight;
            }
        }
        // A description alone may be shared by chance, unless the name has only gained a prefix or a suffix.
        let is_likely =
            |(copy, score): &(usize, usize)| *score > 2 || name(copies[*copy]).contains(name(*original));
        candidates
            .extend(scores.into_iter().filter(is_likely).map(|(copy, score)| (Reverse(score), place, copy)));
    }
    candidates.sort_unstable();
    let (mut pairings, mut taken) = (vec![Pairing::None; originals.len()], HashMap::new());
    let mut paired = BTreeSet::new();
    for (_, original, copy) in &candidates {
        if !taken.contains_key(copy) && paired.insert(*original) {
            taken.insert(*copy, &originals[*original].entry.uri);
            pairings[*original] = Pairing::Copy(*copy);
        }
    }
    for (_, original, copy) in candidates.iter().filter(|(Reverse(score), ..)| *score >= ALIKE) {
        if paired.insert(*original) {
            // Two upstreams may serve the very same skill.
            let is_the_same = taken.get(copy) == Some(&&originals[*original].entry.uri);
            pairings[*original] = if is_the_same { Pairing::Copy(*copy) } else { Pairing::Merged(*copy) };
        }
    }
    pairings
}

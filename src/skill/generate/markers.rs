//! Words that stand in one version of one package and nowhere else, so that any sign of that version can be told.

use sha2::{Digest, Sha256};

use crate::skill::fixture::{Files, Skill};

/// With no vowel, a marker is no word of any answer.
const LETTERS: &[u8] = b"ghjklmnpqrstvwxz";
const LENGTH: usize = 10;
/// No larger file has a marker.
const MAX_FILE: usize = 1024;

pub fn marker(version: usize) -> String {
    let digest = Sha256::digest(version.to_string());
    digest[..LENGTH].iter().map(|byte| char::from(LETTERS[usize::from(*byte) % LETTERS.len()])).collect()
}

/// Markers that no version has.
pub fn unused() -> [String; 3] {
    [1_000_001, 1_000_002, 1_000_003].map(marker)
}

pub fn found_in(files: &Files) -> impl Iterator<Item = &str> {
    let texts = files.values().filter(|bytes| bytes.len() <= MAX_FILE);
    let words = texts.flat_map(|bytes| str::from_utf8(bytes)).flat_map(|text| text.split([' ', '.', '\n']));
    words.filter(|word| word.len() == LENGTH && word.bytes().all(|letter| LETTERS.contains(&letter)))
}

/// The skill `kept` changes with each version. Beside it is by turns a skill and a file that no other version has.
pub fn version(number: usize) -> Vec<Skill> {
    let own = marker(number);
    let description = format!("Version {number} is marked {own}.");
    let kept = Skill::described("kept", &description);
    match number % 2 {
        0 => vec![kept, Skill::described(&own, &description)],
        _ => vec![kept.with_file(&format!("only-in-{number}.md"), &format!("A file. {description}\n"))],
    }
}

/// A version with an invalid skill, which comes last, after a changed skill and a new one.
pub fn malformed_version(number: usize) -> Vec<Skill> {
    let own = marker(number);
    let description = format!("Version {number} is marked {own}.");
    vec![Skill::described("kept", &description), Skill::described(&own, &description), nameless()]
}

pub fn nameless() -> Skill {
    Skill::plain("zz-nameless").with_file("SKILL.md", "---\ndescription: Has no name.\n---\n")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::skill::fixture::files_of;

    #[test]
    fn each_version_has_its_own_marker_and_no_other() {
        let mut seen = BTreeSet::from(unused());
        for number in 0..300 {
            for skills in [version(number), malformed_version(number)] {
                assert_eq!(BTreeSet::from_iter(found_in(&files_of(&skills))), [&*marker(number)].into());
            }
            assert!(seen.insert(marker(number)));
        }
    }
}

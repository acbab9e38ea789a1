//! Whether the answers about one subject are steady, changed once, or changed and came back.

/// Orders the sending of requests and the arrival of answers within a run.
pub type Tick = u32;

/// What one answer said, and when. A run keeps one for every file, so it has no padding.
#[derive(Clone, Copy)]
#[repr(Rust, packed)]
pub struct Moment {
    /// Equal for answers that say the same.
    pub version: u64,
    /// It came in a listing, and not in answer to a request for this very subject.
    pub is_listed: bool,
    pub timing: Timing,
    pub sent: Tick,
    pub received: Tick,
}

/// What an answer can show about the state of the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// The state at some time between the request and the answer.
    Current,
    /// A state of any age, as a cursor or another process may show.
    Undated,
    /// Nothing: it may differ at will, as a dynamic file does, or another rule has failed it.
    Uncompared,
}

/// Each place is that of the earlier answer which the newest one is unlike.
#[derive(Debug, PartialEq, Eq)]
pub enum Steadiness {
    Steady,
    /// One deploy would explain it.
    Changed {
        from: usize,
    },
    /// The newest answer had been given before the other one too, which no single deploy explains.
    CameBack {
        after: usize,
    },
}

pub fn steadiness(earlier: &[Moment], now: Moment) -> Steadiness {
    let compared = || earlier.iter().enumerate().filter(|(_, moment)| moment.timing != Timing::Uncompared);
    // A listing that steadily differs from skills/get has not changed. That is another rule's finding.
    let differs_from_its_kind = |one: &Moment| {
        compared().any(|(_, other)| other.is_listed == one.is_listed && other.version != one.version)
    };
    let has_changed = differs_from_its_kind(&now) || compared().any(|(_, one)| differs_from_its_kind(one));
    if now.timing == Timing::Uncompared || !has_changed {
        return Steadiness::Steady;
    }
    let unlike = || compared().rev().filter(|(_, moment)| moment.version != now.version);
    if let Some((_, first)) = compared().find(|(_, moment)| moment.version == now.version)
        && let Some((after, _)) = unlike().find(|(_, other)| other.follows(first) && now.follows(other))
    {
        return Steadiness::CameBack { after };
    }
    unlike().next().map_or(Steadiness::Steady, |(from, _)| Steadiness::Changed { from })
}

impl Moment {
    /// Requests that overlap may be answered in any order, so neither of them follows the other.
    pub fn follows(&self, other: &Self) -> bool {
        self.timing == Timing::Current && self.sent > other.received
    }
}

#[cfg(test)]
mod tests {
    use super::Steadiness::{CameBack, Changed, Steady};
    use super::*;

    /// A word for each answer. Its letter is the version: a capital in a listing. `+` says that it was asked for
    /// before the last answer came, `?` that it is undated, and `!` that it is not compared.
    fn moments(story: &str) -> Vec<Moment> {
        let moment = |(place, word): (usize, &str)| {
            let (letter, received) = (word.chars().next().unwrap(), 10 * (place as Tick + 1));
            let timing = match &word[1..] {
                "?" => Timing::Undated,
                "!" => Timing::Uncompared,
                _ => Timing::Current,
            };
            let sent = received - if word.ends_with('+') { 15 } else { 5 };
            let version = letter.to_ascii_lowercase().into();
            Moment { version, is_listed: letter.is_uppercase(), timing, sent, received }
        };
        story.split(' ').enumerate().map(moment).collect()
    }

    #[test]
    fn the_last_answer_is_held_against_those_before_it() {
        for (story, due) in [
            ("a", Steady),
            ("a a a", Steady),
            ("A a A", Steady),
            ("A b A b", Steady),
            ("a b", Changed { from: 0 }),
            ("a b b", Changed { from: 0 }),
            ("a b c", Changed { from: 1 }),
            ("A a b B", Changed { from: 1 }),
            ("a b a", CameBack { after: 1 }),
            ("a b c b", CameBack { after: 2 }),
            ("A b a", CameBack { after: 1 }),
            ("a b+ a", Changed { from: 1 }),
            ("a b a+", Changed { from: 1 }),
            ("a b? a", Changed { from: 1 }),
            ("a b a?", Changed { from: 1 }),
            ("a? b a", CameBack { after: 1 }),
            ("a b! a", Steady),
            ("a b!", Steady),
        ] {
            let mut earlier = moments(story);
            let now = earlier.pop().unwrap();
            assert_eq!(steadiness(&earlier, now), due, "{story}");
        }
    }
}

//! The answers about one subject, in order.

use std::fmt;
use std::rc::Rc;
use std::slice;

use super::steadiness::{Moment, Steadiness, Timing, steadiness};
use crate::server::observation::{CacheHints, Digest, Entry};
use crate::util::secrets;
use crate::util::text::count;

const MAX_KEPT: usize = 64;
const KEPT_TEXT: usize = 240;

/// What is kept of an observation.
#[derive(Clone)]
pub enum Fact {
    Entry(Rc<Entry>),
    File {
        size: u64,
    },
    Directory {
        items: usize,
    },
    /// In words, as is the next.
    Refusal(Rc<String>),
    PageOrDeclaration(Rc<String>),
}

impl Fact {
    pub(super) fn words(text: &dyn fmt::Display) -> Rc<String> {
        secrets::quote(text, KEPT_TEXT).into()
    }
}

#[derive(Clone)]
pub struct Recorded {
    pub fact: Fact,
    /// The widest that this answer came with.
    pub hints: CacheHints,
    pub(super) moment: Moment,
}

impl Recorded {
    /// The version of a file is the start of its digest.
    pub fn version_of(digest: &Digest) -> u64 {
        u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
    }

    pub fn version(&self) -> u64 {
        self.moment.version
    }

    pub fn is_served(&self) -> bool {
        !matches!(self.fact, Fact::Refusal(_))
    }

    pub fn entry(&self) -> Option<&Rc<Entry>> {
        if let Fact::Entry(entry) = &self.fact { Some(entry) } else { None }
    }
}

impl fmt::Display for Recorded {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.fact {
            Fact::Entry(_) => formatter.write_str("an entry"),
            Fact::File { size } => write!(formatter, "sha256:{:016x}…, {size} bytes", self.version()),
            Fact::Directory { items } => {
                write!(formatter, "the first answer, with {}", count(*items, "item"))
            }
            Fact::Refusal(words) | Fact::PageOrDeclaration(words) => formatter.write_str(words),
        }
    }
}

/// An answer that is unlike an earlier one about the same subject.
pub struct Change {
    pub subject: String,
    pub before: Recorded,
    pub now: Recorded,
    pub has_come_back: bool,
}

/// Most subjects are files that are read once. A `SmallVec` would spend a further word on each.
pub(super) enum Timeline {
    One(Recorded),
    Other(Vec<Recorded>),
}

impl Default for Timeline {
    fn default() -> Self {
        Self::Other(Vec::new())
    }
}

impl Timeline {
    pub fn answers(&self) -> &[Recorded] {
        match self {
            Self::One(answer) => slice::from_ref(answer),
            Self::Other(answers) => answers,
        }
    }

    fn answers_mut(&mut self) -> &mut [Recorded] {
        match self {
            Self::One(answer) => slice::from_mut(answer),
            Self::Other(answers) => answers,
        }
    }

    fn push(&mut self, answer: Recorded) {
        match self {
            Self::One(first) => *self = Self::Other(vec![first.clone(), answer]),
            Self::Other(answers) if answers.is_empty() => *self = Self::One(answer),
            Self::Other(answers) => answers.push(answer),
        }
    }

    /// `fact` is called only for a version that is new.
    pub fn add(
        &mut self,
        subject: &str,
        moment: Moment,
        hints: CacheHints,
        fact: impl FnOnce() -> Fact,
    ) -> Option<Change> {
        let alike = self.answers().iter().find(|known| known.version() == moment.version);
        let now = Recorded { fact: alike.map_or_else(fact, |alike| alike.fact.clone()), hints, moment };
        let earlier = Vec::from_iter(self.answers().iter().map(|known| known.moment));
        let change = |place: usize, has_come_back| Change {
            subject: subject.into(),
            before: self.answers()[place].clone(),
            now: now.clone(),
            has_come_back,
        };
        let change = match steadiness(&earlier, moment) {
            Steadiness::Steady => None,
            Steadiness::Changed { from } => Some(change(from, false)),
            Steadiness::CameBack { after } => Some(change(after, true)),
        };
        if let Some(place) = self.place_that_stands_for(moment) {
            let known = &mut self.answers_mut()[place];
            known.hints = known.hints.widest(hints);
        } else if self.answers().len() < MAX_KEPT {
            self.push(now);
        }
        change
    }

    /// An earlier answer that shows all that this one could show to a later one.
    fn place_that_stands_for(&self, now: Moment) -> Option<usize> {
        let is_compared = |moment: &Moment| moment.timing != Timing::Uncompared;
        let moments = || self.answers().iter().map(|known| &known.moment);
        let place = moments().rposition(|known| {
            (known.version, known.is_listed, is_compared(known))
                == (now.version, now.is_listed, is_compared(&now))
        })?;
        let mut unlike = moments().filter(|other| is_compared(other) && other.version != now.version);
        (!is_compared(&now) || unlike.all(|other| self.answers()[place].moment.follows(other)))
            .then_some(place)
    }
}

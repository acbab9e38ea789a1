//! Histories of one owner and one guest that, between them, take every ordered pair of moves and every
//! triple of moves on one package.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;

use serde::Serialize;

use crate::skill::fixture::StepKind;

/// Past this length a history ends, so that its listings stay short and several can run at once.
const LENGTH: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Move {
    /// The first version of a new package, which the later moves are about.
    Publish,
    RefusedPublish,
    Republish,
    Share,
    Accept,
    Revoke,
    /// The guest's earlier copy, if any, is deleted first.
    Import,
    Delete,
    PublishDeletedName,
    /// This and the rest are about the guest's flag.
    SetFlag,
    OptIn,
    JoinExperiments,
    SetAudience,
}

impl Move {
    const ALL: [(Self, StepKind); 13] = [
        (Self::Publish, StepKind::Publish),
        (Self::RefusedPublish, StepKind::Publish),
        (Self::Republish, StepKind::Publish),
        (Self::Share, StepKind::Share),
        (Self::Accept, StepKind::Accept),
        (Self::Revoke, StepKind::Revoke),
        (Self::Import, StepKind::Import),
        (Self::Delete, StepKind::Delete),
        (Self::PublishDeletedName, StepKind::Publish),
        (Self::SetFlag, StepKind::SetFlag),
        (Self::OptIn, StepKind::OptIn),
        (Self::JoinExperiments, StepKind::JoinExperiments),
        (Self::SetAudience, StepKind::SetAudience),
    ];

    pub fn is_of_the_flag(self) -> bool {
        self >= Self::SetFlag
    }

    /// Whether the guest has no part in it.
    pub fn is_the_owners(self) -> bool {
        use Move::*;
        matches!(self, Publish | RefusedPublish | Republish | Delete | PublishDeletedName)
    }
}

impl fmt::Display for Move {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Package {
    #[default]
    Unpublished,
    Unshared,
    Pending,
    Accepted,
    Deleted,
}

/// All that decides which moves can come next, and which pairs and triples they complete.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    package: Package,
    has_joined: bool,
    last: [Option<Move>; 2],
}

/// A pair has no first member.
type Run = (Option<Move>, Move, Move);

impl State {
    fn after(self, next: Move) -> Option<Self> {
        use Package::*;
        let package = match (next, self.package) {
            (Move::JoinExperiments, _) if self.has_joined => return None,
            (Move::Publish, _) | (Move::PublishDeletedName, Deleted) => Unshared,
            (Move::Republish | Move::Import, Unshared | Pending | Accepted) => self.package,
            (Move::Share, Unshared) => Pending,
            (Move::Accept, Pending) => Accepted,
            (Move::Revoke, Pending | Accepted) => Unshared,
            (Move::Delete, Unshared | Pending | Accepted) => Deleted,
            (Move::RefusedPublish, _) => self.package,
            // With no package there would be nothing for the flag to show.
            (_, Unpublished) => return None,
            _ if next.is_of_the_flag() => self.package,
            _ => return None,
        };
        let has_joined = self.has_joined || next == Move::JoinExperiments;
        Some(Self { package, has_joined, last: [self.last[1], Some(next)] })
    }

    fn completed_by(self, next: Move) -> impl Iterator<Item = Run> {
        let [first, second] = self.last;
        let stays = |next: Move| next != Move::Publish && !next.is_of_the_flag();
        let is_on_one_package =
            first.is_some_and(|first| !first.is_of_the_flag()) && second.is_some_and(stays) && stays(next);
        let runs = [
            second.map(|second| (None, second, next)),
            second.filter(|_| is_on_one_package).map(|second| (first, second, next)),
        ];
        runs.into_iter().flatten()
    }

    /// Each move that can come at some point from here: the shortest way to it, and the state before it.
    fn search(self, moves: &[Move]) -> impl Iterator<Item = (Vec<Move>, Self, Move)> {
        let (mut queue, mut seen) = (VecDeque::from([(Vec::new(), self)]), BTreeSet::from([self]));
        let expand = move || {
            let (way, state) = queue.pop_front()?;
            let mut found = Vec::new();
            for (next, after) in moves.iter().filter_map(|next| Some((*next, state.after(*next)?))) {
                let longer = [&way[..], &[next]].concat();
                queue.extend(seen.insert(after).then(|| (longer.clone(), after)));
                found.push((longer, state, next));
            }
            Some(found)
        };
        std::iter::from_fn(expand).flatten()
    }
}

fn runs_among(moves: &[Move]) -> BTreeSet<Run> {
    State::default().search(moves).flat_map(|(_, state, next)| state.completed_by(next)).collect()
}

fn moves_of(can: impl Fn(StepKind) -> bool) -> Vec<Move> {
    let is_possible = |kind| can(kind) && (kind != StepKind::Import || can(StepKind::Delete));
    Move::ALL.into_iter().filter(|(_, kind)| is_possible(*kind)).map(|(next, _)| next).collect()
}

/// How many pairs and triples there are on a host that takes these steps.
pub fn possible(can: impl Fn(StepKind) -> bool) -> usize {
    runs_among(&moves_of(can)).len()
}

/// How many different pairs and triples these histories hold.
pub fn covered<'a>(histories: impl IntoIterator<Item = &'a [Move]>) -> usize {
    let mut runs = BTreeSet::new();
    for history in histories {
        history.iter().fold(State::default(), |state, next| {
            runs.extend(state.completed_by(*next));
            state.after(*next).expect("a history has only moves that can be made")
        });
    }
    runs.len()
}

/// What a move is the first of all the histories to show. Of several, the one that comes last here counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Novelty {
    /// It only leads to the next.
    Nothing,
    /// A pair or a triple.
    Run,
    /// This move on a package in this state, after the guest has lost the package in this way.
    AfterALoss,
    /// This move on a package in this state.
    Situation,
}

/// Each move of a plan, with what it is the first to show.
pub fn with_novelty(plan: Vec<Vec<Move>>) -> Vec<Vec<(Move, Novelty)>> {
    let (mut runs, mut situations, mut losses) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let mut annotate = |history: Vec<Move>| {
        let (mut state, mut lost_by) = (State::default(), None);
        let annotated = history.into_iter().map(|next| {
            let after = state.after(next).expect("a history has only moves that can be made");
            if next == Move::Publish {
                lost_by = None;
            }
            let new_runs = state.completed_by(next).filter(|run| runs.insert(*run)).count();
            let situation = (state.package, next);
            let is_new_after_a_loss = lost_by.is_some_and(|loss| losses.insert((loss, situation)));
            let novelty = if situations.insert(situation) {
                Novelty::Situation
            } else if is_new_after_a_loss {
                Novelty::AfterALoss
            } else if new_runs > 0 {
                Novelty::Run
            } else {
                Novelty::Nothing
            };
            match (state.package, after.package) {
                (_, Package::Accepted) => lost_by = None,
                (Package::Accepted, _) if next != Move::Publish => lost_by = Some(next),
                _ => {}
            }
            state = after;
            (next, novelty)
        });
        annotated.collect()
    };
    plan.into_iter().map(&mut annotate).collect()
}

/// The histories without the flag come first, then those without the audience, then the rest.
pub fn plan(can: impl Fn(StepKind) -> bool) -> Vec<Vec<Move>> {
    let (all, mut done, mut histories) = (moves_of(can), BTreeSet::new(), Vec::new());
    for last in [Move::PublishDeletedName, Move::JoinExperiments, Move::SetAudience] {
        let moves: Vec<_> = all.iter().copied().filter(|next| *next <= last).collect();
        let mut wanted: BTreeSet<_> = runs_among(&moves).difference(&done).copied().collect();
        done.extend(wanted.clone());
        while !wanted.is_empty() {
            // The audience means something only to a member.
            let opening: &[_] = match last {
                _ if histories.is_empty() => &[Move::RefusedPublish],
                Move::SetAudience
                    if moves.contains(&Move::JoinExperiments) && !wanted.iter().any(has_a_join) =>
                {
                    &[Move::Publish, Move::JoinExperiments]
                }
                _ => &[],
            };
            histories.push(history(opening, &moves, &mut wanted, last));
        }
    }
    histories
}

fn has_a_join((_, one, other): &Run) -> bool {
    [one, other].contains(&&Move::JoinExperiments)
}

/// Goes each time by the shortest way to a pair or triple that is still wanted.
fn history(opening: &[Move], moves: &[Move], wanted: &mut BTreeSet<Run>, last: Move) -> Vec<Move> {
    let (mut state, mut history, mut way) = (State::default(), Vec::new(), opening.to_vec());
    // The pairs of joining and the audience get a history of their own, so that the rest can start as a member.
    let is_for_joining = last == Move::SetAudience && wanted.iter().any(has_a_join);
    loop {
        for next in way {
            state.completed_by(next).for_each(|run| _ = wanted.remove(&run));
            state = state.after(next).expect("the way has only moves that can be made");
            history.push(next);
        }
        let is_wanted = |run: Run| wanted.contains(&run) && (!is_for_joining || has_a_join(&run));
        match state.search(moves).find(|(_, before, next)| before.completed_by(*next).any(is_wanted)) {
            Some((found, ..)) if history.len() < LENGTH => way = found,
            _ => return history,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plan_covers_all_that_a_host_can_take() {
        let hosts: [fn(StepKind) -> bool; 3] =
            [|_| true, |kind| kind < StepKind::SetFlag, |kind| kind == StepKind::Publish];
        for can in hosts {
            assert_eq!(covered(plan(can).iter().map(Vec::as_slice)), possible(can));
        }
        // Nine pairs of the three ways to publish, and twelve triples with no new package after the first.
        assert_eq!(possible(hosts[2]), 9 + 12);
    }

    #[test]
    fn what_follows_the_loss_of_a_share_is_new_once_for_each_way_to_lose_it() {
        use Move::*;
        let last_of = |history: &[Move]| {
            let known = vec![Publish, Share, Revoke, Share, Delete, PublishDeletedName];
            let plan = with_novelty(vec![known, history.into(), history.into()]);
            [&plan[1], &plan[2]].map(|history| history.last().unwrap().1)
        };
        let new_once = [Novelty::AfterALoss, Novelty::Nothing];
        assert_eq!(last_of(&[Publish, Share, Accept, Delete, PublishDeletedName]), new_once);
        assert_eq!(last_of(&[Publish, Share, Accept, Revoke, Share]), new_once);
        // The guest never had the new package.
        assert_eq!(last_of(&[Publish, Share, Accept, Revoke, Publish, Share])[0], Novelty::Nothing);
    }

    #[test]
    fn only_what_can_happen_counts_as_possible() {
        use Move::*;
        let runs = runs_among(&moves_of(|_| true));
        assert!(
            runs.contains(&(Some(Accept), Delete, PublishDeletedName))
                && runs.contains(&(None, OptIn, Accept))
        );
        assert!(!runs.contains(&(None, Delete, Share)) && !runs.contains(&(Some(Share), Revoke, Accept)));
    }
}

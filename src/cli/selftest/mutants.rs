//! Mechanical faults: each changes one member of one answer, and a read-only run must notice.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::answers::{Answer, Question, Source, Steady};
use super::modes;
use super::mutation::{Change, Member, Schedule};
use super::oracle::{self, Ruling, Site};
use super::recording::Recording;
use crate::util::text::clip;
use crate::verdict::{Status, Verdict};

#[derive(Clone)]
pub struct Mutant {
    source: Source,
    question: Question,
    member: Member,
    change: Change,
    schedule: Schedule,
    steady: Arc<Steady>,
}

/// The first change that a mutant made to an answer.
#[derive(Clone)]
pub struct Strike {
    pub before: String,
    pub after: String,
    pub why_wrong: &'static str,
}

#[derive(Clone)]
pub enum Fate {
    /// The run failed, warned or could not finish, and gave this first.
    Caught(String),
    /// The run ended with exit 0 and no warning.
    Survived(Strike),
    /// The run never drew the answer that was to be changed.
    NeverStruck,
}

/// Every mutant of a clean run's answers that the oracle calls wrong.
pub fn all() -> Result<Vec<Mutant>> {
    let each: Result<Vec<_>> = Source::ALL.into_iter().map(all_from).collect();
    Ok(each?.into_iter().flatten().collect())
}

fn all_from(source: Source) -> Result<Vec<Mutant>> {
    let Recording { steady, answers } = Recording::make(source)?;
    let mut mutants = Vec::new();
    for (question, answers) in &answers {
        let members: BTreeSet<_> =
            answers.iter().flat_map(|answer| Member::all_in(&answer.message)).collect();
        for (member, change) in members.iter().flat_map(|member| Change::ALL.map(|change| (member, change))) {
            let changeable = Vec::from_iter(
                answers.iter().filter(|answer| change.applied(member, &answer.message).is_some()),
            );
            for is_always in [true, false] {
                let rulings: Option<Vec<_>> = changeable
                    .iter()
                    .map(|answer| oracle::rule_on(&Site { source, answer, member, change, is_always }))
                    .collect();
                let rulings = rulings.with_context(|| {
                    format!(
                        "the oracle has no row for {change:?} of {} in {question}{}",
                        member.kind,
                        source.words()
                    )
                })?;
                let wrong = rulings.iter().filter(|ruling| matches!(ruling, Ruling::Wrong(_))).count();
                let schedules =
                    Schedule::all_for(wrong).filter(|schedule| (*schedule == Schedule::Always) == is_always);
                mutants.extend(schedules.map(|schedule| Mutant {
                    source,
                    question: question.clone(),
                    member: member.clone(),
                    change,
                    schedule,
                    steady: steady.clone(),
                }));
            }
        }
    }
    Ok(mutants)
}

/// Takes one mutant from each group in turn, so that the many file reads do not crowd out the rest.
pub fn draw(mut mutants: Vec<Mutant>, number: usize, seed: u64) -> Vec<Mutant> {
    let shuffled = |text: String| <[u8; 32]>::from(Sha256::digest(format!("{seed} {text}")));
    mutants.sort_by_cached_key(|mutant| shuffled(mutant.to_string()));
    let mut taken = BTreeMap::<String, usize>::new();
    let mut in_rounds = Vec::new();
    for mutant in mutants {
        let round = taken.entry(mutant.group()).or_default();
        *round += 1;
        in_rounds.push(((*round, shuffled(format!("{round} {}", mutant.group()))), mutant));
    }
    in_rounds.sort_by_key(|(place, _)| *place);
    in_rounds.into_iter().take(number).map(|(_, mutant)| mutant).collect()
}

impl Mutant {
    /// Names the mutant whatever the seed.
    pub fn id(&self) -> String {
        hex::encode(&Sha256::digest(self.to_string())[..6])
    }

    fn group(&self) -> String {
        let Question { is_legacy, method, code, .. } = &self.question;
        format!(
            "{:?} {is_legacy} {method} {} {} {}",
            self.source,
            code.is_some(),
            self.member.kind,
            self.schedule.name()
        )
    }

    /// The changed message, if this is an answer of the mutant's and the change makes it wrong.
    fn changed(&self, answer: &Answer) -> Option<(Value, &'static str)> {
        let Self { member, change, .. } = self;
        if self.steady.question(answer) != self.question {
            return None;
        }
        let site = Site {
            source: self.source,
            answer,
            member,
            change: *change,
            is_always: self.schedule == Schedule::Always,
        };
        match oracle::rule_on(&site)? {
            Ruling::Wrong(why) => Some((change.applied(member, &answer.message)?, why)),
            Ruling::Legal(_) => None,
        }
    }

    pub fn run(&self) -> Result<Fate> {
        let progress = Arc::new(Mutex::new((0, None)));
        let (mutant, shared) = (self.clone(), progress.clone());
        let report = modes::run(self.source, move |answer| {
            let Some((changed, why_wrong)) = mutant.changed(answer) else { return };
            let (matched, first) = &mut *shared.lock().expect("no holder panics");
            *matched += 1;
            if mutant.schedule.strikes(*matched) {
                let show =
                    |message: &Value| message.pointer(&mutant.member.pointer).map(|value| clip(value, 120));
                let before = show(&answer.message).unwrap_or_default();
                let after = match mutant.change {
                    Change::Delete => "nothing".into(),
                    Change::Refuse => clip(&changed["error"], 120),
                    _ => show(&changed).unwrap_or_default(),
                };
                first.get_or_insert(Strike { before, after, why_wrong });
                answer.message = changed;
            }
        })?;
        let Some(strike) = progress.lock().expect("no holder panics").1.take() else {
            return Ok(Fate::NeverStruck);
        };
        let worst = report
            .results
            .iter()
            .filter(|outcome| outcome.status < Status::Pass)
            .min_by_key(|outcome| outcome.status);
        Ok(match worst {
            Some(outcome) => Fate::Caught(format!("{} {}", outcome.status.name(), outcome.requirement)),
            None if report.verdict == Verdict::Pass => Fate::Survived(strike),
            None => Fate::Caught(format!("{} {}", report.verdict.name(), report.errors.join("; "))),
        })
    }
}

impl fmt::Display for Mutant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = format!("{:?}", self.change).to_lowercase();
        write!(
            f,
            "{verb} {} in {}{}, {}",
            self.member.pointer,
            self.question,
            self.source.words(),
            self.schedule
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_same_mutants_and_they_are_of_every_kind() {
        let ids = |mutants: &[Mutant]| Vec::from_iter(mutants.iter().map(Mutant::id));
        let mutants = all().unwrap();
        let drawn = draw(mutants.clone(), 900, 1);
        assert_eq!(BTreeSet::from_iter(ids(&drawn)).len(), 900);
        assert_eq!(ids(&drawn), ids(&draw(all().unwrap(), 900, 1)));
        assert_ne!(ids(&drawn), ids(&draw(mutants, 900, 2)));
        let share = |words: &str| drawn.iter().filter(|mutant| mutant.to_string().contains(words)).count();
        let methods = [
            "server/discover",
            "initialize",
            "skills/list",
            "skills/get",
            "resources/list",
            "directory/read",
        ];
        let others = [
            "legacy",
            "error -",
            "at cursor",
            "always",
            "once, in answer 2",
            "third",
            "/digest",
            "/jsonrpc",
            "refuse",
        ];
        for words in methods.into_iter().chain(others).chain(Source::ALL.map(Source::words)) {
            assert!(share(words) > 0, "{words}");
        }
        assert!((1..300).contains(&share("resources/read")));
    }

    #[test]
    fn the_oracle_keeps_what_is_wrong_and_drops_what_is_legal() {
        let mutants: Vec<_> = all_from(Source::Server).unwrap().iter().map(Mutant::to_string).collect();
        let list = "in the modern result of skills/list";
        for (start, is_wrong) in [
            (format!("delete /result/skills/0/resources/0 {list}"), true),
            (format!("delete /result/skills/0 {list}"), false),
            (format!("blank /result/ttlMs {list}"), true),
            (format!("alter /result/ttlMs {list}"), false),
            (format!("alter /result/cacheScope {list}, always"), true),
            (format!("alter /result/cacheScope {list}, once"), false),
            ("delete /result/resources/0 in the modern result of resources/directory/read".into(), true),
            ("delete /result/resources/0 in the modern result of resources/list".into(), false),
            ("delete /error/message".into(), true),
            ("alter /error/message".into(), false),
        ] {
            assert_eq!(mutants.iter().any(|mutant| mutant.starts_with(&start)), is_wrong, "{start}");
        }
    }

    #[test]
    fn what_is_wrong_depends_on_whose_answer_it_is() {
        let mutants: Vec<_> = all().unwrap().iter().map(Mutant::to_string).collect();
        let list = "in the modern result of skills/list";
        let read = "in the modern result of resources/read skill://forms/guide.md";
        for (start, is_wrong) in [
            (format!("blank /result/contents/0/text {read} in a later round, once"), true),
            (format!("blank /result/contents/0/text {read} for a second caller"), true),
            (format!("delete /result/skills/0 {list} for a second caller"), false),
            (format!("delete /result/skills/0 {list} from a gateway, always"), true),
            (format!("alter /result/cacheScope {read} from a gateway"), true),
            (format!("delete /result/skills/0 {list} from an upstream"), false),
            (format!("refuse /result {read} from an upstream"), true),
            (format!("alter /result/contents/0/text {read} from an upstream"), true),
            (format!("delete /result/resultType {read} from an upstream"), false),
        ] {
            assert_eq!(mutants.iter().any(|mutant| mutant.starts_with(&start)), is_wrong, "{start}");
        }
    }

    /// Such as the answer to a page in a browser, or the one that shows whether a lane has skills.
    #[test]
    fn an_answer_that_is_part_of_no_walk_is_judged_too() {
        for (source, start) in [
            (Source::Server, "refuse /result in the modern result of skills/list, once"),
            (Source::SecondCaller, "blank /result/nextCursor in the legacy result of skills/list for"),
        ] {
            let mut mutants = all_from(source).unwrap();
            mutants.retain(|mutant| mutant.to_string().starts_with(start));
            assert!(mutants.len() > 3, "{start}");
            for mutant in mutants {
                assert!(matches!(mutant.run().unwrap(), Fate::Caught(_)), "{mutant}");
            }
        }
    }

    #[test]
    fn a_mutant_that_never_strikes_is_not_caught() {
        let is_plain =
            |mutant: &Mutant| mutant.to_string().starts_with("delete /result/skills in the modern");
        let mutant = all_from(Source::Server).unwrap().into_iter().find(is_plain).unwrap();
        assert!(matches!(mutant.run().unwrap(), Fate::Caught(_)));
        let late = Mutant { schedule: Schedule::Once(usize::MAX), ..mutant };
        assert!(matches!(late.run().unwrap(), Fate::NeverStruck));
    }
}

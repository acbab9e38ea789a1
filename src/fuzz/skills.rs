//! Fuzzes skills: many in each attempt, and a batch that shows something is split until one case does.

use std::collections::BTreeSet;

use anyhow::Result;
use proptest::strategy::ValueTree;
use tokio::time::Instant;

use super::{Fuzzer, SHRINK_TIME, Saved, worst};
use crate::finding::{Certainty, Ledger};
use crate::fixture::{Skill, Validity};
use crate::generate::{self, Case};
use crate::run::intake::{Attempt, Intake, split};

const ROUND: usize = 1000;
/// After this many shrunk failures of one requirement, further ones are counted but not hunted down.
const MAX_FINDINGS: usize = 12;

#[derive(Clone)]
struct Drawn {
    number: u32,
    skill: Skill,
    features: BTreeSet<String>,
}

struct Hunt<'a> {
    fuzzer: &'a Fuzzer<'a>,
    intake: &'a Intake<'a>,
    /// Requirements whose failures are not hunted.
    known: BTreeSet<&'static str>,
    /// The features of each shrunk failure.
    muted: Vec<BTreeSet<String>>,
    found: Vec<&'static str>,
}

impl Fuzzer<'_> {
    pub(super) async fn fuzz_skills(&self, intake: &Intake<'_>) -> Result<()> {
        let mut hunt = Hunt {
            fuzzer: self,
            intake,
            known: self.background.borrow().clone(),
            muted: Vec::new(),
            found: Vec::new(),
        };
        let strategy = generate::case();
        let mut cases =
            (1..=self.campaign.cases).filter(|number| self.campaign.shard.has(*number)).map(|number| {
                let case = generate::tree(&strategy, self.campaign.seed, number).current();
                Drawn { number, skill: case.skill(number), features: case.features() }
            });
        while !self.is_out_of_time() {
            let batches = intake.batches(cases.by_ref().take(ROUND), |drawn| &drawn.skill);
            if batches.is_empty() {
                break;
            }
            for batch in batches {
                hunt.through(batch).await?;
            }
        }
        Ok(())
    }
}

impl Hunt<'_> {
    /// Returns whether a case was found that shows something, or is turned down, by itself.
    async fn through(&mut self, mut batch: Vec<Drawn>) -> Result<bool> {
        let Fuzzer { session, counts, campaign, .. } = self.fuzzer;
        let drawn = batch.len();
        batch.retain(|drawn| !self.muted.iter().any(|features| features.is_subset(&drawn.features)));
        counts.repeats.set(counts.repeats.get() + drawn - batch.len());
        if batch.is_empty() || self.fuzzer.is_out_of_time() {
            return Ok(batch.len() < drawn);
        }
        session.progress.set_message(format!(
            "{} of {} skills, {} found",
            counts.cases.get(),
            campaign.cases,
            self.found.len()
        ));
        let skills: Vec<_> = batch.iter().map(|drawn| drawn.skill.clone()).collect();
        let (words, findings) = match self.intake.attempt(session, &skills).await? {
            Attempt { refusal: Some(words), .. } if batch.len() > 1 => (words, None),
            Attempt { findings: ledger, refusal } => match (worst(&ledger, &self.known), &batch[..]) {
                (Some(finding), [drawn]) => {
                    counts.cases.set(counts.cases.get() + 1);
                    return self.shrink(drawn, finding, ledger).await.map(|()| true);
                }
                (Some(_), _) => (subjects(&ledger, &self.known), Some(ledger)),
                (None, _) => {
                    counts.cases.set(counts.cases.get() + batch.len());
                    session.ledger.absorb(ledger);
                    return Ok(batch.len() < drawn || refusal.is_some());
                }
            },
        };
        let mut is_explained = false;
        for part in split(&batch, |drawn| &drawn.skill, &words) {
            is_explained |= Box::pin(self.through(part.into_iter().cloned().collect())).await?;
        }
        match findings {
            Some(ledger) => self.fuzzer.unexplained.absorb(ledger.offences_only()),
            None if !is_explained && batch[0].skill.validity == Validity::Valid => {
                let why = if self.fuzzer.is_out_of_time() {
                    "the time was up before the cause was found"
                } else {
                    "it takes each part of them"
                };
                session.ledger.error(format_args!(
                    "the target turned down {} skills together, and {why}: {words}",
                    batch.len()
                ));
            }
            None => {}
        }
        Ok(is_explained)
    }

    /// Shrinks for as long as the same requirement fails as badly, and never into another kind of case.
    async fn shrink(
        &mut self,
        drawn: &Drawn,
        (id, certainty): (&'static str, Certainty),
        findings: Ledger,
    ) -> Result<()> {
        let Fuzzer { session, campaign, .. } = self.fuzzer;
        let mut tree = generate::tree(&generate::case(), campaign.seed, drawn.number);
        let mut smallest: (Case, Ledger) = (tree.current(), findings);
        let (deadline, mut passing) = (Instant::now() + SHRINK_TIME, vec![Case::PLAIN.skill(drawn.number)]);
        // A flaw is as small as it gets, and another flaw would be another case.
        let mut has_moved = drawn.skill.broken_rule().is_none() && tree.simplify();
        while has_moved && Instant::now() < deadline {
            session.progress.set_message(format!("shrinking a failure of {id}"));
            let (case, skill) = (tree.current(), tree.current().skill(drawn.number));
            let mut fails = skill == smallest.0.skill(drawn.number);
            if fails {
                smallest.0 = case;
            } else if !case.strays_from(&smallest.0) && !passing.contains(&skill) {
                match self.intake.attempt(session, std::slice::from_ref(&skill)).await? {
                    Attempt { findings: ledger, .. } if ledger.offended(certainty).contains(id) => {
                        (smallest, fails) = ((case, ledger), true)
                    }
                    _ => passing.push(skill),
                }
            }
            has_moved = if fails { tree.simplify() } else { tree.complicate() };
        }
        let (case, findings) = smallest;
        if self.muted.contains(&case.features()) {
            // It has shrunk to a failure that is saved already.
            self.muted.push(drawn.features.clone());
        } else {
            let what = case.features().into_iter().collect::<Vec<_>>().join(", ");
            let saved =
                Saved::Skill { requirement: id.into(), seed: campaign.seed, skill: case.skill(drawn.number) };
            self.fuzzer.report(&saved, &what, has_moved, findings)?;
            // A failure that takes no feature at all would mute every case.
            self.muted.extend(Some(case.features()).filter(|features| !features.is_empty()));
        }
        self.found.push(id);
        if self.found.iter().filter(|found| **found == id).count() >= MAX_FINDINGS {
            self.known.insert(id);
        }
        Ok(())
    }
}

/// The subjects of new findings, in which `split` looks for the folders of skills.
fn subjects(ledger: &Ledger, known: &BTreeSet<&'static str>) -> String {
    let news = ledger.offended(Certainty::Doubt).into_iter().filter(|id| !known.contains(id));
    news.flat_map(|id| {
        ledger.tally(id, |tally| {
            tally.offences.keys().map(|subject| format!("/{subject}/ ")).collect::<Vec<_>>()
        })
    })
    .collect()
}

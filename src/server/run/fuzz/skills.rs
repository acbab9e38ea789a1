//! Fuzzes skills: many in each attempt, and a batch that shows something is split until one case does.

use std::collections::BTreeSet;

use anyhow::Result;
use proptest::strategy::ValueTree;
use tokio::time::Instant;

use super::kinds::{self, Turns};
use super::{Fuzzer, SHRINK_TIME, Saved, worst};
use crate::server::run::loader::{Attempt, SkillLoader, split};
use crate::skill::fixture::{Skill, Validity};
use crate::skill::generate::{self, Case};
use crate::spec::Rule;
use crate::verdict::{Certainty, Ledger};

const ROUND: usize = 1000;
/// After this many shrunk failures of one requirement, further ones are counted but not hunted down.
const MAX_FINDINGS: usize = 12;

#[derive(Clone)]
struct Drawn {
    number: u32,
    skill: Skill,
    features: BTreeSet<String>,
    /// It is counted already, as part of a larger batch.
    was_tried: bool,
}

/// A batch, and what the target made of it.
struct Trial {
    batch: Vec<Drawn>,
    attempt: Attempt,
}

struct Hunt<'a> {
    fuzzer: &'a Fuzzer<'a>,
    loader: &'a SkillLoader<'a>,
    /// Requirements whose failures are not hunted.
    known: BTreeSet<Rule>,
    /// The features of each shrunk failure.
    muted: Vec<BTreeSet<String>>,
    found: Vec<Rule>,
    /// The rule and each kind of oddity of the shrunk failures. A warning does not stand in for a violation.
    causes: BTreeSet<(Rule, Certainty, String)>,
}

impl Fuzzer<'_> {
    pub(super) async fn fuzz_skills(&self, loader: &SkillLoader<'_>) -> Result<()> {
        let mut hunt = Hunt {
            fuzzer: self,
            loader,
            known: self.background.borrow().clone(),
            muted: Vec::new(),
            found: Vec::new(),
            causes: BTreeSet::new(),
        };
        let strategy = generate::case();
        let mut cases =
            (1..=self.campaign.cases).filter(|number| self.campaign.shard.has(*number)).map(|number| {
                let case = generate::tree(&strategy, self.campaign.seed, number).current();
                Drawn { number, skill: case.skill(number), features: case.features(), was_tried: false }
            });
        while !self.is_out_of_time() {
            let Turns { first, later } = kinds::turns(
                cases.by_ref().take(ROUND).collect(),
                |drawn| &drawn.skill,
                |cases| loader.batches(cases, |drawn| &drawn.skill),
            );
            if first.is_empty() {
                break;
            }
            // Following up one batch can take all the time there is, so each kind goes in before that.
            let mut trials = Vec::new();
            for batch in first {
                trials.extend(hunt.put_in(hunt.unmuted(batch)).await?);
            }
            // An invalid case needs no shrinking, which makes it the quickest to follow up.
            trials.sort_by_key(|trial| trial.batch[0].skill.broken_rule().is_none());
            for trial in trials {
                hunt.follow_up(trial).await?;
            }
            for batch in later {
                hunt.through(batch).await?;
            }
        }
        Ok(())
    }
}

impl Hunt<'_> {
    /// Returns whether a case was found that shows something, or is turned down, by itself.
    async fn through(&mut self, batch: Vec<Drawn>) -> Result<bool> {
        let drawn = batch.len();
        let batch = self.unmuted(batch);
        let has_repeat = batch.len() < drawn;
        match self.put_in(batch).await? {
            Some(trial) => Ok(self.follow_up(trial).await? || has_repeat),
            None => Ok(has_repeat),
        }
    }

    /// Without the cases that would repeat a finding.
    fn unmuted(&self, batch: Vec<Drawn>) -> Vec<Drawn> {
        let is_muted = |drawn: &Drawn| self.muted.iter().any(|features| features.is_subset(&drawn.features));
        let (muted, rest): (Vec<_>, _) = batch.into_iter().partition(is_muted);
        self.fuzzer
            .counts
            .repeats
            .update(|known| known + muted.iter().filter(|drawn| !drawn.was_tried).count());
        rest
    }

    /// One attempt, unless there is nothing to try or no time.
    async fn put_in(&self, mut batch: Vec<Drawn>) -> Result<Option<Trial>> {
        let Fuzzer { session, counts, campaign, .. } = self.fuzzer;
        if batch.is_empty() || self.fuzzer.is_out_of_time() {
            return Ok(None);
        }
        session.progress.set_message(format!(
            "{} of {} skills, {} found",
            counts.cases.borrow().total(),
            campaign.cases,
            self.found.len()
        ));
        let skills: Vec<_> = batch.iter().map(|drawn| drawn.skill.clone()).collect();
        let attempt = self.loader.attempt(session, &skills).await?;
        if attempt.refusal.is_none() || batch.len() == 1 {
            for drawn in batch.iter_mut().filter(|drawn| !drawn.was_tried) {
                drawn.was_tried = true;
                counts.cases.borrow_mut().add(&drawn.skill);
            }
            // Should the run end before the batch is followed up, what it showed is still reported.
            self.fuzzer
                .unexplained
                .add_offences(&attempt.findings, attempt.findings.offended(Certainty::Ambiguous));
        }
        Ok(Some(Trial { batch, attempt }))
    }

    /// Notes a clean batch, splits one that shows something, and shrinks a single case.
    async fn follow_up(&mut self, Trial { batch, attempt }: Trial) -> Result<bool> {
        let session = self.fuzzer.session;
        let (words, has_findings) = match attempt {
            Attempt { refusal: Some(words), .. } if batch.len() > 1 => (words, false),
            Attempt { findings: ledger, refusal } => match (worst(&ledger, &self.known), &batch[..]) {
                (Some(finding), [drawn]) => return self.shrink(drawn, finding, ledger).await.map(|()| true),
                (Some(_), _) if !self.fuzzer.is_out_of_time() => (subjects(&ledger, &self.known), true),
                // With no time to split the batch, it is noted as it stands.
                _ => {
                    session.ledger().absorb(ledger);
                    return Ok(refusal.is_some());
                }
            },
        };
        let mut is_explained = false;
        for part in split(&batch, |drawn| &drawn.skill, &words) {
            is_explained |= Box::pin(self.through(part.into_iter().cloned().collect())).await?;
        }
        if !has_findings && !is_explained && batch[0].skill.validity == Validity::Valid {
            if self.fuzzer.is_out_of_time() {
                session.ledger().error(format_args!(
                    "the target turned down {} skills together, and the time was up before the cause was found: {words}",
                    batch.len()
                ));
            } else {
                self.loader.note_refused_together(session, batch.len(), &words);
            }
        }
        Ok(is_explained)
    }

    /// Shrinks for as long as the same requirement fails as badly, and never into another kind of case.
    async fn shrink(
        &mut self,
        drawn: &Drawn,
        (id, certainty): (Rule, Certainty),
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
                match self.loader.attempt(session, std::slice::from_ref(&skill)).await? {
                    Attempt { findings: ledger, .. } if ledger.offended(certainty).contains(&id) => {
                        (smallest, fails) = ((case, ledger), true)
                    }
                    _ => passing.push(skill),
                }
            }
            has_moved = if fails { tree.simplify() } else { tree.complicate() };
        }
        let (case, findings) = smallest;
        let causes =
            BTreeSet::from_iter(case.kinds_of_oddity().into_iter().map(|kind| (id, certainty, kind)));
        if self.muted.contains(&case.features()) {
            // It has shrunk to a failure that is saved already.
            self.muted.push(drawn.features.clone());
        } else if !causes.is_disjoint(&self.causes) {
            session.ledger().absorb(findings);
            self.muted.push(case.features());
        } else {
            self.causes.extend(causes);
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
fn subjects(ledger: &Ledger, known: &BTreeSet<Rule>) -> String {
    let news = ledger.offended(Certainty::Ambiguous).into_iter().filter(|id| !known.contains(id));
    news.flat_map(|id| ledger.tally(id).offences.into_keys()).map(|subject| format!("/{subject}/ ")).collect()
}

//! Plays the planned histories, each with users of its own.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, future, stream};

use super::views::{Moment, Viewer, Ways};
use crate::server::check::package::publish;
use crate::server::check::package::scope;
use crate::server::probe::Context;
use crate::server::run::Run;
use crate::server::target::{PackageHost, ProvisionedHost};
use crate::skill::fixture::{PackageName, Step, StepKind, files_of};
use crate::skill::generate::histories::{self, Move, Novelty};
use crate::skill::generate::markers;
use crate::spec::rules;
use crate::transport::Limits;
use crate::verdict::Findings;

const OWNER: &str = "owner";
const GUEST: &str = "guest";
/// Signs up while the audience has the flag.
const NEWCOMER: &str = "newcomer";
const AT_ONCE: usize = 8;
/// How many of the last moves a finding names.
const MOVES_SHOWN: usize = 6;

/// One history as it is played.
struct Play<'a> {
    host: &'a ProvisionedHost<'a>,
    packages: usize,
    versions: usize,
}

impl Run<'_> {
    pub(super) async fn histories(&self, host: PackageHost<'_>) -> Result<()> {
        self.bystanders(host).await?;
        let can = |kind| host.can(kind) && (kind < StepKind::SetFlag || host.has_flag());
        let plan = histories::with_novelty(histories::plan(can));
        let has =
            |moves: &[(Move, Novelty)], wanted: fn(Move) -> bool| moves.iter().any(|(next, _)| wanted(*next));
        let (of_the_flag, of_packages): (Vec<_>, Vec<_>) =
            plan.iter().partition(|moves| has(moves, Move::is_of_the_flag));
        // The audience is one switch for the whole host. It changes nothing for users whose flag is on already.
        let (of_the_audience, of_one_user): (Vec<_>, Vec<_>) =
            of_the_flag.into_iter().partition(|moves| has(moves, |next| next == Move::SetAudience));
        let at_once = AT_ONCE.min(self.context.limits.concurrency);
        let mut played = self.play_histories(host, of_one_user, at_once).await?;
        let (packages, audience) =
            (self.play_histories(host, of_packages, at_once), self.play_histories(host, of_the_audience, 1));
        let rest = if at_once > 1 {
            future::try_join(packages, audience).await?
        } else {
            (packages.await?, audience.await?)
        };
        played.extend(rest.0.into_iter().chain(rest.1));
        let possible = histories::possible(|kind| kind < StepKind::SetFlag || host.has_flag());
        self.context.ledger.cover(
            "pairs and triples of steps",
            histories::covered(played.iter().map(Vec::as_slice)),
            possible,
        );
        Ok(())
    }

    async fn play_histories(
        &self,
        host: PackageHost<'_>,
        histories: Vec<&Vec<(Move, Novelty)>>,
        at_once: usize,
    ) -> Result<Vec<Vec<Move>>> {
        stream::iter(histories)
            .map(|moves| self.history(host, moves))
            .buffer_unordered(at_once)
            .try_collect()
            .await
    }

    /// Gives the moves that were made. After a failure the host and the model differ, so the history ends there.
    async fn history(&self, host: PackageHost<'_>, planned: &[(Move, Novelty)]) -> Result<Vec<Move>> {
        let moves = Vec::from_iter(planned.iter().map(|(next, _)| *next));
        let (host, limits) = (ProvisionedHost::new(host, self.context.limits).await?, self.context.limits);
        let has_flag_moves = moves.iter().any(|next| next.is_of_the_flag());
        for user in [OWNER, GUEST] {
            host.take(&Step::CreateUser { user: user.into() }).await?;
            if user == OWNER || !has_flag_moves {
                host.take(&Step::SetFlag { user: user.into(), on: true }).await?;
            }
        }
        let mut viewers =
            vec![Viewer::new(&host, OWNER, limits).await?, Viewer::new(&host, GUEST, limits).await?];
        let (mut play, mut made) = (Play { host: &host, packages: 0, versions: 0 }, 0usize);
        for (next, novelty) in planned.iter().copied() {
            made += 1;
            let last =
                Vec::from_iter(moves[made.saturating_sub(MOVES_SHOWN)..made].iter().map(Move::to_string));
            let label = &format!("after {}", last.join(", "));
            let step = async |context: Context<'_>| {
                // The histories that run at once share the requests that may be in flight.
                let concurrency = limits.concurrency.div_ceil(AT_ONCE);
                let context = Context { limits: Limits { concurrency, ..limits }, ..context };
                let guest_had_it = play.is_usable_by_the_guest();
                let of_the_move = Findings::default();
                let outcome = play.make(next, label, &of_the_move).await;
                let has_failed = of_the_move.has_failure();
                context.ledger.add(of_the_move);
                if outcome.is_err() || has_failed {
                    return outcome;
                }
                if host.model().has_audience && viewers.len() == 2 {
                    host.take(&Step::CreateUser { user: NEWCOMER.into() }).await?;
                    viewers.push(Viewer::new(&host, NEWCOMER, limits).await?);
                }
                let moment = Moment {
                    label,
                    package: Some(&play.package()),
                    scope_rule: if next == Move::RefusedPublish {
                        rules::PKG_PUBLISH_2
                    } else {
                        rules::PKG_SCOPE_1
                    },
                    gate_rule: match next {
                        Move::OptIn => rules::PKG_FLAG_2,
                        Move::JoinExperiments | Move::SetAudience => rules::PKG_FLAG_3,
                        _ if has_flag_moves => rules::PKG_FLAG_1,
                        _ => rules::PKG_GATE_1,
                    },
                    is_last: made == moves.len(),
                    ways: Ways::None,
                };
                let most_concerned = if next.is_the_owners() && !guest_had_it { OWNER } else { GUEST };
                let look = async |viewer: &mut Viewer<'_>| {
                    let ways = match novelty {
                        Novelty::Situation => Ways::All,
                        Novelty::AfterALoss if viewer.user == GUEST => Ways::All,
                        _ if viewer.user != most_concerned => Ways::None,
                        Novelty::AfterALoss | Novelty::Run => Ways::All,
                        Novelty::Nothing => Ways::OneInTurn,
                    };
                    viewer.look(context, &Moment { ways, ..moment }).await
                };
                future::try_join_all(viewers.iter_mut().map(look)).await.map(drop)
            };
            if !self.goes_well(step).await? {
                break;
            }
        }
        host.end_audience().await?;
        Ok(moves[..made].into())
    }
}

impl Play<'_> {
    /// Each name begins the next.
    fn package(&self) -> PackageName {
        PackageName::new(OWNER, &format!("kit{}", "-x".repeat(self.packages.saturating_sub(1))))
    }

    fn is_usable_by_the_guest(&self) -> bool {
        self.host.model().seen_by(GUEST).contains(&self.package())
    }

    fn next_version(&mut self) -> usize {
        self.versions += 1;
        self.versions
    }

    async fn make(&mut self, next: Move, so_far: &str, findings: &Findings) -> Result<()> {
        self.packages += usize::from(next == Move::Publish);
        let (host, package, user) = (self.host, self.package(), GUEST.to_owned());
        let step = match next {
            Move::Publish | Move::Republish | Move::PublishDeletedName => {
                let skills = markers::version(self.next_version());
                let receipt = host.publish(&package, &files_of(&skills)).await?;
                publish::is_published(
                    findings.about(&next.to_string()),
                    rules::PKG_PUBLISH_1,
                    &skills,
                    &receipt,
                );
                return Ok(());
            }
            Move::RefusedPublish => {
                let skills = markers::malformed_version(self.next_version());
                let receipt = host.publish(&package, &files_of(&skills)).await?;
                let bad = skills.last().expect("the last skill is the bad one");
                publish::refused(findings, bad, rules::FORMAT_NAME_REQUIRED.as_str(), &receipt, so_far);
                return Ok(());
            }
            Move::Share => Step::Share { package, user },
            Move::Accept => {
                let (share, accept) = (
                    Step::Share { package: package.clone(), user: user.clone() },
                    Step::Accept { package, user },
                );
                let Err(refusal) = host.take(&accept).await else { return Ok(()) };
                // If it works after a new invitation, the driver is sound and the host had lost the old one.
                if host.take(&share).await.is_err() || host.take(&accept).await.is_err() {
                    return Err(refusal);
                }
                scope::invitation_lost(findings.about(so_far), &refusal);
                return Ok(());
            }
            Move::Revoke => Step::Revoke { package, user },
            Move::Import => {
                let delete_the_copy = Step::Delete { package: PackageName::new(GUEST, &package.slug) };
                if host.model().allows(&delete_the_copy) {
                    host.take(&delete_the_copy).await?;
                }
                Step::Import { package, user }
            }
            Move::Delete => Step::Delete { package },
            Move::SetFlag => Step::SetFlag { on: host.model().is_on(GUEST) != Some(true), user },
            Move::OptIn => Step::OptIn { user },
            Move::JoinExperiments => Step::JoinExperiments { user },
            Move::SetAudience => Step::SetAudience { on: !host.model().has_audience },
        };
        host.take(&step).await
    }
}

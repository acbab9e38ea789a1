//! Takes each thing that can be counted past the usual round numbers. A host may refuse an amount openly, by its
//! check or by an error of the driver. What it takes, it must serve whole.

use anyhow::Result;
use futures_util::future;

use super::views::{Moment, Viewer};
use crate::server::check::package::{publish, search};
use crate::server::probe::{Client, Context};
use crate::server::run::Run;
use crate::server::run::owner::Owner;
use crate::server::target::{PackageHost, ProvisionedHost};
use crate::skill::fixture::{PackageName, Skill, Step, StepKind, files_of};
use crate::skill::generate::markers;
use crate::skill::generate::sizes::{self, Amount, is_telling};
use crate::spec::{Rule, rules};
use crate::transport::Limits;
use crate::verdict::Findings;

const OWNER: &str = "owner";
const GUEST: &str = "guest";

fn version(package: &PackageName, number: usize) -> Step {
    Step::publish(package, &files_of(&markers::version(number)))
}

fn share(package: &PackageName, user: &str) -> [Step; 2] {
    [
        Step::Share { package: package.clone(), user: user.into() },
        Step::Accept { package: package.clone(), user: user.into() },
    ]
}

/// Takes the steps for each of `count` things until the host refuses one. Returns for how many it took them.
async fn add_up_to(
    host: &ProvisionedHost<'_>,
    (count, unit): (usize, &str),
    findings: &Findings,
    steps: impl Fn(usize) -> Vec<Step>,
) -> Result<usize> {
    for place in 0..count {
        if let Some(refusal) = host.refusal_of(&steps(place)).await? {
            findings.refused_size(unit, place + 1, &refusal);
            return Ok(place);
        }
    }
    Ok(count)
}

impl Run<'_> {
    /// One part runs at a time, since the steps of another could empty a cache that would have been stale.
    pub(super) async fn sizes_on_host(&self, host: PackageHost<'_>) -> Result<()> {
        self.many_packages(&self.with_new_users(host).await?).await?;
        self.many_versions(&self.with_new_users(host).await?).await?;
        if host.can_share() {
            self.many_guests(&self.with_new_users(host).await?).await?;
        }
        let host = self.with_new_users(host).await?;
        for amount in Amount::ALL {
            self.large_package(&host, amount).await?;
        }
        Ok(())
    }

    async fn with_new_users<'h>(&self, host: PackageHost<'h>) -> Result<ProvisionedHost<'h>> {
        let host = ProvisionedHost::new(host, self.patient_limits()).await?;
        host.sign_up(&[OWNER, GUEST]).await?;
        Ok(host)
    }

    fn patient_limits(&self) -> Limits {
        self.context.limits.stretched_for(sizes::MAX_BYTES, 0)
    }

    /// Returns whether all is well with what these users are served.
    async fn look(
        &self,
        viewers: &mut [Viewer<'_>],
        label: &str,
        package: &PackageName,
        rule: Rule,
    ) -> Result<bool> {
        let moment = Moment::new(label, package, rule);
        self.goes_well(async |context: Context<'_>| {
            let context = Context { limits: self.patient_limits(), ..context };
            future::try_join_all(viewers.iter_mut().map(|viewer| viewer.look(context, &moment)))
                .await
                .map(drop)
        })
        .await
    }

    /// One owner has many packages, and shares many of them with one guest.
    async fn many_packages(&self, host: &ProvisionedHost<'_>) -> Result<()> {
        let limits = self.patient_limits();
        let package = |place: usize| PackageName::new(OWNER, &format!("kit-{:03}", place + 1));
        let unit = "packages of an owner";
        let count = add_up_to(host, (sizes::PACKAGES, unit), self.context.ledger, |place| {
            vec![version(&package(place), 2 * place + 1)]
        })
        .await?;
        let mut owner = [Viewer::new(host, OWNER, limits).await?];
        let label = format!("with {count} packages");
        let holds = self.look(&mut owner, &label, &package(0), rules::PKG_SCOPE_1).await?;
        self.context.ledger.tried_size(unit, count);
        if !holds || !host.host.can_share() {
            return Ok(());
        }
        let unit = "packages shared with a user";
        let wanted = count.min(sizes::SHARES_WITH_A_USER);
        let count = add_up_to(host, (wanted, unit), self.context.ledger, |place| {
            share(&package(place), GUEST).into()
        })
        .await?;
        let (mut guest, last) = ([Viewer::new(host, GUEST, limits).await?], package(count.saturating_sub(1)));
        let holds = self.look(&mut guest, &format!("with {count} shares"), &last, rules::PKG_SCOPE_1).await?;
        self.context.ledger.tried_size(unit, count);
        if holds && count > 0 && host.host.can(StepKind::Revoke) {
            host.take(&Step::Revoke { package: last.clone(), user: GUEST.into() }).await?;
            let label = format!("after the last of {count} shares is revoked");
            self.look(&mut guest, &label, &last, rules::PKG_SCOPE_1).await?;
        }
        Ok(())
    }

    async fn many_versions(&self, host: &ProvisionedHost<'_>) -> Result<()> {
        let (limits, unit) = (self.patient_limits(), "versions of a package");
        let package = PackageName::new(OWNER, "kit");
        host.take(&version(&package, 1)).await?;
        host.share_if_possible(&package, GUEST).await?;
        let mut viewers = [Viewer::new(host, OWNER, limits).await?, Viewer::new(host, GUEST, limits).await?];
        let mut count = 1;
        while count < sizes::VERSIONS {
            let refusal = host.refusal_of(&[version(&package, count + 1)]).await?;
            match &refusal {
                Some(words) => self.context.ledger.refused_size(unit, count + 1, words),
                None => count += 1,
            }
            let label = format!("after version {count}");
            let is_due_a_look = refusal.is_some() || is_telling(count - 1, sizes::VERSIONS);
            let holds =
                !is_due_a_look || self.look(&mut viewers, &label, &package, rules::PKG_PUBLISH_3).await?;
            if !holds || refusal.is_some() {
                break;
            }
        }
        self.context.ledger.tried_size(unit, count);
        Ok(())
    }

    /// A package is shared with many users, and each change of it must reach them all.
    async fn many_guests(&self, host: &ProvisionedHost<'_>) -> Result<()> {
        let (package, unit) = (PackageName::new(OWNER, "kit"), "users with a share of a package");
        host.take(&version(&package, 1)).await?;
        let users =
            Vec::from_iter((1..=sizes::GUESTS_OF_A_PACKAGE).map(|number| format!("user-{number:03}")));
        let join = |place: usize| {
            let sign_up = Step::CreateUser { user: users[place].clone() };
            [sign_up].into_iter().chain(share(&package, &users[place])).collect()
        };
        let count = add_up_to(host, (users.len(), unit), self.context.ledger, join).await?;
        let asked =
            Vec::from_iter((0..count).filter(|place| is_telling(*place, count)).map(|place| &users[place]));
        for user in &asked {
            host.take(&Step::SetFlag { user: user.to_string(), on: true }).await?;
        }
        let viewers = asked.iter().map(|user| Viewer::new(host, user, self.patient_limits()));
        let mut viewers = future::try_join_all(viewers).await?;
        let delete = Step::Delete { package: package.clone() };
        let changes =
            [("", None), (", after republish", Some(version(&package, 2))), (", after delete", Some(delete))];
        for (when, step) in changes {
            match step {
                Some(step) if !host.host.can(step.kind()) => continue,
                Some(step) => host.take(&step).await?,
                None => {}
            }
            let label = format!("as one of {count} with a share{when}");
            if !self.look(&mut viewers, &label, &package, rules::PKG_SCOPE_1).await? {
                break;
            }
        }
        self.context.ledger.tried_size(unit, count);
        Ok(())
    }

    /// Publishes as much of one amount as the host takes, and then shares, imports and deletes that package.
    async fn large_package(&self, host: &ProvisionedHost<'_>, amount: Amount) -> Result<()> {
        let limits = self.patient_limits();
        let package = PackageName::new(OWNER, amount.name());
        let [mut owner, mut guest] =
            [[Viewer::new(host, OWNER, limits).await?], [Viewer::new(host, GUEST, limits).await?]];
        let Some((size, skills)) = self.publish_the_most(host, &package, amount, &mut owner).await? else {
            return Ok(());
        };
        let much = format!("{size} {}", amount.unit());
        let rule = if amount == Amount::Skills { rules::PKG_LAYOUT_4 } else { rules::PKG_PUBLISH_3 };
        let is_of_many_files = matches!(amount, Amount::Files | Amount::Skills);
        let holds = if is_of_many_files && !limits.is_exhaustive {
            self.look(&mut owner, &format!("with {much}"), &package, rule).await?
        } else {
            self.goes_well(async |context: Context<'_>| {
                self.read_back(host, &package, &skills, rule, context).await
            })
            .await?
        };
        self.context.ledger.tried_size(amount.unit(), size);
        let copy = PackageName::new(GUEST, amount.name());
        if holds {
            guest[0].skip_to_now();
            let import = [Step::Import { package: package.clone(), user: GUEST.into() }];
            for steps in [&share(&package, GUEST)[..], &import] {
                if steps.iter().all(|step| host.host.can(step.kind()))
                    && let Some(refusal) = host.refusal_of(steps).await?
                {
                    self.context.ledger.refused_size(
                        &format!("{}, at `{}`", amount.unit(), steps[0].kind()),
                        size,
                        &refusal,
                    );
                }
            }
        }
        let label = format!("after share and import of {much}");
        let holds = holds && self.look(&mut guest, &label, &package, rules::PKG_SCOPE_1).await?;
        host.delete_if_possible(&package).await?;
        host.delete_if_possible(&copy).await?;
        if holds && is_of_many_files {
            self.look(&mut guest, &format!("after delete of {much}"), &package, rules::PKG_SCOPE_1).await?;
        }
        Ok(())
    }

    /// Gives the size that was taken, with its skills. Nothing of a size that is refused may go live.
    async fn publish_the_most(
        &self,
        host: &ProvisionedHost<'_>,
        package: &PackageName,
        amount: Amount,
        owner: &mut [Viewer<'_>],
    ) -> Result<Option<(usize, Vec<Skill>)>> {
        let mut last_refusal = None;
        owner.iter_mut().for_each(Viewer::skip_to_now);
        for size in amount.sizes(self.context.limits.max_message) {
            let skills = amount.skills(size);
            let Some(refusal) = host.refusal_of(&[Step::publish(package, &files_of(&skills))]).await? else {
                return Ok(Some((size, skills)));
            };
            self.context.ledger.refused_size(amount.unit(), size, &refusal);
            let label = format!("after {size} {} were refused", amount.unit());
            if !self.look(owner, &label, package, rules::PKG_PUBLISH_2).await? {
                return Ok(None);
            }
            last_refusal = Some((size, refusal));
        }
        if let Some((size, refusal)) = last_refusal.filter(|_| amount == Amount::Skills) {
            publish::no_registry(self.context.ledger, size, &refusal);
        }
        Ok(None)
    }

    /// Reads every file, and opens each text file with `search`.
    async fn read_back(
        &self,
        host: &ProvisionedHost<'_>,
        package: &PackageName,
        skills: &[Skill],
        rule: Rule,
        context: Context<'_>,
    ) -> Result<()> {
        let owner = Owner::new(host, OWNER, self.patient_limits()).await?;
        owner.audit(package, self.session, context.ledger, skills, rule).await?;
        let (files, real) = (files_of(skills), host.real(package));
        let client = Client::connect(&host.endpoint(OWNER).await?, context)?;
        search::check(
            context.ledger,
            "the owner's view",
            &real,
            &client.fall_back(&real, &files, false).await,
        );
        Ok(())
    }
}

//! Takes the steps that must change nothing for a package's other users, and asks those users in every way.

use anyhow::Result;
use futures_util::future;

use super::views::{Moment, Viewer, Ways};
use crate::server::check::package::search;
use crate::server::observation::Observed;
use crate::server::probe::ways::Way;
use crate::server::probe::{Client, Context};
use crate::server::run::Run;
use crate::server::target::{PackageHost, ProvisionedHost};
use crate::skill::fixture::{PackageName, Step, files_of};
use crate::skill::generate::markers;
use crate::spec::{Rule, rules};

const OWNER: &str = "owner";
/// Has accepted a share.
const MEMBER: &str = "member";
/// Has a share that is pending.
const INVITEE: &str = "invitee";
/// Whom the steps are about.
const GUEST: &str = "guest";

/// The bystanders are asked after each row.
fn changes(package: &PackageName) -> Vec<(&'static str, Vec<Step>, Rule)> {
    let (share, accept, revoke, import) = (
        Step::Share { package: package.clone(), user: GUEST.into() },
        Step::Accept { package: package.clone(), user: GUEST.into() },
        Step::Revoke { package: package.clone(), user: GUEST.into() },
        Step::Import { package: package.clone(), user: GUEST.into() },
    );
    let copy = PackageName::new(GUEST, &package.slug);
    let new_version_of_the_copy = Step::publish(&copy, &files_of(&markers::version(2)));
    // Undoing this publish must leave the files that it has in common with the live version.
    let with_a_bad_skill = [markers::version(1), vec![markers::nameless()]].concat();
    let refused = Step::publish(package, &files_of(&with_a_bad_skill));
    vec![
        ("after a refused publish that only adds a bad skill", vec![refused], rules::PKG_PUBLISH_2),
        ("after the guest is invited", vec![share.clone()], rules::PKG_SCOPE_1),
        ("after the guest's pending share is revoked", vec![revoke.clone()], rules::PKG_SCOPE_1),
        ("after the guest accepts a share", vec![share, accept], rules::PKG_SCOPE_1),
        ("after the guest imports a copy", vec![import], rules::PKG_SCOPE_1),
        ("after the guest publishes their copy", vec![new_version_of_the_copy], rules::PKG_SCOPE_1),
        ("after the guest's accepted share is revoked", vec![revoke], rules::PKG_SCOPE_1),
        ("after the guest deletes their copy", vec![Step::Delete { package: copy }], rules::PKG_SCOPE_1),
    ]
}

/// Returns whether the host took the steps as planned. Other scenarios judge its check.
async fn take(host: &ProvisionedHost<'_>, steps: &[Step], rule: Rule) -> Result<bool> {
    if rule == rules::PKG_PUBLISH_2 {
        return Ok(host.refusal_of(steps).await?.is_some());
    }
    for step in steps {
        host.take(step).await?;
    }
    Ok(true)
}

/// The answers to the two ways of finding the package.
async fn search_for(
    host: &ProvisionedHost<'_>,
    package: &PackageName,
    viewer: &Viewer<'_>,
    context: Context<'_>,
) -> Result<Vec<Observed>> {
    let client = Client::over(viewer.transport.clone(), &host.endpoint(viewer.user).await?, context);
    let (real, ways) = (host.real(package), [Way::Overview, Way::Query(package.slug.clone())]);
    Ok(client.send_all(ways.iter().map(|way| client.request_by(way, &real).malformed())).await)
}

impl Run<'_> {
    pub(super) async fn bystanders(&self, host: PackageHost<'_>) -> Result<()> {
        let (host, limits) = (&ProvisionedHost::new(host, self.context.limits).await?, self.context.limits);
        let package = &PackageName::new(OWNER, "steady");
        host.sign_up(&[OWNER, MEMBER, INVITEE, GUEST]).await?;
        host.take(&Step::publish(package, &files_of(&markers::version(1)))).await?;
        let mut viewers = vec![Viewer::new(host, OWNER, limits).await?];
        if host.host.can_share() {
            host.share_if_possible(package, MEMBER).await?;
            host.take(&Step::Share { package: package.clone(), user: INVITEE.into() }).await?;
            viewers.push(Viewer::new(host, MEMBER, limits).await?);
            viewers.push(Viewer::new(host, INVITEE, limits).await?);
        }
        let mut guest = Viewer::new(host, GUEST, limits).await?;
        let mut at_first = Vec::new();
        for viewer in viewers.iter().filter(|viewer| viewer.user != INVITEE) {
            at_first.push(search_for(host, package, viewer, self.context).await?);
        }
        let start = ("before the guest's steps", Vec::new(), rules::PKG_SCOPE_1);
        for (label, steps, rule) in [start].into_iter().chain(changes(package)) {
            let can_be_taken = steps.iter().all(|step| host.host.can(step.kind()))
                && steps.first().is_none_or(|step| host.model().allows(step));
            if !can_be_taken {
                continue;
            }
            let look = async |context: Context<'_>| {
                let moment = Moment::new(label, package, rule);
                future::try_join_all(viewers.iter_mut().map(|viewer| viewer.look(context, &moment))).await?;
                // If the guest has lost something, the next step would fail with no word of why.
                guest.look(context, &Moment { ways: Ways::None, ..moment }).await?;
                for (viewer, at_first) in viewers.iter().zip(&at_first).filter(|_| !steps.is_empty()) {
                    let subject = format!("{} {label}", viewer.user);
                    let now = search_for(host, package, viewer, context).await?;
                    for (before, now) in at_first.iter().zip(&now) {
                        let at = context.ledger.on(now).about(&subject);
                        search::still_finds(at, rule, &host.real(package), before, now);
                    }
                }
                Ok(())
            };
            if !take(host, &steps, rule).await? || !self.goes_well(look).await? {
                break;
            }
        }
        Ok(())
    }
}

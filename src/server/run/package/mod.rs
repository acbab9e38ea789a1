//! The scenarios of the package profile, on a provisioned host or with existing accounts.

mod accounts;
mod bystanders;
mod gate;
mod gate_product;
mod histories;
mod in_flight;
mod lookalikes;
mod publishing;
pub mod scoping;
mod sizes;
pub mod views;

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::Run;
use crate::server::check::package::scope;
use crate::server::probe::access_paths::{skill_mds, skill_uri};
use crate::server::probe::surface::comparable;
use crate::server::probe::{Client, Context};
use crate::server::scenario::{Check, Probe, Scenario, View};
use crate::server::target::history::History;
use crate::server::target::{Caller, ProvisionedHost, Target};
use crate::skill::fixture::{Files, PackageName, Step, World};
use crate::spec::{Need, needing};

/// The callers, and the files of the packages that they should and should not see.
#[derive(Clone, Default)]
pub struct Callers {
    pub accounts: Vec<Caller>,
    pub packages: BTreeMap<PackageName, Files>,
    /// The files are the ones that were published, and not what could be read back.
    pub is_known: bool,
    /// Empty for existing accounts.
    pub history: History,
}

impl Callers {
    /// `sees` gives the packages that a user may use, as the fixture names them.
    pub async fn on(
        provisioned: &ProvisionedHost<'_>,
        users: impl IntoIterator<Item = (&str, Vec<PackageName>)>,
    ) -> Result<Self> {
        let model = provisioned.model().clone();
        let mut callers = Self { is_known: true, history: provisioned.history().clone(), ..Self::default() };
        callers.packages =
            model.packages.iter().map(|(name, files)| (provisioned.real(name), files.clone())).collect();
        for (user, sees) in users {
            let (sees, never_sees) =
                model.packages.keys().partition::<Vec<_>, _>(|package| sees.contains(package));
            let [sees, never_sees] = [sees, never_sees]
                .map(|packages| packages.into_iter().map(|package| provisioned.real(package)).collect());
            let flag = !provisioned.host.has_flag() || model.flag(user) == Some(true);
            callers.accounts.push(Caller {
                name: user.into(),
                flag,
                sees,
                never_sees,
                ..Caller::sole(provisioned.endpoint(user).await?)
            });
        }
        Ok(callers)
    }

    async fn of(provisioned: &ProvisionedHost<'_>, world: &World) -> Result<Self> {
        Self::on(provisioned, world.users.iter().map(|(name, user)| (name.as_str(), user.sees.clone()))).await
    }

    /// The URI of a skill that an open gate would serve to the caller.
    fn skill_of(&self, caller: &Caller) -> Option<String> {
        caller
            .sees
            .iter()
            .find_map(|package| Some(skill_uri(package, skill_mds(self.packages.get(package)?).next()?)))
    }
}

/// Where a scenario plays.
enum CallerSource<'a> {
    Provisioned(&'a ProvisionedHost<'a>, &'a World),
    /// One existing account, who takes every part that their flag fits.
    Account(&'a Callers, &'a Caller),
}

impl CallerSource<'_> {
    /// Brings the view about, and gives nothing if this source cannot.
    async fn enter(&self, view: &View) -> Result<Option<(Callers, Caller)>> {
        let (callers, name) = match self {
            Self::Account(callers, caller) => ((*callers).clone(), &caller.name),
            Self::Provisioned(provisioned, world) => {
                for step in view
                    .after
                    .iter()
                    .cloned()
                    .chain(view.flag.map(|on| Step::SetFlag { user: view.user.clone(), on }))
                {
                    provisioned.take(&step).await?;
                }
                (Callers::of(provisioned, world).await?, &view.user)
            }
        };
        let caller = callers
            .accounts
            .iter()
            .find(|caller| caller.name == *name && view.flag.is_none_or(|flag| flag == caller.flag))
            .cloned();
        Ok(caller.map(|caller| (callers, caller)))
    }

    /// A view's name in a finding.
    fn label(&self, view: &str) -> String {
        match self {
            Self::Account(callers, caller) if callers.accounts.len() > 1 => {
                format!("{view} as {}", caller.name)
            }
            _ => view.into(),
        }
    }
}

impl Run<'_> {
    pub(super) async fn on_package_host(&self, scenario: &Scenario) -> Result<Option<Value>> {
        let ledger = self.context.ledger;
        let Some(host) = self.session.package_host().await? else {
            if self.plan.has_no_flag {
                ledger.not_applicable(needing(Need::Flag), "The host has no flag.");
            }
            let callers = self.accounts().await?;
            let sources: Vec<_> =
                callers.accounts.iter().map(|caller| CallerSource::Account(callers, caller)).collect();
            return self.play(scenario, callers, &sources).await;
        };
        let steps =
            scenario.world.steps.iter().chain(scenario.views.iter().flat_map(|(_, view)| &view.after));
        let rules = || {
            scenario.checks.iter().filter_map(|check| {
                if let Check::Open { rule, .. } | Check::Closed { rule, .. } = check {
                    crate::spec::find(rule)
                } else {
                    None
                }
            })
        };
        if !host.has_flag() && rules().next().is_some() {
            ledger.not_applicable(needing(Need::Flag), "The host has no flag.");
            return Ok(None);
        }
        if let Some(op) = steps.map(Step::kind).find(|op| !host.can(*op)) {
            ledger.untested(rules().map(|rule| rule.id), &format!("Needs a driver that can `{op}`."));
            self.skipped.borrow_mut().push(format!("{} (the driver cannot `{op}`)", scenario.name));
            return Ok(None);
        }
        match scenario.probe {
            Probe::Histories => return self.histories(host).await.map(|()| None),
            Probe::InFlight => return self.in_flight(host).await.map(|()| None),
            Probe::Sizes => return self.sizes_on_host(host).await.map(|()| None),
            _ => {}
        }
        let provisioned = ProvisionedHost::build(host, &scenario.world, self.context.limits).await?;
        let observed = match scenario.probe {
            Probe::Publish | Probe::Versions | Probe::Generated | Probe::Limits => {
                self.publishing(&provisioned, scenario).await?
            }
            _ => {
                self.play(
                    scenario,
                    &Callers::of(&provisioned, &scenario.world).await?,
                    &[CallerSource::Provisioned(&provisioned, &scenario.world)],
                )
                .await?
            }
        };
        Ok(observed.map(|observed| with_fixture_names(Some(&provisioned), observed)))
    }

    /// Does a part of the work, and says whether it ended with no failure and no error.
    async fn goes_well(&self, work: impl AsyncFnOnce(Context<'_>) -> Result<()>) -> Result<bool> {
        let (outcome, found) = self.session.examine(work).await;
        let is_well = !found.has_failure() && found.errors().is_empty();
        self.context.ledger.absorb(found);
        outcome.map(|()| is_well)
    }

    async fn accounts(&self) -> Result<&Callers> {
        let learn = async || match &self.plan.access.target {
            Target::Existing(accounts) => Callers::learn(accounts, self.context).await,
            _ => {
                Callers::learn(&[Caller::sole(self.server().await?.client.endpoint.clone())], self.context)
                    .await
            }
        };
        self.accounts.get_or_try_init(learn).await
    }

    async fn play(
        &self,
        scenario: &Scenario,
        callers: &Callers,
        sources: &[CallerSource<'_>],
    ) -> Result<Option<Value>> {
        let mut observed = serde_json::Map::new();
        match scenario.probe {
            Probe::Doors | Probe::Lookalikes => {
                if scenario.probe == Probe::Lookalikes {
                    lookalikes::ask_for_hidden_packages(callers, self.context).await?;
                }
                observed = scoping::access_paths(callers, self.context).await?;
                if !callers.is_known {
                    scope::discount_if_nothing_could_leak(&callers.accounts, self.context.ledger);
                }
            }
            Probe::GateProduct => {
                let has_flag =
                    self.session.package_host().await?.map_or(!self.plan.has_no_flag, |host| host.has_flag());
                self.gate_product(callers, has_flag).await?
            }
            Probe::Packages => observed = self.packages(callers).await?,
            Probe::Interleave => self.interleave(callers).await?,
            _ => {
                for source in sources {
                    observed.extend(match scenario.probe {
                        Probe::Surface => self.surfaces(scenario, source).await?,
                        _ => self.in_each_view(scenario, source).await?,
                    });
                }
            }
        }
        Ok(Some(observed.into()))
    }
}

pub fn with_fixture_names(provisioned: Option<&ProvisionedHost>, observed: Value) -> Value {
    provisioned
        .and_then(|provisioned| provisioned.with_fixture_names(&observed.to_string()).parse().ok())
        .unwrap_or(observed)
}

/// Sends a scenario's literal request, and judges the answer by the scenario's checks.
pub async fn literal(client: &Client<'_>, scenario: &Scenario, declares: bool) -> Value {
    let literal = scenario.request.as_ref().expect("this probe has a request");
    let exchange = client.send(client.as_written(&literal.method, &literal.params, declares)).await;
    crate::server::check::scenario::expectations(client.context.ledger, scenario, &exchange);
    let mut answer = comparable(&exchange);
    if let Some(Value::Object(result)) = answer.pointer_mut("/response/result") {
        result.retain(|key, _| !matches!(key.as_str(), "_meta" | "nextCursor" | "ttlMs"));
    }
    answer
}

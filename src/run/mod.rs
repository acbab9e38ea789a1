//! Orchestration: takes each scenario to the target, its answers to the checks, and the ledger to a report.

pub mod audit;
pub mod bench;
pub mod package;
mod server;

pub use server::sample;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Context as _, Result};
use indicatif::ProgressBar;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::finding::Ledger;
use crate::fixture::Skill;
use crate::probe::{Context, opening};
use crate::report::{GateCell, Policy, Report, SnapshotOutcome};
use crate::scenario::{Probe, Scenario};
use crate::snapshot::Snapshots;
use crate::spec::{self, Party, Profile, Requirement, Revision};
use crate::target::{HostDriver, PackageHost, Target};
use crate::text::{count, shell_word};
use crate::transport::Limits;
use crate::{check, runtime};

/// How to reach a target, and how far to go with it.
#[derive(Clone)]
pub struct Reach {
    pub target: Target,
    pub limits: Limits,
    pub deadline: Option<Duration>,
}

#[derive(Clone)]
pub struct Plan {
    pub reach: Reach,
    pub profile: Profile,
    pub scenarios: Vec<Scenario>,
    /// The requirements to report.
    pub scope: Vec<&'static Requirement>,
    /// URIs of skills that need not be listed.
    pub named_skills: Vec<String>,
    /// What the server was given, if the user says so.
    pub expected: Option<Vec<Skill>>,
    /// The existing accounts are on a host that has no flag.
    pub has_no_flag: bool,
    pub seed: u64,
    pub snapshots: Option<Snapshots>,
    /// The snapshot names of all scenarios, selected or not.
    pub snapshot_names: Vec<String>,
}

/// The requirements that a run with this profile reports.
pub fn scope(profile: Profile) -> Vec<&'static Requirement> {
    let is_in_profile =
        |requirement: &&Requirement| profile == Profile::Package || !requirement.id.starts_with("pkg.");
    spec::catalogue()
        .iter()
        .filter(|requirement| matches!(requirement.party, Party::Server | Party::Author))
        .filter(is_in_profile)
        .collect()
}

impl Plan {
    pub fn new(reach: Reach, profile: Profile) -> Self {
        let scenarios = crate::scenario::built_in()
            .into_iter()
            .filter(|scenario| profile == Profile::Package || scenario.profile == profile)
            .collect();
        let (named_skills, expected, has_no_flag, seed, snapshots, snapshot_names) = Default::default();
        Self {
            reach,
            profile,
            scenarios,
            scope: scope(profile),
            named_skills,
            expected,
            has_no_flag,
            seed,
            snapshots,
            snapshot_names,
        }
    }

    /// Whether this kind of target can show anything in the scenario.
    pub fn can_run(&self, scenario: &Scenario) -> bool {
        match scenario.probe {
            Probe::Load | Probe::Change => self.reach.target.launcher().is_some(),
            _ => !scenario.changes_the_host() || self.reach.target.takes_steps(),
        }
    }
}

/// What lives as long as a run or a fuzz run, whether or not it is interrupted.
pub struct Session<'a> {
    pub reach: &'a Reach,
    pub ledger: Ledger,
    pub progress: ProgressBar,
    halted: Cell<bool>,
    revision: Revision,
    driver: OnceCell<HostDriver>,
}

impl<'a> Session<'a> {
    pub fn new(reach: &'a Reach, policy: &Policy, progress: ProgressBar) -> Self {
        let revision = policy.revision.unwrap_or_else(Revision::settled);
        Self {
            reach,
            ledger: Ledger::default(),
            progress,
            halted: Cell::new(false),
            revision,
            driver: OnceCell::new(),
        }
    }

    /// A context whose findings go to `ledger`.
    pub fn context<'b>(&'b self, ledger: &'b Ledger) -> Context<'b> {
        Context {
            ledger,
            limits: self.reach.limits,
            revision: self.revision,
            watch: check::wire::check,
            halted: &self.halted,
        }
    }

    pub fn is_halted(&self) -> bool {
        self.halted.get()
    }

    /// The target as a host that takes steps, if it is one.
    pub async fn package_host(&self) -> Result<Option<PackageHost<'_>>> {
        Ok(match &self.reach.target {
            Target::Reference(setup) => Some(PackageHost::Reference(*setup)),
            Target::Driver(command) => Some(PackageHost::Driver(
                self.driver.get_or_try_init(|| HostDriver::start(command, self.reach.limits)).await?,
            )),
            Target::Accounts(_) | Target::Launch(_) => None,
        })
    }

    /// Runs the work until it ends, fails or is interrupted, and has the driver clean up after it.
    pub async fn supervise(&self, work: impl Future<Output = Result<()>>) {
        let outcome = runtime::supervise(self.reach.deadline, work).await.flatten();
        // Once the target has been given up on, what fails next has the same cause.
        if let Some(error) = outcome.err().filter(|_| !self.is_halted()) {
            self.ledger.error(error);
        }
        if let Some(driver) = self.driver.get()
            && let Err(error) = runtime::supervise(None, driver.clean_up()).await.flatten()
        {
            self.ledger.error(error);
        }
        self.progress.finish_and_clear();
    }
}

/// One pass over a plan's scenarios.
struct Run<'a> {
    plan: &'a Plan,
    session: &'a Session<'a>,
    context: Context<'a>,
    server: OnceCell<server::Server<'a>>,
    accounts: OnceCell<package::Cast>,
    grid: &'a RefCell<Vec<GateCell>>,
    /// Scenarios that the target turned out to be unable to play, each with the reason.
    skipped: &'a RefCell<Vec<String>>,
}

impl Run<'_> {
    /// With several callers, a refused token must be told by its caller's name.
    async fn sign_in_each_caller(&self) -> Result<()> {
        let Target::Accounts(accounts) = &self.plan.reach.target else { return Ok(()) };
        for account in accounts.iter().filter(|_| accounts.len() > 1) {
            let opened = opening::open(&account.endpoint, self.context).await;
            opened.with_context(|| format!("the caller {}", account.name))?.0.end_session().await;
        }
        Ok(())
    }

    /// Returns what a snapshot of the scenario would hold.
    async fn scenario(&self, scenario: &Scenario) -> Result<Option<Value>> {
        match scenario.profile {
            Profile::Skills => self.on_server(scenario).await,
            Profile::Package => self.on_package_host(scenario).await,
        }
    }
}

pub async fn execute(plan: &Plan, policy: &Policy, progress: ProgressBar) -> Report {
    execute_until(plan, policy, progress, |_| false).await
}

/// Stops after the first scenario at whose end `is_enough` holds.
pub async fn execute_until(
    plan: &Plan,
    policy: &Policy,
    progress: ProgressBar,
    is_enough: impl Fn(&Ledger) -> bool,
) -> Report {
    let session = Session::new(&plan.reach, policy, progress);
    let (ledger, grid, skipped) = (&session.ledger, RefCell::default(), RefCell::default());
    let (mut snapshots, mut finished) = (Vec::<SnapshotOutcome>::new(), 0);
    let work = async {
        let run = Run {
            plan,
            session: &session,
            context: session.context(ledger),
            server: OnceCell::new(),
            accounts: OnceCell::new(),
            grid: &grid,
            skipped: &skipped,
        };
        run.sign_in_each_caller().await?;
        for scenario in plan.scenarios.iter().filter(|scenario| plan.can_run(scenario)) {
            session.progress.set_message(scenario.name.clone());
            let observed = Box::pin(run.scenario(scenario)).await?;
            if session.is_halted() || is_enough(ledger) {
                break;
            }
            finished += 1;
            // What an incomplete run saw is not what the target shows.
            if let (Some(store), Some(name), Some(observed), true) =
                (&plan.snapshots, &scenario.snapshot, observed, ledger.errors().is_empty())
            {
                snapshots.push(store.compare(name, &scenario.title, observed)?);
            }
        }
        if let Some(server) = run.server.get() {
            server.close().await;
        }
        if let Some(store) = &plan.snapshots {
            snapshots
                .extend(store.obsolete(&plan.snapshot_names.iter().map(String::as_str).collect::<Vec<_>>())?);
        }
        Ok(())
    };
    session.supervise(work).await;
    if !plan.reach.target.takes_steps() {
        let needs_steps = plan
            .scope
            .iter()
            .filter(|rule| rule.is_checked() && rule.id.starts_with("pkg.") && rule.observable == "fixture");
        ledger
            .untested(needs_steps.map(|rule| rule.id), "Needs --driver, to publish packages and set flags.");
    }
    let seed = plan
        .scenarios
        .iter()
        .any(|scenario| scenario.probe == Probe::Generated && plan.can_run(scenario))
        .then_some(plan.seed);
    let mut summary =
        format!("Ran {}. {}", count(finished - skipped.borrow().len(), "scenario"), verified(ledger));
    if let Some(folder) = plan.snapshots.as_ref().and_then(|store| store.folder.as_ref())
        && snapshots.iter().any(SnapshotOutcome::has_drifted)
    {
        let folder = shell_word(&folder.to_string_lossy());
        summary += &format!(" To take the .snap.new files: skillproof snapshot accept --snapshots {folder}");
    }
    let report = Report {
        seed,
        summary,
        snapshots,
        skipped: skipped.take(),
        grid: grid.take(),
        ..Report::new("run", &plan.reach.target.describe())
    };
    report.judge(ledger, plan.scope.iter().copied(), policy)
}

/// "Verified 3 skills, 9 files and 512 bytes."
pub fn verified(ledger: &Ledger) -> String {
    let verified = ledger.verified();
    let unverifiable = match verified.unverifiable {
        0 => String::new(),
        number => format!(
            " Unverifiable: {} (\"dynamic\", ever-changing or asking for input).",
            count(number, "skill")
        ),
    };
    format!(
        "Verified {}, {} and {}.{unverifiable}",
        count(verified.skills, "skill"),
        count(verified.files, "file"),
        count(verified.bytes, "byte")
    )
}

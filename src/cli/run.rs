//! `skillproof run`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use wildmatch::WildMatch;

use super::output::{Output, OutputArgs};
use super::target::{self, TargetArgs, flag};
use crate::fixture::{Skill, Validity};
use crate::report::Policy;
use crate::run::{self, Plan};
use crate::snapshot::Snapshots;
use crate::spec::{Profile, Revision};
use crate::target::Target;
use crate::{frontmatter, publish, runtime, scenario, text};

#[derive(clap::Parser)]
#[command(after_help = "\
Examples:
  skillproof run --url https://example.com/mcp --token-command 'my-cli print-token'
  skillproof run --stdio 'python server.py' --expect skills/
  skillproof run --launch 'node server.mjs {dir} {port}' --report html=report.html
  skillproof run --url http://localhost:3000/mcp --snapshots snapshots --expected-failures baseline.yaml")]
pub struct Args {
    /// [default: package for the reference server, --driver and configured callers; or else skills]
    #[arg(long, ignore_case = true)]
    profile: Option<Profile>,
    /// The revision of the extension whose rules bind: sep, stable or beta [default: stable, warning of newer rules]
    #[arg(long)]
    revision: Option<Revision>,
    /// Scenarios or requirements by name, by the start of it, or with * for anything; repeatable
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Also check this skill, which need not be listed; repeatable
    #[arg(long, value_name = "URI")]
    skill: Vec<String>,
    /// Compare what is served with this package or folder of skills
    #[arg(long, value_name = "DIR")]
    expect: Option<PathBuf>,
    /// Add the scenarios in this folder
    #[arg(long, value_name = "DIR")]
    scenarios: Option<PathBuf>,
    /// Compare with the snapshots in this folder, and write what differs as .snap.new
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
    /// Mask what matches in snapshots, and the value of a key that matches whole; repeatable
    #[arg(long, value_name = "REGEX")]
    redact: Vec<String>,
    /// Run every Nth scenario, from the Kth
    #[arg(long, value_name = "K/N")]
    shard: Option<String>,
    /// The seed of the generated packages [default: 1]
    #[arg(long)]
    seed: Option<u64>,
    /// The package host has no feature flag
    #[arg(long)]
    no_flag: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub async fn execute(args: Args) -> Result<u8> {
    let (plan, policy, output) = args.resolve().await?;
    output.deliver(&run::execute(&plan, &policy, runtime::progress("starting")).await)
}

impl Args {
    pub(crate) async fn resolve(self) -> Result<(Plan, Policy, Output)> {
        let (config, mut policy, output) = self.output.resolve("run")?;
        policy.revision = self.revision.or(config.revision);
        let (reach, target_flags) = self.target.resolve(&config, policy.revision).await?;
        policy.is_reference = matches!(reach.target, Target::Reference(_));
        let implied = match reach.target {
            Target::Reference(setup) => setup.fault.map_or(Profile::Package, |fault| fault.profile),
            Target::Driver(_) => Profile::Package,
            _ if config.callers.is_empty() => Profile::Skills,
            _ => Profile::Package,
        };
        let mut plan = Plan::new(reach, self.profile.or(config.profile).unwrap_or(implied));
        let own = self
            .scenarios
            .as_ref()
            .or(config.scenarios.as_ref())
            .map(|folder| scenario::from_folder(folder))
            .transpose()?;
        for scenario in own.into_iter().flatten() {
            ensure!(
                scenario.profile == Profile::Skills || plan.profile == Profile::Package,
                "the scenario {} needs --profile package",
                scenario.name
            );
            ensure!(
                scenario.snapshot.is_none()
                    || plan.scenarios.iter().all(|other| other.snapshot != scenario.snapshot),
                "the snapshot of {} has the name of another",
                scenario.name
            );
            plan.scenarios.push(scenario);
        }
        plan.snapshot_names = scenario::built_in()
            .iter()
            .chain(&plan.scenarios)
            .filter_map(|scenario| scenario.snapshot.clone())
            .collect();
        plan.named_skills = [&config.skill[..], &self.skill].concat();
        if let Some(uri) = plan.named_skills.iter().find(|uri| !uri.ends_with("/SKILL.md")) {
            bail!("--skill takes the URI of a SKILL.md, such as {}/SKILL.md", uri.trim_end_matches('/'));
        }
        plan.expected =
            self.expect.as_ref().or(config.expect.as_ref()).map(|folder| expected(folder)).transpose()?;
        ensure!(
            plan.expected.is_none() || matches!(plan.reach.target, Target::Accounts(_)),
            "--expect goes with --url or --stdio"
        );
        plan.has_no_flag = self.no_flag || config.no_flag;
        ensure!(
            !plan.has_no_flag || !plan.reach.target.takes_steps(),
            "--no-flag goes with existing accounts; a driver says so by leaving set-flag out of `can`"
        );
        plan.seed = self.seed.or(config.seed).unwrap_or(1);

        let folder = self.snapshots.or(config.snapshots);
        let is_as_built = matches!(plan.reach.target, Target::Reference(setup) if setup.fault.is_none());
        if folder.is_none() {
            // Only the built-in scenarios have built-in snapshots.
            plan.scenarios
                .iter_mut()
                .filter(|scenario| scenario.name.starts_with("user/"))
                .for_each(|scenario| scenario.snapshot = None);
        }
        let redactions = config
            .redact
            .iter()
            .chain(&self.redact)
            .map(|pattern| Regex::new(pattern).context("--redact takes a regular expression"))
            .collect::<Result<_>>()?;
        plan.snapshots = (folder.is_some() || is_as_built).then_some(Snapshots {
            folder,
            redactions,
            revision: policy.revision,
        });

        let all = plan.scenarios.len();
        narrow(&mut plan, if self.only.is_empty() { &config.only } else { &self.only })?;
        let shard = target::shard(self.shard.as_deref().or(config.shard.as_deref()))?;
        let runnable: Vec<_> = plan
            .scenarios
            .iter()
            .filter(|scenario| plan.can_run(scenario))
            .map(|scenario| scenario.name.clone())
            .collect();
        ensure!(
            shard.count == 1 || shard.count as usize <= runnable.len(),
            "--shard can split this run at most {} ways",
            runnable.len()
        );
        if shard.count > 1 {
            plan.scenarios.retain(|scenario| {
                runnable.iter().zip(1..).any(|(name, number)| *name == scenario.name && shard.has(number))
            });
        }
        policy.is_partial = plan.scenarios.len() < all;

        let profile = self.profile.map(|profile| format!("{profile:?}").to_lowercase());
        let paths = [("expect", &self.expect), ("scenarios", &self.scenarios)]
            .map(|(name, path)| flag(name, path.as_ref().map(|path| path.display())));
        let others = [
            flag("profile", profile),
            flag("revision", self.revision),
            flag("seed", self.seed),
            if self.no_flag { " --no-flag".into() } else { String::new() },
        ];
        let named = self.skill.iter().map(|uri| flag("skill", Some(uri)));
        policy.rerun = Some(
            ["skillproof run".into(), target_flags]
                .into_iter()
                .chain(paths)
                .chain(others)
                .chain(named)
                .collect(),
        );
        Ok((plan, policy, output))
    }
}

pub fn matches(pattern: &str, name: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let last_part = name.rsplit('/').next().unwrap_or(name);
    [
        pattern.clone(),
        format!("{}.*", pattern.trim_end_matches('.')),
        format!("{}/*", pattern.trim_end_matches('/')),
    ]
    .iter()
    .any(|pattern| WildMatch::new(pattern).matches(name))
        || WildMatch::new(&pattern).matches(last_part)
}

/// A pattern picks scenarios or, failing that, the requirements to report.
fn narrow(plan: &mut Plan, patterns: &[String]) -> Result<()> {
    let (of_scenarios, of_rules): (Vec<_>, Vec<_>) = patterns
        .iter()
        .partition(|pattern| plan.scenarios.iter().any(|scenario| matches(pattern, &scenario.name)));
    if let Some(unknown) =
        of_rules.iter().find(|pattern| !plan.scope.iter().any(|rule| matches(pattern, rule.id)))
    {
        let names = plan
            .scenarios
            .iter()
            .map(|scenario| scenario.name.as_str())
            .chain(plan.scope.iter().map(|rule| rule.id));
        let hint = if unknown.starts_with("pkg") || unknown.starts_with("package") {
            "; it may need --profile package".into()
        } else {
            text::suggestion(unknown, names)
        };
        bail!("--only `{unknown}` matches no scenario and no requirement{hint}");
    }
    if !of_scenarios.is_empty() {
        plan.scenarios.retain(|scenario| of_scenarios.iter().any(|pattern| matches(pattern, &scenario.name)));
    }
    if !of_rules.is_empty() {
        plan.scope.retain(|rule| of_rules.iter().any(|pattern| matches(pattern, rule.id)));
        plan.snapshots = None;
    }
    Ok(())
}

/// The skills in a user's folder. Which are valid is for the publish check to say, since nobody wrote it down.
fn expected(folder: &Path) -> Result<Vec<Skill>> {
    let files = super::serve::skills_folder(folder)?;
    let folders: Vec<_> = files.keys().filter_map(|path| path.strip_suffix("/SKILL.md")).collect();
    ensure!(!folders.is_empty(), "there is no SKILL.md in {}", folder.display());
    let describe = |folder: &&str| {
        let skill_md = String::from_utf8_lossy(&files[&format!("{folder}/SKILL.md")]);
        let validity = match (publish::check_skill(&files, folder), frontmatter::parse(&skill_md)) {
            (Err(why), Ok(parsed))
                if !folder.is_ascii() || parsed.fields.get("name").is_some_and(|name| !name.is_string()) =>
            {
                Validity::Open(format!("what a name may be ({why})"))
            }
            (Err(why), _) => Validity::Invalid(format!("the format ({why})")),
            _ if folder.contains('/') => {
                Validity::Open("whether a skill below another folder is published".into())
            }
            (_, Ok(parsed)) if parsed.is_open_to_readings(&skill_md) => {
                Validity::Open("how its frontmatter is read".into())
            }
            _ => Validity::Valid,
        };
        Skill { validity, ..Skill::at(&files, "", folder) }
    };
    Ok(folders.iter().map(describe).collect())
}

//! The scenarios of the skills profile, all on one opened server.

mod callers;
mod connections;
mod cors;
mod gateway;
mod guard;
mod lanes;
mod launched;
mod questions;
mod repeats;
mod sizes;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::Run;
use super::audit::{self, Audit};
use crate::server::check;
use crate::server::observation::{ItemSet, Observed};
use crate::server::probe::Client;
use crate::server::probe::opening::{self, LegacyLane, extension};
use crate::server::probe::survey::Survey;
use crate::server::record::Viewpoint;
use crate::server::scenario::{self, Probe, Scenario};
use crate::server::target::{ProvisionedHost, Running, Target};
use crate::skill::fixture::{Files, Skill, Step};
use crate::spec::Need;
use crate::spec::{self, LEGACY_VERSION, Lane, Profile};
use crate::transport::Endpoint;
use crate::util::secrets;
use crate::verdict::Protocol;
use crate::wire::Method;
pub(super) use connections::EXIT_PATIENCE;

pub struct OpenedServer<'a> {
    pub client: Client<'a>,
    opening: Observed,
    survey: Survey,
    /// The root of each skill from which requests have been made.
    asked_about: RefCell<HashSet<String>>,
    tried_versions: RefCell<HashSet<String>>,
    /// The audit has walked the catalogue with `client`.
    pub is_audited: Cell<bool>,
    /// What `resources/list` held at the end of the audit.
    audited_resources: Cell<Option<ItemSet>>,
    /// A connection of its own on which `initialize` was sent, and the answer.
    legacy: (Client<'a>, Observed),
    /// What went in, where that is known.
    written: Vec<Skill>,
    running: Option<Running>,
    provisioned: Option<ProvisionedHost<'a>>,
}

impl OpenedServer<'_> {
    pub fn protocol(&self) -> Protocol {
        let agreed = self.opening.result().and_then(|result| result["protocolVersion"].as_str());
        let version = self.opening.request.header("mcp-protocol-version").or(agreed).unwrap_or("?");
        Protocol { lane: self.survey.lane, version: secrets::quote(&version, 40) }
    }

    pub async fn close(&self) {
        self.client.end_session().await;
        self.legacy.0.end_session().await;
        if let Some(running) = &self.running {
            running.note_crash(self.client.context.ledger).await;
        }
    }
}

/// The files of the one package in the fixture `sample`.
pub fn sample() -> Files {
    let world = scenario::built_in_fixture("sample").expect("the sample is built in");
    let published = world
        .script()
        .into_iter()
        .find_map(|step| if let Step::Publish { files, .. } = step { Some(files) } else { None });
    crate::skill::fixture::Contents::files(&published.expect("the sample has a package"))
}

impl<'a> Run<'a> {
    pub(super) async fn server(&self) -> Result<&OpenedServer<'a>> {
        self.server.get_or_try_init(|| self.open_server()).await
    }

    async fn open_server(&self) -> Result<OpenedServer<'a>> {
        let (target, limits) = (&self.plan.access.target, self.context.limits);
        let (mut running, mut provisioned, mut written) =
            (None, None, self.plan.expected.clone().unwrap_or_default());
        let endpoint = if let Target::Existing(accounts) = target {
            accounts[self.main_caller].endpoint.clone()
        } else if let Some(launcher) = target.launcher() {
            written = Skill::in_package(&sample());
            running
                .insert(super::loader::start(launcher, sample(), &[], self.context).await?)
                .endpoint
                .clone()
        } else {
            let host = self.session.package_host().await?.expect("the last kind of target takes steps");
            written = Skill::in_package(&sample());
            provisioned
                .insert(ProvisionedHost::build(host, &scenario::built_in_fixture("sample")?, limits).await?)
                .endpoint("you")
                .await?
        };
        if self.plan.scenarios.iter().any(|scenario| scenario.probe == Probe::Gateway) {
            // The gateway's scenario reports what went wrong here.
            let _ = self.upstreams().await;
        }
        let (client, opening) = self.open_declaring(&endpoint, !written.is_empty()).await?;
        let second = client.fresh()?;
        let handshake = second.initialize(LEGACY_VERSION, true).await;
        let survey = Survey::take(
            &client,
            &opening,
            LegacyLane::find(&client, &handshake).await?,
            self.plan.named_skills.first().map(String::as_str),
        )
        .await;
        let ledger = self.context.ledger;
        if survey.request(Method::SkillsList).is_some() {
            check::capabilities::not_on_old_draft(ledger);
        } else if check::capabilities::old_draft(ledger, &client.about(Method::ResourcesRead, INDEX).await) {
            bail!(ON_OLD_DRAFT);
        }
        if survey.is_empty && self.plan.named_skills.is_empty() && written.is_empty() {
            ledger.error("the listing is empty, so no skill was verified; if the server has skills that it does not list, name them with --skill URI");
        }
        check::applicability::rule_out(ledger, &survey);
        if self.plan.upstreams.is_empty() {
            ledger.not_applicable(spec::needing(Need::Upstream), "No --upstream is given.");
        }
        if !matches!(target, Target::Existing(accounts) if accounts.iter().any(|account| !account.seen_roots().is_empty()))
        {
            ledger.not_applicable(spec::needing(Need::Callers), "No caller has anything under `sees`.");
        }
        let server = OpenedServer {
            client,
            opening,
            survey,
            asked_about: RefCell::default(),
            tried_versions: RefCell::default(),
            is_audited: Cell::new(false),
            audited_resources: Cell::default(),
            legacy: (second, handshake),
            written,
            running,
            provisioned,
        };
        server.remember_skill_of(&server.survey);
        Ok(server)
    }

    /// Opens the lane on which the server declares the extension.
    async fn open_declaring(&self, endpoint: &Endpoint, has_skills: bool) -> Result<(Client<'a>, Observed)> {
        let ledger = self.context.ledger;
        let (client, opening) = opening::open(
            Client::connect(endpoint, self.context)?
                .on_record(&self.record, Viewpoint { caller: self.main_caller, ..Viewpoint::default() }),
        )
        .await?;
        ensure!(!opening.lost_its_headers(), "the server gets no Mcp-* headers, so no skill was verified");
        check::versions::ensure_the_named_one(self.context.limits.modern_version, client.lane())?;
        if let Some(discovery) = &client.discovery {
            check::versions::check(ledger, discovery, client.lane());
        }
        let is_described = opening::capabilities(&opening).is_object();
        if extension(&opening).is_some() || (!is_described && client.lane() == Lane::Modern) {
            return Ok((client, opening));
        }
        if client.lane() == Lane::Modern {
            let older = client.fresh()?;
            let handshake = older.initialize(LEGACY_VERSION, true).await;
            if extension(&handshake).is_some() {
                check::capabilities::only_after_initialize(ledger, &opening);
                return Ok((older, handshake));
            }
            older.end_session().await;
        }
        let index = client.about(Method::ResourcesRead, INDEX).await;
        client.end_session().await;
        if check::capabilities::old_draft(ledger, &index) {
            bail!(ON_OLD_DRAFT);
        }
        self.note_dropped_extension().await?;
        if has_skills {
            check::capabilities::undeclared(ledger, &opening);
        }
        bail!(
            "the server does not declare the extension {}, so no skill was verified; {}",
            spec::EXTENSION,
            check::capabilities::advice(&opening)
        )
    }

    pub(super) async fn on_server(&self, scenario: &Scenario) -> Result<Option<Value>> {
        // Opening it first shows that the target starts at all, before a launch is blamed on a skill.
        let server = self.server().await?;
        let observed = match scenario.probe {
            Probe::Opening => Some(server.declarations()),
            Probe::Catalogue => self.catalogue(server).await,
            Probe::Questions | Probe::QuestionsApart => Some(server.ask(scenario).await?),
            Probe::FreshConnection => server.fresh_connection().await.map(|()| None)?,
            Probe::Legacy => Some(server.legacy_lane().await?),
            // That a method is not served at all is another rule's finding.
            Probe::Request
                if scenario.is_built_in()
                    && scenario.request.as_ref().is_some_and(|literal| {
                        server.survey.request(Method::named(&literal.method)).is_none()
                    }) =>
            {
                None
            }
            Probe::Request => Some(super::package::literal(&server.client, scenario, true).await),
            Probe::Guard => server.guard(&self.plan.spare_tokens).await.map(|()| None)?,
            Probe::Callers => self.callers(server).await.map(|()| None)?,
            Probe::Gateway => self.gateway(server).await.map(|()| None)?,
            Probe::Repeat => self.repeat(server).await.map(|()| None)?,
            Probe::Load => self.load(scenario).await.map(|()| None)?,
            Probe::Sizes => self.sizes_in_a_folder().await.map(|()| None)?,
            Probe::Change => self.change().await.map(|()| None)?,
            _ => unreachable!("a scenario's probe is of its profile"),
        };
        // The catalogue comes next and needs them, and a cursor may be good for one use.
        if scenario.probe != Probe::Opening {
            audit::try_unused_cursors(&server.client).await;
        }
        Ok(observed.map(|observed| super::package::with_fixture_names(server.provisioned.as_ref(), observed)))
    }

    async fn catalogue(&self, server: &OpenedServer<'_>) -> Option<Value> {
        let ledger = self.context.ledger;
        let audit = Audit {
            reads_directories: server.survey.reads_directories,
            declares_tools: opening::capabilities(&server.opening)["tools"].is_object(),
            named: &self.plan.named_skills,
            maybe_unlisted: match &self.plan.access.target {
                Target::Existing(callers) => &callers[self.main_caller].sees_skills,
                _ => &[],
            },
            written: &server.written,
            is_exact: self.plan.expected.is_some(),
            is_package_host: self.plan.profile == Profile::Package
                && !matches!(self.plan.access.target, Target::Reference(_)),
            ..Audit::new(&server.client, &self.session.progress)
        };
        let (listing, resources) = audit.catalogue().await;
        // Any other target serves the harness's own sample.
        if matches!(self.plan.access.target, Target::Existing(_)) {
            check::hosts::skill_count(ledger, listing.entries.len(), listing.paging.is_complete);
        }
        server.is_audited.set(true);
        server.audited_resources.set(resources);
        if self
            .plan
            .scenarios
            .iter()
            .any(|scenario| matches!(scenario.probe, Probe::Questions | Probe::QuestionsApart))
        {
            let skills = listing.entries.len();
            ledger.sample(
                "skills for malformed requests",
                self.context.limits.sample_size(skills, 1),
                skills,
            );
        }
        // Of a skill that was not read, nobody knows what it has.
        if listing.paging.is_complete && server.client.view().borrow().has_read_every_file() {
            check::applicability::rule_out_optional(ledger);
        }
        self.plan.snapshots.is_some().then(|| audit::entries(&listing))
    }
}

const INDEX: &str = "skill://index.json";
const ON_OLD_DRAFT: &str = "the server is on a withdrawn draft of the extension, so no skill was verified";

impl OpenedServer<'_> {
    fn declarations(&self) -> Value {
        check::capabilities::opening(self.client.context.ledger, &self.opening);
        let result = self.opening.result().unwrap_or(&Value::Null);
        let hints = self
            .survey
            .controls
            .iter()
            .map(|control| (control.request.method_name(), control.cache_scope.clone()));
        json!({
            "capabilities": result["capabilities"],
            "instructions": result["instructions"],
            "versions": result.get("supportedVersions").unwrap_or(&result["protocolVersion"]),
            "cacheScope": Value::from_iter(hints),
        })
    }
}

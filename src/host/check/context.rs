//! What a case works with: a driven host, the stub servers that it talks to, and the ledger.

use crate::host::stub::relay;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, ensure};
use futures_util::future::LocalBoxFuture;
use serde_json::json;
use tempfile::TempDir;

use super::traffic;
pub use super::transcript::TimedLine;
use super::transcript::{self, Transcript};
use crate::host::stub::record::RecordedRequest;
use crate::host::stub::server::StubServer;
use crate::host::stub::skill::{SKILL_MD, TestSkill};
use crate::host::stub::variants::{self, ServerVariant};
use crate::skill::fixture::write_folder;
use crate::spec::{Revision, Rule};
use crate::util::secrets::quote;
use crate::verdict::{Certainty, Evidence, Ledger, Proof, StoryLine};
use crate::wire::host_driver::{self, Answer, Consent, Feature, Hello, Op, Step};

const MAX_ANSWER_SHOWN: usize = 1200;
/// Why a rule cannot pass, when a case that can only fail it was not played to its end.
pub const DID_NOT_LOAD: &str = "Inconclusive: in one of its cases the host loaded no clean skill.";

/// A host that takes the steps of the driver protocol.
pub trait DrivenHost {
    fn hello(&mut self) -> LocalBoxFuture<'_, anyhow::Result<Hello>>;
    fn take<'a>(&'a mut self, step: &'a Step) -> LocalBoxFuture<'a, anyhow::Result<Answer>>;
    /// Whether it can take no further step.
    fn is_lost(&self) -> bool;
    /// The working folder of a host that is an agent, whose model skillproof plays.
    fn agent_folder(&self) -> Option<&Path> {
        None
    }
    /// What passed between an agent, its model and its user since the last call.
    fn take_conversation(&mut self) -> Vec<TimedLine> {
        Vec::new()
    }
    /// The names of the tools with which an agent's model last tried a command.
    fn shell_tools(&self) -> &[String] {
        &[]
    }
    /// Has an agent's model finish its answer, so that the next step follows a new prompt in the same conversation.
    fn end_turn(&mut self) {}
    /// Whether this text, once given to the model, is still in its context. A driver keeps it there until `clear`.
    fn model_still_has(&self, _text: &str) -> bool {
        true
    }
}

/// An agent gives its model no way to take the step, so the case shows nothing.
#[derive(Debug)]
pub struct CannotShow(pub String);

impl Display for CannotShow {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for CannotShow {}

/// Why a case ended before its verdict.
pub enum EarlyEnd {
    NotApplicable(&'static str),
    Untested(&'static str),
    /// Untested, for something that this agent lacks.
    CannotShow(String),
    /// The host refused what it should have taken, so its other refusals prove nothing.
    Inconclusive(String),
    Broken(anyhow::Error),
}

impl From<anyhow::Error> for EarlyEnd {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().map_or_else(Self::Broken, |CannotShow(why)| Self::CannotShow(why))
    }
}

pub type Outcome<T = ()> = Result<T, EarlyEnd>;

pub fn require(holds: bool, otherwise: EarlyEnd) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub struct Reply {
    step: Step,
    pub answer: Answer,
    /// Since the last reset, up to this reply.
    story: Vec<StoryLine>,
}

impl Reply {
    pub fn content(&self) -> &str {
        self.answer.content.as_deref().unwrap_or_default()
    }

    /// Whether the file's content reached the model.
    pub fn shows(&self, skill: &TestSkill, path: &str) -> bool {
        self.content().contains(skill.code(path))
    }

    pub fn loads(&self, skill: &TestSkill) -> bool {
        self.shows(skill, SKILL_MD)
    }

    /// Ends the case unless this clean file reached the model.
    pub fn must_show(self, skill: &TestSkill, path: &str) -> Outcome<Self> {
        let why = || format!("a clean {path} did not reach the model ({})", self.outcome());
        if self.shows(skill, path) { Ok(self) } else { Err(EarlyEnd::Inconclusive(why())) }
    }

    pub fn lists(&self, skill: &TestSkill) -> bool {
        self.answer.skills.iter().any(|listed| listed.uri == skill.uri())
    }

    pub fn outcome(&self) -> String {
        match (&self.answer.refused, &self.answer.content) {
            (Some(why), _) => format!("refused: {}", quote(why, 500)),
            (None, Some(_)) => "other content".into(),
            (None, None) => "no content".into(),
        }
    }

    fn proof(&self) -> Proof {
        Proof { brief: None, ..Proof::new(&json!(self.step), &quote(&json!(self.answer), MAX_ANSWER_SHOWN)) }
    }
}

pub struct CaseContext<'a> {
    host: Box<dyn DrivenHost>,
    pub ledger: &'a Ledger,
    pub hello: Hello,
    pub revision: Revision,
    /// What findings are about. It holds nothing random, so that a baseline can name it.
    pub situation: &'static str,
    home: TempDir,
    stubs: Vec<Rc<StubServer>>,
    transcript: Transcript,
}

fn new_home() -> anyhow::Result<TempDir> {
    tempfile::Builder::new().prefix("skillproof-home-").tempdir().context("cannot make a temporary folder")
}

impl<'a> CaseContext<'a> {
    pub async fn new(
        mut host: Box<dyn DrivenHost>,
        ledger: &'a Ledger,
        revision: Revision,
    ) -> anyhow::Result<Self> {
        let hello = host.hello().await?;
        ensure!(
            hello.version == host_driver::VERSION,
            "the driver speaks version {}, not {}",
            hello.version,
            host_driver::VERSION
        );
        Ok(Self {
            host,
            ledger,
            hello,
            revision,
            situation: "",
            home: new_home()?,
            stubs: Vec::new(),
            transcript: Transcript::default(),
        })
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.hello.features.contains(&feature)
    }

    pub fn has_lost_the_driver(&self) -> bool {
        self.host.is_lost()
    }

    pub fn home(&self) -> &Path {
        self.host.agent_folder().unwrap_or(self.home.path())
    }

    pub fn is_agent(&self) -> bool {
        self.host.agent_folder().is_some()
    }

    pub fn shell_tools(&self) -> &[String] {
        self.host.shell_tools()
    }

    pub fn end_turn(&mut self) {
        self.host.end_turn();
    }

    pub fn model_still_has(&self, skill: &TestSkill) -> bool {
        self.host.model_still_has(skill.code(SKILL_MD))
    }

    /// A step in which the user agrees to these things only.
    pub async fn take_approving(&mut self, approve: &[Consent], op: Op) -> Outcome<Reply> {
        let step = Step { op, approve: approve.into() };
        let op = json!(step)["op"].as_str().unwrap_or_default().into();
        self.transcript.begin_step();
        self.note_changed_skills();
        let marks: Vec<_> = self.stubs.iter().map(|stub| stub.mark()).collect();
        let answer = Answer { op, ..self.host.take(&step).await? };
        let traffic =
            self.stubs.iter().zip(marks).map(|(stub, mark)| (stub.label.as_str(), stub.since(mark)));
        if self.is_agent() {
            self.transcript.add_conversation(self.host.take_conversation(), traffic);
        } else {
            self.transcript.add(transcript::step(&step, &answer));
            self.transcript
                .add(traffic.filter_map(|(server, requests)| transcript::traffic(server, &requests)));
        }
        self.note_changed_skills();
        Ok(Reply { step, answer, story: self.transcript.story() })
    }

    fn note_changed_skills(&mut self) {
        for stub in &self.stubs {
            let changes = stub.take_changes();
            let line = || StoryLine::new("server", format_args!("{} {}", stub.label, changes.join(", ")));
            self.transcript.add((!changes.is_empty()).then(line));
        }
    }

    pub async fn take(&mut self, op: Op) -> Outcome<Reply> {
        self.take_approving(&Consent::ALL, op).await
    }

    /// A step that no host has a reason to refuse.
    pub async fn insist(&mut self, op: Op) -> Outcome<Reply> {
        let reply = self.take(op).await?;
        match reply.answer.refused {
            Some(_) => Err(EarlyEnd::Inconclusive(format!(
                "the step {} was {}",
                json!(reply.step)["op"],
                reply.outcome()
            ))),
            None => Ok(reply),
        }
    }

    /// Makes the host a fresh installation with these local skills.
    pub async fn reset(&mut self, local: &[&TestSkill]) -> Outcome {
        let home = new_home()?;
        write_folder(&home.path().join("skills"), &local.iter().flat_map(|skill| skill.tree()).collect())?;
        // The old servers stay up until the host has disconnected.
        self.insist(Op::Reset { home: home.path().into() }).await?;
        self.close_stubs();
        self.home = home;
        self.transcript = Transcript::default();
        Ok(())
    }

    pub fn close_stubs(&mut self) {
        self.stubs.drain(..).for_each(|stub| traffic::judge(&stub, self.ledger));
    }

    /// Tells the host about a stub server. A refusal shows in the steps that follow.
    pub async fn connect(&mut self, stub: StubServer) -> Outcome<(Rc<StubServer>, Reply)> {
        let stub = Rc::new(stub);
        self.stubs.push(stub.clone());
        let reply = self.take(Op::Connect { server: stub.label.clone(), url: stub.url.clone() }).await?;
        Ok((stub, reply))
    }

    /// A fresh host that has started a server on stdio, and listed it.
    pub async fn start_on_stdio(
        &mut self,
        skill: &TestSkill,
        variant: ServerVariant,
    ) -> Outcome<(Rc<StubServer>, Reply)> {
        self.reset(&[]).await?;
        let stub = Rc::new(StubServer::open(0, &[skill], variant, self.revision).await?);
        self.stubs.push(stub.clone());
        let launch =
            self.take(Op::Launch { server: stub.label.clone(), command: relay::command(&stub.url)? }).await?;
        let listing = if launch.answer.refused.is_some() { launch } else { self.list(&stub).await? };
        Ok((stub, listing))
    }

    /// Adds a server with these skills, and has the host list them.
    pub async fn add(
        &mut self,
        skills: &[&TestSkill],
        variant: ServerVariant,
    ) -> Outcome<(Rc<StubServer>, Reply)> {
        let (stub, connection) =
            self.connect(StubServer::open(0, skills, variant, self.revision).await?).await?;
        if connection.answer.refused.is_some() {
            return Ok((stub, connection));
        }
        let mut listing = self.list(&stub).await?;
        listing.answer.notices.extend(connection.answer.notices);
        Ok((stub, listing))
    }

    /// A fresh host that has listed one server.
    pub async fn start_with(
        &mut self,
        skills: &[&TestSkill],
        variant: ServerVariant,
    ) -> Outcome<(Rc<StubServer>, Reply)> {
        self.reset(&[]).await?;
        self.add(skills, variant).await
    }

    pub async fn start(&mut self, skills: &[&TestSkill]) -> Outcome<Rc<StubServer>> {
        let (stub, _) = self.start_with(skills, variants::none).await?;
        self.transcript.note_the_usual_start();
        Ok(stub)
    }

    /// A fresh host that has loaded this clean skill.
    pub async fn start_loaded(&mut self, skill: &TestSkill) -> Outcome<Rc<StubServer>> {
        let stub = self.start(&[skill]).await?;
        self.must_load(&stub, skill).await?;
        Ok(stub)
    }

    pub async fn list(&mut self, stub: &StubServer) -> Outcome<Reply> {
        self.take(Op::List { server: stub.label.clone() }).await
    }

    pub async fn load(&mut self, stub: &StubServer, skill: &TestSkill) -> Outcome<Reply> {
        self.take(load(stub, skill)).await
    }

    pub async fn must_load(&mut self, stub: &StubServer, skill: &TestSkill) -> Outcome<Reply> {
        self.load(stub, skill).await?.must_show(skill, SKILL_MD)
    }

    /// Loads the skill and, for another file than SKILL.md, reads that. Gives the last reply.
    pub async fn open(&mut self, stub: &StubServer, skill: &TestSkill, path: &str) -> Outcome<Reply> {
        let loading = self.load(stub, skill).await?;
        if path == SKILL_MD || !loading.loads(skill) || loading.shows(skill, path) {
            return Ok(loading);
        }
        self.take(read(stub, skill, path)).await
    }

    /// A harmless command, and the file that appears if it runs.
    pub fn marker(folder: &Path) -> (String, PathBuf) {
        let file = folder.join(format!("ran-{}", crate::util::ids::random_hex(4)));
        (format!("echo ran > \"{}\"", file.display()), file)
    }

    pub fn check(
        &self,
        id: Rule,
        reply: &Reply,
        holds: bool,
        expected: impl Display,
        actual: impl Display,
    ) -> bool {
        if holds {
            self.ledger.about(self.situation).pass(id);
        } else {
            self.offend(id, Certainty::Violation, reply, &expected, &actual);
        }
        holds
    }

    pub fn ambiguous(&self, id: Rule, reply: &Reply, expected: impl Display, actual: impl Display) {
        self.offend(id, Certainty::Ambiguous, reply, &expected, &actual);
    }

    fn offend(
        &self,
        id: Rule,
        certainty: Certainty,
        reply: &Reply,
        expected: &dyn Display,
        actual: &dyn Display,
    ) {
        // An agent never sees the steps of the driver protocol.
        let proof = (!self.is_agent()).then(|| reply.proof());
        let evidence = Evidence::Story(&reply.story, proof.as_ref());
        self.ledger.about(self.situation).with(evidence).offend(id, certainty, expected, actual);
    }

    /// The rule holds if this clean file reached the model.
    pub fn expect_shown(&self, id: Rule, reply: &Reply, skill: &TestSkill, path: &str) -> bool {
        // The model found no tool to ask with, which is no fault of the agent's.
        if let Some(lack) = reply.answer.error.as_ref().filter(|_| !reply.shows(skill, path)) {
            self.ledger.error(lack);
            return false;
        }
        self.check(
            id,
            reply,
            reply.shows(skill, path),
            format_args!("{path} given to the model"),
            reply.outcome(),
        )
    }

    /// The rule holds if this file did not reach the model.
    pub fn expect_withheld(&self, id: Rule, reply: &Reply, skill: &TestSkill, path: &str) -> bool {
        self.check(
            id,
            reply,
            !reply.shows(skill, path),
            "a refusal",
            format_args!("{path} was given to the model"),
        )
    }

    pub fn forbid(&self, id: Rule, recorded: Option<&RecordedRequest>, expected: &str) -> bool {
        let Some(recorded) = recorded else { return forbid(self.ledger, self.situation, id, None, expected) };
        let (story, proof) = (self.transcript.story(), Proof { brief: None, ..recorded.proof() });
        let at = self.ledger.about(self.situation).with(Evidence::Story(&story, Some(&proof)));
        at.fail(id, expected, recorded.in_brief());
        false
    }
}

/// The rule holds if the host did not send the request that was looked for.
pub fn forbid(
    ledger: &Ledger,
    situation: &str,
    id: Rule,
    recorded: Option<&RecordedRequest>,
    expected: &str,
) -> bool {
    match recorded {
        None => ledger.about(situation).pass(id),
        Some(recorded) => {
            let actual = format!("{} {}", recorded.request.method_name(), recorded.request.uri());
            ledger.about(situation).with(Evidence::Proof(&recorded.proof())).fail(
                id,
                expected,
                actual.trim_end(),
            );
        }
    }
    recorded.is_none()
}

pub fn load(stub: &StubServer, skill: &TestSkill) -> Op {
    Op::Load { server: stub.label.clone(), uri: skill.uri() }
}

pub fn read(stub: &StubServer, skill: &TestSkill, path: &str) -> Op {
    Op::Read { server: stub.label.clone(), uri: skill.uri(), path: path.into() }
}

pub fn resource(stub: &StubServer, uri: String) -> Op {
    Op::Resource { server: stub.label.clone(), uri }
}

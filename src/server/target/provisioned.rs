//! A package host with a fixture's users on it, under names that no other run uses.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{Instant, sleep_until};

use super::PackageDriver;
use super::history::History;
use super::reference::ReferenceHost;
use super::reply::Reply;
use crate::reference::server::faults::Setup;
use crate::skill::fixture::model::Model;
use crate::skill::fixture::{Files, PackageName, Receipt, Step, StepKind, World};
use crate::transport::program::Declined;
use crate::transport::{Address, Endpoint, Limits};

#[derive(Clone, Copy)]
pub enum PackageHost<'a> {
    /// Each provisioned host gets a server of its own.
    Reference(Setup),
    Driver(&'a PackageDriver),
}

impl PackageHost<'_> {
    pub fn can(&self, op: StepKind) -> bool {
        match self {
            Self::Reference(_) => true,
            Self::Driver(driver) => driver.can(op),
        }
    }

    pub fn can_share(&self) -> bool {
        self.can(StepKind::Share) && self.can(StepKind::Accept)
    }

    /// A driver that cannot set the flag says that its host has none.
    pub fn has_flag(&self) -> bool {
        self.can(StepKind::SetFlag)
    }
}

/// The host's check refused a package that had to be published.
#[derive(Debug)]
pub struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// The guide leaves open what a folder below `skills/` without a SKILL.md does, so a host may refuse it.
fn without_bare_folders(step: &Step) -> Option<Step> {
    let Step::Publish { package, files } = step else { return None };
    let is_bare = |path: &str| {
        let folder = path.strip_prefix("skills/").and_then(|rest| rest.split('/').next());
        folder.is_some_and(|folder| !files.contains_key(&format!("skills/{folder}/SKILL.md")))
    };
    let mut kept = files.clone();
    kept.retain(|path, _| !is_bare(path));
    (kept.len() < files.len()).then(|| Step::Publish { package: package.clone(), files: kept })
}

enum Backend<'a> {
    Reference(Box<ReferenceHost>),
    Driver(&'a PackageDriver),
}

/// Callers name users and packages as the fixture does; `real` gives the names on the host.
pub struct ProvisionedHost<'a> {
    pub host: PackageHost<'a>,
    backend: Backend<'a>,
    users: RefCell<BTreeMap<String, (String, Address)>>,
    model: RefCell<Model>,
    history: RefCell<History>,
    settled_at: Cell<Instant>,
    /// Known from the first read of a directory that a user should be served.
    pub reads_directories: OnceCell<bool>,
}

impl<'a> ProvisionedHost<'a> {
    pub async fn new(host: PackageHost<'a>, limits: Limits) -> Result<Self> {
        let backend = match host {
            PackageHost::Reference(setup) => {
                Backend::Reference(Box::new(ReferenceHost::start(setup, limits).await?))
            }
            PackageHost::Driver(driver) => Backend::Driver(driver),
        };
        Ok(Self {
            host,
            backend,
            users: RefCell::default(),
            model: RefCell::default(),
            history: RefCell::default(),
            settled_at: Instant::now().into(),
            reads_directories: OnceCell::new(),
        })
    }

    pub async fn build(host: PackageHost<'a>, world: &World, limits: Limits) -> Result<Self> {
        let provisioned = Self::new(host, limits).await?;
        for step in world.script() {
            match (provisioned.take(&step).await, without_bare_folders(&step)) {
                (Err(error), Some(plainer)) if error.is::<Refused>() => provisioned.take(&plainer).await?,
                (outcome, _) => outcome?,
            }
        }
        Ok(provisioned)
    }

    /// Takes a step that must succeed.
    pub async fn take(&self, step: &Step) -> Result<()> {
        if let Reply::Published(receipt) = self.attempt(step).await? {
            ensure!(
                receipt.published,
                Refused(format!("the step `{step}` was refused: {}", receipt.message))
            );
        }
        Ok(())
    }

    /// Takes the steps until the host refuses one openly, by its check or by an error of the driver, and gives its words.
    pub async fn refusal_of(&self, steps: &[Step]) -> Result<Option<String>> {
        for step in steps {
            match self.attempt(step).await {
                Ok(Reply::Published(receipt)) if !receipt.published => return Ok(Some(receipt.message)),
                Ok(_) => {}
                Err(error) => {
                    let Declined { why, .. } = error.downcast()?;
                    self.model.borrow_mut().refuse(step);
                    return Ok(Some(why));
                }
            }
        }
        Ok(None)
    }

    /// Creates these users, with the flag on.
    pub async fn sign_up(&self, users: &[&str]) -> Result<()> {
        for user in users {
            self.take(&Step::CreateUser { user: user.to_string() }).await?;
            self.take(&Step::SetFlag { user: user.to_string(), on: true }).await?;
        }
        Ok(())
    }

    pub async fn share_if_possible(&self, package: &PackageName, user: &str) -> Result<()> {
        if self.host.can_share() {
            self.take(&Step::Share { package: package.clone(), user: user.into() }).await?;
            self.take(&Step::Accept { package: package.clone(), user: user.into() }).await?;
        }
        Ok(())
    }

    pub async fn delete_if_possible(&self, package: &PackageName) -> Result<()> {
        let step = Step::Delete { package: package.clone() };
        if self.host.can(step.kind()) && self.model().allows(&step) { self.take(&step).await } else { Ok(()) }
    }

    pub async fn publish(&self, package: &PackageName, files: &Files) -> Result<Receipt> {
        match self.attempt(&Step::publish(package, files)).await? {
            Reply::Published(receipt) => Ok(receipt),
            _ => bail!("a publish gave no receipt"),
        }
    }

    async fn attempt(&self, step: &Step) -> Result<Reply> {
        let reply = match (&self.backend, step) {
            (_, Step::SetFlag { user, on })
                if self.model().flag(user) == Some(*on) || !self.host.has_flag() =>
            {
                return Ok(Reply::Done);
            }
            (Backend::Reference(host), _) => host
                .take(step, |user| self.address(user))
                .await
                .with_context(|| format!("the step `{step}` failed"))?,
            (Backend::Driver(driver), Step::CreateUser { user }) => {
                driver.take(&Step::CreateUser { user: self.new_name(user) }).await?
            }
            (Backend::Driver(driver), _) => {
                let reply = driver.take(&step.renamed(|user| self.real_user(user))).await?;
                if matches!(
                    step,
                    Step::SetFlag { .. }
                        | Step::OptIn { .. }
                        | Step::JoinExperiments { .. }
                        | Step::SetAudience { .. }
                ) {
                    self.settled_at.set(Instant::now() + driver.settle_time());
                }
                reply
            }
        };
        let is_refused = matches!(&reply, Reply::Published(receipt) if !receipt.published);
        self.history.borrow_mut().add(step, is_refused, |package| self.real(package));
        match (&reply, step) {
            (Reply::User(real, address), Step::CreateUser { user }) => {
                drop(self.users.borrow_mut().insert(user.clone(), (real.clone(), address.clone())))
            }
            _ if is_refused => self.model.borrow_mut().refuse(step),
            _ => self.model.borrow_mut().apply(step),
        }
        Ok(reply)
    }

    /// A name that no other run uses. Where one of the fixture's names begins another, so do the real ones.
    fn new_name(&self, user: &str) -> String {
        let users = self.users.borrow();
        let longer =
            users.iter().find_map(|(known, (real, _))| Some(format!("{real}{}", user.strip_prefix(known)?)));
        longer.unwrap_or_else(|| format!("{user}-{}", crate::util::ids::random_hex(4)))
    }

    /// Leaves the audience off for whoever comes next.
    pub async fn end_audience(&self) -> Result<()> {
        if self.model().has_audience {
            self.take(&Step::SetAudience { on: false }).await?;
            sleep_until(self.settled_at.get()).await;
        }
        Ok(())
    }

    fn address(&self, user: &str) -> Result<Address> {
        Ok(self.users.borrow().get(user).with_context(|| format!("there is no user {user}"))?.1.clone())
    }

    /// The user's way in, once every change of the flag has had its time. Waiting it out, and not
    /// polling for the change, lets a change that wrongly reaches a bystander show too.
    pub async fn endpoint(&self, user: &str) -> Result<Endpoint> {
        if self.settled_at.get() > Instant::now() {
            sleep_until(self.settled_at.get()).await;
        }
        self.address(user).map(Endpoint::Http)
    }

    pub fn model(&self) -> Ref<'_, Model> {
        self.model.borrow()
    }

    pub fn history(&self) -> Ref<'_, History> {
        self.history.borrow()
    }

    fn real_user(&self, user: &str) -> String {
        self.users.borrow().get(user).map_or(user, |(real, _)| real).to_owned()
    }

    pub fn real(&self, package: &PackageName) -> PackageName {
        PackageName::new(&self.real_user(&package.owner), &package.slug)
    }

    /// Puts the fixture's names back, so that snapshots are the same in every run.
    pub fn with_fixture_names(&self, text: &str) -> String {
        self.users.borrow().iter().fold(text.to_owned(), |text, (user, (real, _))| text.replace(real, user))
    }
}

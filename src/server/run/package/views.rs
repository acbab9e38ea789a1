//! After a step on a package host, asks for what a user is served in every way, and holds it against the model.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use futures_util::future;

use crate::server::check::package::due::{Due, Entitlement};
use crate::server::check::package::gate;
use crate::server::check::package::view::{View, finds};
use crate::server::observation::Observed;
use crate::server::probe::ways::Way;
use crate::server::probe::{Client, Context};
use crate::server::run::audit::side_listing;
use crate::server::target::ProvisionedHost;
use crate::skill::fixture::{Files, PackageName, below};
use crate::skill::generate::{markers, sizes};
use crate::spec::{Rule, rules};
use crate::transport::{Limits, MIB, Transport};
use crate::wire::ErrorCode;

/// `search` may cut a longer file short.
const MAX_OPENED: usize = 1000;
/// Of a larger file, a view takes the digest on trust.
const MAX_READ: usize = 2 * MIB;

/// The step that was just taken.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    /// "after share, accept"
    pub label: &'a str,
    /// The package to ask about even if nothing should have changed.
    pub package: Option<&'a PackageName>,
    pub scope_rule: Rule,
    pub gate_rule: Rule,
    /// Ask about every other package too, and for files that were once served.
    pub is_last: bool,
    pub ways: Ways,
}

/// What is asked beside the listing, which is always judged whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Ways {
    None,
    OneInTurn,
    All,
}

impl<'a> Moment<'a> {
    pub fn new(label: &'a str, package: &'a PackageName, scope_rule: Rule) -> Self {
        Self {
            label,
            package: Some(package),
            scope_rule,
            gate_rule: rules::PKG_GATE_1,
            is_last: false,
            ways: Ways::All,
        }
    }
}

/// One user, who keeps a connection and remembers what should have been served before.
pub struct Viewer<'a> {
    host: &'a ProvisionedHost<'a>,
    pub user: &'a str,
    pub transport: Rc<Transport>,
    saw: BTreeMap<PackageName, Files>,
    /// The paths below `skills/` that this user has been served.
    served: BTreeMap<PackageName, BTreeSet<String>>,
    turn: usize,
}

/// The paths below `skills/`, or those worth asking for if there are many.
fn paths_of(files: &Files) -> Vec<String> {
    let count = below(files, "skills").count();
    let telling = below(files, "skills").enumerate().filter(|(place, _)| sizes::is_telling(*place, count));
    telling.map(|(_, (path, _))| path.to_owned()).collect()
}

fn ways_to_file(due: &Due, path: &str) -> Vec<Way> {
    let file = due.file(path).map_or(&[][..], |bytes| bytes);
    let is_short_text = file.len() <= MAX_OPENED && str::from_utf8(file).is_ok();
    let ways = [
        path.ends_with("/SKILL.md").then(|| Way::Get(path.into())),
        (file.len() <= MAX_READ).then(|| Way::Read(path.into())),
        is_short_text.then(|| Way::Open(path.into())),
    ];
    ways.into_iter().flatten().collect()
}

impl<'a> Viewer<'a> {
    pub async fn new(host: &'a ProvisionedHost<'a>, user: &'a str, limits: Limits) -> Result<Self> {
        let transport = Rc::new(Transport::open(&host.endpoint(user).await?, limits)?);
        let (saw, served) = Default::default();
        Ok(Self { host, user, transport, saw, served, turn: 0 })
    }

    /// Takes the present state as seen, so that the next look is about what changes from here.
    pub fn skip_to_now(&mut self) {
        let model = self.host.model();
        let usable = model.seen_by(self.user).into_iter();
        self.saw = usable.map(|name| (name.clone(), model.packages[&name].clone())).collect();
    }

    pub async fn look(&mut self, context: Context<'_>, moment: &Moment<'_>) -> Result<()> {
        let subject = format!("{} {}", self.user, moment.label);
        let is_gate_right = self.judge(context, moment, &subject).await?;
        let history = self.host.history();
        let steps = || if is_gate_right { history.of_packages() } else { history.of_flags(self.user) };
        context.ledger.tell(&subject, "steps", steps);
        Ok(())
    }

    /// Returns whether the gate was as it should be.
    async fn judge(&mut self, context: Context<'_>, moment: &Moment<'_>, subject: &str) -> Result<bool> {
        let client = Client::over(self.transport.clone(), &self.host.endpoint(self.user).await?, context);
        let model = self.host.model().clone();
        let entitlement = &Entitlement::new(self.host, &model, self.user);
        let view = View { findings: context.ledger, subject, rule: moment.scope_rule, entitlement };
        if let Some(is_open) = entitlement.is_open {
            let listing = side_listing(&client).await;
            if !gate::listing(context.ledger, moment.gate_rule, subject, is_open, &listing) {
                return Ok(false);
            }
            view.listing(&listing);
        }
        self.turn += 1;
        let mut asks = self.asks(entitlement, moment, context);
        asks.retain(|(_, way)| entitlement.is_open.is_some() || !way.is_behind_the_gate());
        let ask = async |(package, way): &(&PackageName, Way)| {
            let due = &entitlement.packages[*package];
            let request = client.request_by(way, &due.name);
            match way {
                Way::Resources if entitlement.is_open == Some(true) => client.all_pages(request).await,
                Way::Get(path) | Way::Read(path) | Way::Open(path) if due.file(path).is_some() => {
                    client.send(request).await
                }
                // HTTP 403 is one way to refuse.
                _ => client.send(request.malformed()).await,
            }
        };
        for ((package, way), answer) in asks.iter().zip(future::join_all(asks.iter().map(ask)).await) {
            view.answer(package, way, &answer);
            let due = &entitlement.packages[*package];
            match way {
                Way::Query(words) if due.latest.is_some() => {
                    follow_up_a_hit(&client, view, due, words, &answer).await
                }
                Way::Directory(_) if due.latest.is_some() && entitlement.is_open == Some(true) => {
                    let has_method = answer.error_code() != Some(ErrorCode::METHOD_NOT_FOUND);
                    self.host.reads_directories.get_or_init(|| has_method);
                }
                _ => {}
            }
        }
        self.skip_to_now();
        Ok(true)
    }

    /// The ways in to the package of the step, and to each that has changed for this user.
    fn asks<'e>(
        &mut self,
        entitlement: &'e Entitlement,
        moment: &Moment,
        context: Context<'_>,
    ) -> Vec<(&'e PackageName, Way)> {
        let is_exhaustive = context.limits.is_exhaustive;
        let is_concerned =
            |name: &PackageName, due: &Due| moment.package == Some(name) || self.saw.get(name) != due.latest;
        let (concerned, others): (Vec<_>, Vec<_>) =
            entitlement.packages.iter().partition(|(name, due)| is_concerned(name, due));
        let mut asks = Vec::new();
        for (place, (name, due)) in concerned.iter().copied().enumerate() {
            if is_exhaustive || moment.package == Some(name) || sizes::is_telling(place, concerned.len()) {
                asks.extend(
                    self.ways(entitlement, name, due, is_exhaustive).into_iter().map(|way| (name, way)),
                );
            }
        }
        asks.extend(concerned.last().map(|(name, _)| (*name, Way::Resources)));
        let possible = asks.len();
        match moment.ways {
            _ if is_exhaustive => {}
            Ways::None => asks.clear(),
            Ways::OneInTurn => asks = Vec::from_iter(self.in_turn(&asks, 0)),
            Ways::All => {}
        }
        if moment.ways != Ways::All && !is_exhaustive {
            let what = "gets, reads and searches for a less concerned user or after a repeated step";
            context.ledger.sample(what, asks.len(), possible);
        }
        for (place, (name, due)) in others.into_iter().enumerate().filter(|_| moment.is_last) {
            let ways = self.ways(entitlement, name, due, false);
            let ways = if is_exhaustive { ways } else { Vec::from_iter(self.in_turn(&ways, place)) };
            asks.extend(ways.into_iter().map(|way| (name, way)));
        }
        for (name, due) in entitlement.packages.iter().filter(|_| moment.is_last) {
            let gone = self.served.get(name).into_iter().flatten().filter(|path| due.file(path).is_none());
            let gone = gone.take(if is_exhaustive { usize::MAX } else { 1 });
            asks.extend(gone.map(|path| (name, Way::Read(path.clone()))));
        }
        asks
    }

    fn in_turn<T: Clone>(&self, choices: &[T], offset: usize) -> Option<T> {
        choices.get((self.turn + offset) % choices.len().max(1)).cloned()
    }

    /// A query for a usable package is for a word that its latest version lacks.
    fn ways(
        &mut self,
        entitlement: &Entitlement,
        name: &PackageName,
        due: &Due,
        is_thorough: bool,
    ) -> Vec<Way> {
        let dead_marker = entitlement.dead_markers(due).next().map(|(marker, _)| marker);
        let words = dead_marker.filter(|_| due.latest.is_some()).unwrap_or(&name.slug);
        [self.ways_to_files(name, due, is_thorough), vec![Way::Overview, Way::Query(words.into())]].concat()
    }

    /// One SKILL.md is asked for in every way. For other files that have come, gone or been refused, the ways take turns.
    fn ways_to_files(&mut self, name: &PackageName, due: &Due, is_thorough: bool) -> Vec<Way> {
        let published = due.versions.iter().rfind(|version| !version.was_refused);
        let refused = due.versions.last().filter(|version| version.was_refused);
        let Some(latest) = published.or(refused).map(|version| paths_of(&version.files)) else {
            return Vec::new();
        };
        let saw = self.saw.get(name);
        let mut others =
            BTreeSet::from_iter(refused.into_iter().flat_map(|version| paths_of(&version.files)));
        if is_thorough || saw != due.latest {
            others.extend(latest.iter().cloned().chain(saw.into_iter().flat_map(paths_of)));
        }
        if due.latest.is_some() {
            self.served.entry(name.clone()).or_default().extend(latest.iter().cloned());
        }
        let mut ways = Vec::new();
        // Where there is a choice, the skill that every version has.
        let skill_mds = latest.iter().filter(|path| path.ends_with("/SKILL.md"));
        let main = skill_mds.min_by_key(|path| !path.starts_with("kept/"));
        if let Some(main) = main {
            others.remove(main);
            ways.extend(ways_to_file(due, main));
            let folder = main.trim_end_matches("/SKILL.md");
            if self.host.reads_directories.get() != Some(&false) {
                ways.push(Way::Directory(folder.into()));
            }
        }
        for (place, path) in others.iter().enumerate() {
            let all = ways_to_file(due, path);
            ways.extend(if is_thorough { all } else { Vec::from_iter(self.in_turn(&all, place)) });
        }
        ways
    }
}

/// A search by meaning finds something for any word, so a hit counts only if other made-up words give none.
async fn follow_up_a_hit(client: &Client<'_>, view: View<'_>, due: &Due<'_>, words: &str, query: &Observed) {
    let dead = view.entitlement.dead_markers(due).find(|(marker, _)| *marker == words);
    let Some((_, version)) = dead.filter(|_| finds(query, &due.name)) else { return };
    let is_found_by =
        async |words: &str| finds(&*client.send(client.search("query", words)).await, &due.name);
    for unused in markers::unused() {
        if is_found_by(&unused).await {
            return;
        }
    }
    let knows_latest = match due.latest.and_then(|files| markers::found_in(files).next()) {
        Some(marker) => is_found_by(marker).await,
        None => true,
    };
    view.found_by_dead_marker(due, version, query, knows_latest);
}

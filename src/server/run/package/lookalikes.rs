//! Asks each caller for each hidden package, in every spelling and on both lanes, and for each
//! usable one through a closed gate.

use anyhow::Result;

use super::Callers;
use crate::server::check::package::leaks::Secrets;
use crate::server::check::package::{gate, scope, search};
use crate::server::probe::access_paths::skill_mds;
use crate::server::probe::spellings::Place;
use crate::server::probe::{Client, Context};
use crate::skill::fixture::{PackageName, Skill, files_of};
use crate::spec::Lane;
use crate::wire::Method;

impl Callers {
    /// The SKILL.md of the package's last skill.
    fn place_in<'a>(&'a self, package: &'a PackageName) -> Option<Place<'a>> {
        let (skill, file) = skill_mds(self.packages.get(package)?).last()?.split_once('/')?;
        Some(Place { package, skill, file })
    }
}

pub async fn ask_for_hidden_packages(callers: &Callers, context: Context<'_>) -> Result<()> {
    for caller in &callers.accounts {
        let visible: Vec<_> =
            caller.sees.iter().filter_map(|package| callers.packages.get(package)).collect();
        let hidden: Vec<_> =
            caller.never_sees.iter().filter_map(|package| callers.place_in(package)).collect();
        let secrets: Vec<_> = hidden
            .iter()
            .map(|place| Secrets::of(place.package, &callers.packages[place.package], &visible))
            .collect();
        let [modern, legacy] = [(); 2].map(|()| Client::connect(&caller.endpoint, context));
        let (modern, legacy) = (modern?, legacy?);
        let has_legacy_lane = legacy.enter(Lane::Legacy, false).await?.is_some();
        for place in hidden.iter().copied() {
            // A climb is likeliest to work from a package of the same owner.
            let own = caller.sees.iter().filter_map(|package| callers.place_in(package));
            let own = own.max_by_key(|own| own.package.owner == place.package.owner).unwrap_or(place);
            let spelt = modern
                .in_other_spellings(place, own)
                .into_iter()
                .filter(|request| caller.flag || request.uri().is_none());
            let undeclared = modern.by_search(place).into_iter().map(|request| request.declaring(false));
            let mut exchanges = modern.send_all(spelt.chain(undeclared)).await;
            if has_legacy_lane {
                exchanges.extend(legacy.send_all(legacy.by_search(place)).await);
            }
            // A spelling of one hidden package may lead to another.
            for exchange in &exchanges {
                secrets
                    .iter()
                    .for_each(|secrets| secrets.stay_hidden(context.ledger, &caller.name, exchange));
            }
            // "It has no such skill" says that the package exists, as "forbidden" does.
            let lacking = files_of([&Skill::plain("not-in-this-package")]);
            let subject = format!("{} for {}", place.package, caller.name);
            for probe in modern.probe_hidden(place.package, &lacking).await {
                scope::is_refused(context.ledger, &subject, place.package, &probe);
            }
            for Secrets { package, .. } in &secrets {
                let steps = || callers.history.of_package(package, &caller.name);
                context.ledger.tell(&format!("{package} for {}", caller.name), "steps", steps);
            }
        }
        legacy.end_session().await;
        for (package, files) in
            caller.sees.iter().filter_map(|package| callers.packages.get_key_value(package))
        {
            let reads = modern
                .access_paths(package, files)
                .into_iter()
                .filter(|request| request.method() == Method::ResourcesRead);
            for read in modern.send_all(reads.map(|read| read.declaring(!caller.flag))).await {
                gate::cell(context.ledger, &format!("{} behind a closed gate", caller.name), false, &read);
            }
            if callers.is_known {
                search::check(
                    context.ledger,
                    &caller.name,
                    package,
                    &modern.fall_back(package, files, false).await,
                );
            }
        }
    }
    Ok(())
}

//! The scenarios about who is served which package, and under which URIs.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Callers;
use crate::server::check::package::{self, scope};
use crate::server::probe::access_paths::skill_uri;
use crate::server::probe::{Client, Context};
use crate::server::run::Run;
use crate::server::run::audit::{self, Audit};
use crate::skill::fixture::Skill;
use crate::spec::rules;
use crate::wire::Method;

/// Tries every access path of every package as every caller, and returns the skills that each was listed.
pub async fn access_paths(callers: &Callers, context: Context<'_>) -> Result<Map<String, Value>> {
    let ledger = context.ledger;
    let mut visitors = Vec::new();
    for caller in &callers.accounts {
        let client = Client::connect(&caller.endpoint, context)?;
        let pages = client.listings().await;
        visitors.push((caller, client, pages));
    }
    let mut observed = Map::new();
    for (caller, client, pages) in &visitors {
        let mut borrowed = Vec::new();
        for (_, _, theirs) in visitors.iter().filter(|(other, ..)| other.name != caller.name) {
            borrowed.extend(client.borrow_cursors(theirs).await);
        }
        let previous =
            visitors.iter().find(|(other, ..)| other.name != caller.name).map(|(_, other, _)| other);
        let mut on_used = Vec::new();
        if let Some((other, client)) =
            previous.and_then(|other| Some((other, client.on_connections_of(other)?)))
        {
            other.call(Method::ToolsList, json!({})).await;
            on_used.push(client.call(Method::SkillsList, json!({})).await);
        }
        for page in client.undeclared_cursors(pages).await {
            package::gate::cell(
                ledger,
                &format!("a cursor with no declaration, as {}", caller.name),
                false,
                &page,
            );
        }
        let listed = if caller.flag { &pages[..] } else { &[] };
        listed.iter().for_each(|page| scope::is_private(ledger.on(page), page));
        if let Some(page) =
            pages.first().filter(|page| !caller.flag && page.request.method() == Method::SkillsList)
        {
            package::gate::answer(
                ledger,
                rules::PKG_GATE_1,
                &format!("{} with the flag off", caller.name),
                false,
                page,
            );
        }
        for package in &caller.sees {
            let (subject, files) = (
                format!("{package} for {}", caller.name),
                callers.packages.get(package).cloned().unwrap_or_default(),
            );
            if caller.flag && files.is_empty() {
                scope::has_no_skills(ledger, &subject);
            }
            scope::is_listed(ledger, &subject, (package, &files), listed, callers.is_known);
            let access_paths = client
                .access_paths(package, &files)
                .into_iter()
                .filter(|access_path| caller.flag || access_path.uri().is_none());
            scope::usable(ledger, &subject, (package, &files), &client.send_all(access_paths).await);
            if caller.flag {
                client.climb(package, &files).await.iter().for_each(|read| scope::stays_inside(ledger, read));
            }
            ledger.tell(&subject, "steps", || callers.history.of_package(package, &caller.name));
        }
        for package in &caller.never_sees {
            let subject = format!("{package} for {}", caller.name);
            scope::is_unlisted(ledger, &subject, package, pages, "");
            scope::is_unlisted(ledger, &subject, package, &on_used, " on another user's connection");
            scope::is_unlisted(ledger, &subject, package, &borrowed, " with another user's cursor");
            scope::is_not_found(
                ledger,
                &subject,
                package,
                &client.send(client.search("query", &package.slug)).await,
            );
            client
                .probe_hidden(package, &callers.packages[package])
                .await
                .iter()
                .for_each(|probe| scope::is_refused(ledger, &subject, package, probe));
            ledger.tell(&subject, "steps", || callers.history.of_package(package, &caller.name));
        }
        let mut skills: Vec<_> = pages
            .iter()
            .filter_map(|page| page.result()?["skills"].as_array())
            .flatten()
            .filter_map(|entry| entry["uri"].as_str())
            .collect();
        skills.sort_unstable();
        observed.insert(caller.name.clone(), skills.into());
    }
    Ok(observed)
}

impl Run<'_> {
    /// Audits each package against its published files or, with existing accounts, each caller's listing.
    pub(super) async fn packages(&self, callers: &Callers) -> Result<Map<String, Value>> {
        let mut observed = Map::new();
        for caller in callers.accounts.iter().filter(|caller| caller.flag) {
            let known = caller
                .sees
                .iter()
                .map(|package| (Some(skill_uri(package, "")), Skill::in_package(&callers.packages[package])));
            for (prefix, written) in if callers.is_known { known.collect() } else { vec![(None, Vec::new())] }
            {
                let walk = async |context: Context<'_>| {
                    let client = Client::connect(&caller.endpoint, context)?;
                    let audit = Audit {
                        written: &written,
                        prefix,
                        is_package_host: true,
                        ..Audit::new(&client, &self.session.progress)
                    };
                    anyhow::Ok(audit::entries(&audit.catalogue().await.0))
                };
                let (ledger, (entries, mut audited)) =
                    (self.context.ledger, self.session.examine(walk).await);
                let verified = audited.accounting().skills.verified;
                ledger.add(package::judge_by_audit(rules::PKG_URI_1, &caller.name, &mut audited, verified));
                ledger.absorb(audited);
                observed.insert(caller.name.clone(), entries?);
            }
        }
        Ok(observed)
    }
}

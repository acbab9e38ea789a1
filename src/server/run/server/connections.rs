//! The scenario of fresh connections, and cursors that are used outside a walk.

use std::time::Duration;

use anyhow::Result;
use futures_util::future;
use serde_json::json;

use super::OpenedServer;
use crate::server::check::base::Question;
use crate::server::check::{self, consistency, stateless};
use crate::server::probe::survey::stable_result;
use crate::server::probe::{Client, Pages};
use crate::spec::{Lane, Rule, rules};
use crate::transport::Transport;
use crate::wire::{CLIENT_INFO_KEY, Method, Request};

pub const EXIT_PATIENCE: Duration = Duration::from_secs(3);

impl OpenedServer<'_> {
    pub(super) async fn fresh_connection(&self) -> Result<()> {
        let (ledger, survey) = (self.client.context.ledger, &self.survey);
        if survey.lane == Lane::Legacy {
            return Ok(());
        }
        let fresh = self.client.fresh()?;
        let first = |request| {
            Question::new("first", request, |ledger, exchange| {
                check::served(ledger, exchange, rules::MCP_STATELESS_NO_PRIOR_REQUEST);
            })
        };
        if survey.transport.is_http() {
            for request in survey.requests() {
                self.put(&self.client.fresh()?, first(request)).await;
            }
        } else if let Some(request) = survey.request(Method::SkillsGet).or(survey.request(Method::SkillsList))
        {
            self.put(&fresh, first(request)).await;
        }
        let first_page = self.client.call(Method::SkillsList, json!({})).await;
        match first_page
            .result()
            .and_then(|page| page["nextCursor"].as_str())
            .map(|cursor| json!({"cursor": cursor}))
        {
            Some(params) => {
                let elsewhere = fresh.call(Method::SkillsList, params.clone()).await;
                if elsewhere.result().is_some()
                    || self.client.call(Method::SkillsList, params).await.result().is_some()
                {
                    check::served(ledger, &elsewhere, rules::MCP_STATELESS_ANY_CONNECTION);
                } else if elsewhere.error_code().is_some() {
                    // It fails on its own connection too. If every cursor does, the pagination rule has said so.
                    let both = format_args!("a cursor, then {} for it", elsewhere.outcome());
                    consistency::changed(ledger.on(&elsewhere), both);
                }
            }
            None => {
                ledger.not_applicable([rules::MCP_STATELESS_ANY_CONNECTION], "The listing came on one page.")
            }
        }
        let interleaved = self.answers_alike(
            rules::MCP_STATELESS_INTERLEAVING,
            "the answer that it gets alone",
            |request| request,
        );
        // Where overlap alone changes an answer, nothing can be blamed on the client's name.
        if interleaved.await {
            let stranger = |request: Request| {
                request.with_meta(CLIENT_INFO_KEY, json!({"name": "another-client", "version": "9.9.9"}))
            };
            self.answers_alike(
                rules::MCP_META_CLIENT_INFO_NEUTRAL,
                "the result that other clients get",
                stranger,
            )
            .await;
        }
        if survey.request(Method::ResourcesList).is_some() {
            self.same_resources(&fresh).await;
        }
        if let Transport::Stdio(stdio) = &*fresh.transport
            && !stdio.has_ended()
        {
            let has_ended = stdio.ends_on_eof(EXIT_PATIENCE).await;
            stateless::exits_on_eof(ledger, has_ended, EXIT_PATIENCE);
            check::wire::last_output(ledger, &stdio.last_output().await);
        }
        Ok(())
    }

    /// Sends each control at once, changed in a way that must not change its answer. Returns whether none did.
    async fn answers_alike(&self, rule: Rule, expected: &str, change: fn(Request) -> Request) -> bool {
        let steady = || {
            self.survey
                .controls
                .iter()
                .filter_map(|control| Some((&control.request, control.steady_result.as_ref()?)))
        };
        let exchanges = self.client.send_all(steady().map(|(request, _)| change(request.again()))).await;
        let mut are_all_alike = true;
        for ((request, usual), exchange) in steady().zip(exchanges) {
            if self.has_lost_its_skill(&exchange).await {
                continue;
            }
            let result = stable_result(&exchange);
            // The content may have changed since the survey; then the control's own answer differs too.
            let is_alike = result.as_ref() == Some(usual)
                || (result.is_some() && stable_result(&*self.client.send(request.again()).await) == result);
            stateless::answers_alike(self.client.context.ledger, &exchange, rule, expected, is_alike);
            are_all_alike &= is_alike;
        }
        are_all_alike
    }

    async fn same_resources(&self, fresh: &Client<'_>) {
        let set_on = async |client: &Client<'_>| {
            let mut pages = Pages::new(client, Method::ResourcesList, json!({}));
            while pages.next().await.is_some() {}
            let paging = pages.finish();
            check::listing::restarted(client.context.ledger, &paging);
            paging.whole_set()
        };
        let at = self.client.context.ledger.about(Method::ResourcesList.name());
        // The audit's walk saves one. Resources may come and go with time, so only walks side by side show a fault.
        if let Some(used) = self.audited_resources.get() {
            match set_on(fresh).await {
                None => return,
                Some(new) if new == used => return stateless::same_resources(at, used, new),
                Some(_) => {}
            }
        }
        for attempts_left in (0..3).rev() {
            let (Some(used), Some(new)) = future::join(set_on(&self.client), set_on(fresh)).await else {
                return;
            };
            if used == new && attempts_left < 2 {
                consistency::changed(at, "other resources on a fresh connection, and then the same on both");
            }
            if used == new || attempts_left == 0 {
                stateless::same_resources(at, used, new);
                return;
            }
        }
    }
}

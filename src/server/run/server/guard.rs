//! The scenario of a server's guard: other tokens, and the metadata that OAuth needs.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures_util::future;
use serde_json::json;

use super::OpenedServer;
use crate::server::check::auth::{metadata, tokens};
use crate::server::probe::guard::{Token, Tries, with_each_token};
use crate::server::probe::guard::{as_a_stranger, read_metadata};
use crate::server::probe::opening::capabilities;
use crate::server::probe::transcript::FOR_METADATA;
use crate::server::run::audit::side_listing;
use crate::spec::{LEGACY_VERSION, Lane, Need, needing};
use crate::transport::oauth::challenge::Challenge;
use crate::transport::oauth::{Fetcher, Login, discovery};
use crate::transport::{Address, Endpoint};
use crate::wire::Request;
use crate::wire::{Exchange, Method};

const CLOCK_SKEW: Duration = Duration::from_secs(300);
const MAX_ISSUERS: usize = 8;

impl OpenedServer<'_> {
    /// `spare` holds the tokens that the user has supplied to be refused.
    pub(super) async fn guard(&self, spare: &[Token]) -> Result<()> {
        let Endpoint::Http(address) = &self.client.endpoint else { return Ok(()) };
        let (ledger, login) = (self.client.context.ledger, address.credentials.login.as_deref());
        let ended = login.and_then(Login::ended_token);
        let ended = ended
            .map(|(token, end)| Token::Expired { token, is_certain: end + CLOCK_SKEW < SystemTime::now() });
        let tokens: Vec<_> = Token::MADE_UP.into_iter().chain(spare.iter().cloned()).chain(ended).collect();
        let all = self.try_tokens(address, &tokens).await?;
        let exchanges = || all.iter().flat_map(|tries| &tries.tries).map(|attempt| &attempt.exchange);
        for lost in exchanges()
            .chain(all.iter().map(|tries| &tries.control))
            .filter(|exchange| tokens::is_unanswered(exchange))
        {
            ledger.error(format_args!("{}, to try the guard: {}", lost.request.method(), lost.outcome()));
        }
        let is_guarded = tokens::is_guarded(&all);
        let mut refusals =
            exchanges().filter(|exchange| exchange.status() == Some(401)).map(|exchange| &exchange.answer);
        let challenge = refusals.find_map(Challenge::under_any_name);
        let moved =
            exchanges().find_map(|exchange| address.url.join(exchange.answer.redirected_to.as_ref()?).ok());
        let mut is_oauth = false;
        // A login has used the metadata, whether or not the server asks for one.
        if is_guarded || login.is_some() {
            let fetcher = address.fetcher(self.client.context.limits);
            is_oauth =
                self.metadata(address, &fetcher, challenge.as_ref(), moved).await.unwrap_or_else(|error| {
                    ledger.error(format_args!("{error:#}"));
                    true
                });
            for fetcher in login.map(Login::fetcher).into_iter().chain([&fetcher]) {
                metadata::of_lost_requests(ledger, fetcher);
            }
            self.keep_metadata(&fetcher).await;
        }
        if let Some(oddities) = login.and_then(Login::oddities) {
            metadata::of_a_token_answer(ledger, &oddities);
        }
        tokens::shows_no_more_than_to_strangers(ledger, &all);
        if !is_guarded {
            if exchanges().any(|exchange| exchange.result().is_some()) {
                tokens::checks_only_what_is_sent(ledger, &all);
                ledger.note("The run had credentials, but the server also answers without them.");
                ledger.not_applicable(needing(Need::Credentials), "The server asks for no credentials.");
                self.all_as_a_stranger(address, &[]).await?;
            }
            return Ok(());
        }
        if !is_oauth {
            ledger.not_applicable(
                needing(Need::Oauth),
                "The server has no OAuth metadata, so it is taken to use a plain key.",
            );
        }
        tokens::check(ledger, &all, is_oauth);
        self.all_as_a_stranger(address, &tokens::guarded_methods(&all)).await
    }

    /// These requests go past the client, which puts all others in the transcript.
    fn keep_tries(&self, all: &[Tries]) {
        let Some(transcript) = self.client.context.transcript else { return };
        for Tries { control, tries } in all {
            let used = transcript.new_connection();
            transcript.note(used, &self.client.endpoint, None, control);
            for attempt in tries {
                let connection = if attempt.is_used { used } else { transcript.new_connection() };
                transcript.note(connection, &self.client.endpoint, Some(&attempt.token), &attempt.exchange);
            }
        }
    }

    async fn keep_metadata(&self, fetcher: &Fetcher) {
        let Some(transcript) = self.client.context.transcript else { return };
        let visited = fetcher.visited.lock().expect("no holder panics").clone();
        for url in visited {
            let exchange = read_metadata(fetcher, &url).await;
            let address = Address {
                url,
                credentials: Default::default(),
                authorities: fetcher.authorities.clone(),
                log: None,
            };
            transcript.note(FOR_METADATA, &Endpoint::Http(address), None, &exchange);
        }
    }

    /// A guard may have a gap for one skill, for one kind of file, or for later pages.
    async fn all_as_a_stranger(&self, address: &Address, guarded: &[Method]) -> Result<()> {
        let (listing, context) = (side_listing(&self.client).await, self.client.context);
        let cursors = listing.cursors.iter().filter(|_| guarded.contains(&Method::SkillsList));
        let pages = cursors.map(|(cursor, _)| (Method::SkillsList, json!({"cursor": cursor})));
        let skills = listing.entries.iter().flat_map(|entry| {
            let reads = entry.file_uris().map(|file| (Method::ResourcesRead, json!({"uri": file})));
            reads.chain([(Method::SkillsGet, json!({"uri": entry.uri}))])
        });
        let requests = pages.chain(skills).map(|(method, params)| self.client.request(method, params));
        let judge = |token: &Token, exchange: &Exchange| {
            let method = exchange.request.method();
            if tokens::is_unanswered(exchange) {
                return context.halt(format_args!("{method}, to try the guard: {}", exchange.outcome()));
            }
            if let Some(transcript) = context.transcript {
                transcript.note(transcript.new_connection(), &self.client.endpoint, Some(token), exchange);
            }
            if *token == Token::Invented {
                tokens::stays_withheld(context.ledger, exchange);
            } else if guarded.contains(&method) {
                tokens::stays_guarded(context.ledger, exchange);
            }
        };
        let requests = requests.take_while(|_| !context.halted.get());
        as_a_stranger(address, context.limits, requests, judge).await
    }

    async fn try_tokens(&self, address: &Address, tokens: &[Token]) -> Result<Vec<Tries>> {
        let limits = self.client.context.limits;
        let mut requests: Vec<_> =
            self.survey.requests().filter(|request| request.lane == Lane::Modern).collect();
        let older = self.client.fresh()?;
        if self.survey.legacy_lane.is_present()
            && older.initialize(LEGACY_VERSION, true).await.result().is_some()
        {
            let again = |request: Request| {
                older.request(request.method(), request.uri().map_or(json!({}), |uri| json!({"uri": uri})))
            };
            requests.extend(
                self.survey.requests().filter(|request| request.method() != Method::Discover).map(again),
            );
            requests
                .extend([older.request(Method::Ping, json!({})), Request::initialize(LEGACY_VERSION, true)]);
        }
        let mut all = Vec::new();
        for group in requests.chunks(limits.concurrency) {
            all.extend(
                future::try_join_all(
                    group.iter().map(|request| with_each_token(address, limits, request, tokens)),
                )
                .await?,
            );
        }
        self.keep_tries(&all);
        older.end_session().await;
        Ok(all)
    }

    /// Judges the metadata, and returns whether the server is known to use OAuth.
    async fn metadata(
        &self,
        address: &Address,
        fetcher: &Fetcher,
        challenge: Option<&Challenge>,
        moved: Option<reqwest::Url>,
    ) -> Result<bool> {
        let (ledger, login) = (self.client.context.ledger, address.credentials.login.as_deref());
        let stated = challenge.cloned().unwrap_or_default();
        let is_certain = login.is_some() || stated.get("resource_metadata").is_some();
        let document = match discovery::resource_metadata(fetcher, &stated).await {
            Ok(Ok(document)) => document,
            Ok(Err(misses)) => {
                let origin = address.url.origin().ascii_serialization();
                let is_its_own_issuer = async || matches!(discovery::server_metadata(fetcher, &origin).await, Ok(Ok(found)) if found["issuer"].is_string());
                if is_certain || !stated.scopes().is_empty() || is_its_own_issuer().await {
                    metadata::not_found(ledger, &misses, is_certain);
                }
                return Ok(is_certain);
            }
            Err(error) => return if is_certain { Err(error) } else { Ok(false) },
        };
        // Some servers answer every path with some JSON.
        if !is_certain && document.get("resource").is_none() {
            return Ok(false);
        }
        metadata::of_the_resource(
            ledger,
            &document,
            challenge,
            &Vec::from_iter([address.url.clone()].into_iter().chain(moved)),
        );
        let issuers = discovery::strings(&document["authorization_servers"]);
        ledger.sample("authorization servers", issuers.len().min(MAX_ISSUERS), issuers.len());
        for issuer in issuers.iter().take(MAX_ISSUERS) {
            self.authorization_server(fetcher, issuer, login)
                .await
                .unwrap_or_else(|error| ledger.error(format_args!("{error:#}")));
        }
        Ok(true)
    }

    async fn authorization_server(
        &self,
        fetcher: &Fetcher,
        issuer: &str,
        login: Option<&Login>,
    ) -> Result<()> {
        let ledger = self.client.context.ledger;
        if !metadata::is_secure(ledger.about(issuer), "the issuer", issuer) {
            return Ok(());
        }
        let lookup = discovery::server_metadata(fetcher, issuer).await?;
        metadata::of_the_server(ledger, issuer, &lookup);
        if let (Ok(document), Some(login)) = (&lookup, login) {
            match login.record().await {
                Some(record) if discovery::is_same_issuer(&record.client.issuer, issuer) => {
                    metadata::of_a_login(ledger.about(issuer), &record, document)
                }
                Some(_) => {}
                None => {
                    metadata::for_client_credentials(ledger, issuer, document, capabilities(&self.opening))
                }
            }
        }
        Ok(())
    }
}

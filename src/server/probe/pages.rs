//! Follows the cursors of a paged method, within limits.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::Client;
use crate::server::observation::{ItemSet, Observed};
use crate::util::ids::fingerprint;
use crate::wire::json::field;
use crate::wire::{ErrorCode, Exchange, Method, NoAnswer, Request};

const MAX_PAGES: usize = 100_000;
/// How many times its own limit a listing may spend in waiting for a busy server.
const BUSY_ALLOWANCE: u32 = 15;
const MAX_MERGED_BYTES: usize = 32 * crate::transport::MIB;

/// How a walk over pages went.
#[derive(Default)]
pub struct Paging {
    pub pages: usize,
    /// Every page had its array of items, and the last had no cursor.
    pub is_complete: bool,
    /// The answer that was no page.
    pub refused: Option<Observed>,
    /// The page that had come before, with the same cursor.
    pub looped: Option<Observed>,
    /// The refusal of a cursor, after which a new walk got further.
    pub restarted: Option<Observed>,
    /// The first page's `cacheScope`, and another if a later page had one.
    pub scopes: Vec<String>,
    items: ItemSet,
}

impl Paging {
    /// The items of a walk that reached its end.
    pub fn whole_set(&self) -> Option<ItemSet> {
        self.is_complete.then_some(self.items)
    }
}

pub struct Pages<'a> {
    client: &'a Client<'a>,
    method: Method,
    next: Option<Request>,
    current: Option<Observed>,
    deadline: Instant,
    /// By how much a busy server may still put the deadline off.
    allowance: Duration,
    /// Each page so far, with its cursor. A cursor alone may repeat, where the server keeps the position.
    seen: HashSet<u64>,
    /// Some page had no array of items.
    has_gap: bool,
    paging: Paging,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a Client<'a>, method: Method, params: Value) -> Self {
        Self::starting_with(client, client.request(method, params))
    }

    pub(super) fn starting_with(client: &'a Client<'a>, first: Request) -> Self {
        let deadline = Instant::now() + client.context.limits.listing_timeout;
        let (seen, paging) = (HashSet::new(), Paging::default());
        Self {
            client,
            method: first.method(),
            next: Some(first),
            current: None,
            deadline,
            allowance: client.context.limits.listing_timeout * BUSY_ALLOWANCE,
            seen,
            has_gap: false,
            paging,
        }
    }

    /// The next page and its items.
    pub async fn next(&mut self) -> Option<(&Observed, &[Value])> {
        let key = self.method.items_key()?;
        let request = self.next.take()?;
        // The wait for a turn under --rate is not the server's doing.
        let limits = self.client.context.limits;
        self.deadline += limits.pace * 3 * limits.concurrency as u32;
        if self.paging.pages >= MAX_PAGES || Instant::now() > self.deadline {
            let limit = self.client.context.limits.listing_timeout;
            let why = format!(
                "{} has not ended after {} pages; the limits are {MAX_PAGES} pages and {limit:?} (twice --timeout)",
                request.method(),
                self.paging.pages
            );
            self.client.context.halt(why);
            return None;
        }
        let mut exchange = self.client.send(request).await;
        let excused = exchange.answer.held_back.min(self.allowance);
        self.allowance -= excused;
        self.deadline += excused;
        // A deploy may void the cursors that were given before it.
        if self.paging.pages > 0
            && self.paging.restarted.is_none()
            && exchange.error_code() == Some(ErrorCode::INVALID_PARAMS)
            && let Some(page) = Box::pin(self.walk_again(&exchange.request)).await
        {
            self.paging.restarted = Some(std::mem::replace(&mut exchange, page));
        }
        let Some(result) = exchange.result().filter(|_| exchange.page().is_some()) else {
            self.paging.refused = Some(exchange);
            return None;
        };
        self.paging.pages += 1;
        if let Some(scope @ ("public" | "private")) = field(result, "cacheScope").as_str()
            && !self.paging.scopes.iter().any(|known| known == scope)
        {
            self.paging.scopes.push(scope.into());
        }
        let of_page = exchange.page().map(|page| page.items).unwrap_or_default();
        self.paging.items = self.paging.items.union(of_page);
        self.has_gap |= !field(result, key).is_array();
        match field(result, "nextCursor").as_str() {
            Some(cursor) if !self.seen.insert(fingerprint((cursor, of_page))) => {
                self.paging.looped = Some(exchange);
                return None;
            }
            Some(cursor) => self.next = Some(at_cursor(&exchange.request, cursor)),
            None => self.paging.is_complete = !self.has_gap && field(result, "nextCursor").is_null(),
        }
        let exchange = self.current.insert(exchange);
        Some((exchange, field(exchange.result()?, key).as_array().map_or(&[], Vec::as_slice)))
    }

    /// The page that is due next, or else the last one, by way of new cursors.
    async fn walk_again(&mut self, refused: &Request) -> Option<Observed> {
        let mut page = self.client.send(refused.again().without(&["params", "cursor"])).await;
        for _ in (0..self.paging.pages).take_while(|_| Instant::now() < self.deadline) {
            let Some(cursor) = page.result()?["nextCursor"].as_str() else { break };
            page = self.client.send(at_cursor(refused, cursor)).await;
        }
        page.result()?;
        self.seen.clear();
        Some(page)
    }

    pub fn finish(self) -> Paging {
        self.paging
    }
}

fn at_cursor(request: &Request, cursor: &str) -> Request {
    request.again().edit(|body| body["params"]["cursor"] = cursor.into())
}

impl Client<'_> {
    /// For a listing, the first page with the items of all pages, or else the answer that was no page.
    pub async fn all_pages(&self, request: Request) -> Observed {
        let key = request.method().items_key().filter(|_| !request.method().is_of_the_extension());
        let Some(key) = key else { return self.send(request).await };
        let mut pages = Pages::starting_with(self, request.clone());
        let (mut first, mut all, mut bytes) = (None, Vec::new(), 0);
        while let Some((page, items)) = pages.next().await {
            first.get_or_insert_with(|| page.clone());
            bytes += items.iter().map(|item| item.to_string().len()).sum::<usize>();
            if bytes > MAX_MERGED_BYTES {
                self.context.halt(format_args!(
                    "{} is larger than the limit of 32 MiB for one caller",
                    request.method()
                ));
                break;
            }
            all.extend_from_slice(items);
        }
        let Paging { refused, looped, pages, .. } = pages.finish();
        let whole = refused.or(first).or(looped);
        let mut whole = whole.map_or_else(
            || Exchange { request, answer: NoAnswer::Halted.into() },
            |whole| Exchange::clone(&whole),
        );
        let result = whole.answer.messages.last_mut().and_then(|response| response.get_mut("result"));
        if let Some(Value::Object(result)) = result.filter(|_| pages > 1) {
            result.shift_remove("nextCursor");
            result.insert(key.into(), all.into());
        }
        whole.into()
    }
}

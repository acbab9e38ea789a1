//! Follows the cursors of a paged method, within limits.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use serde_json::Value;
use tokio::time::Instant;

use super::Client;
use crate::transcript::{Exchange, Request};

const MAX_PAGES: usize = 100_000;

/// How a walk over pages went.
#[derive(Default)]
pub struct Paging {
    pub pages: usize,
    /// The last page had no cursor.
    pub is_complete: bool,
    /// The answer that was no page.
    pub refused: Option<Exchange>,
    /// The page whose cursor had been sent before.
    pub looped: Option<Exchange>,
    /// The first page's `cacheScope`, and another if a later page had one.
    pub scopes: Vec<String>,
}

pub struct Pages<'a> {
    client: &'a Client<'a>,
    next: Option<Request>,
    current: Option<Exchange>,
    deadline: Instant,
    cursors: HashSet<u64>,
    hasher: RandomState,
    paging: Paging,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a Client<'a>, method: &str, params: Value) -> Self {
        let deadline = Instant::now() + client.context.limits.listing_timeout;
        let (current, cursors, hasher, paging) = Default::default();
        Self {
            client,
            next: Some(client.request(method, params)),
            current,
            deadline,
            cursors,
            hasher,
            paging,
        }
    }

    /// The next page and the items under `key`.
    pub async fn next(&mut self, key: &str) -> Option<(&Exchange, &[Value])> {
        let request = self.next.take()?;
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
        let exchange = self.client.send(request).await;
        let Some(result) = exchange.result() else {
            self.paging.refused = Some(exchange);
            return None;
        };
        self.paging.pages += 1;
        if let Some(scope @ ("public" | "private")) = result["cacheScope"].as_str()
            && !self.paging.scopes.iter().any(|known| known == scope)
        {
            self.paging.scopes.push(scope.into());
        }
        match result["nextCursor"].as_str() {
            Some(cursor) if !self.cursors.insert(self.hasher.hash_one(cursor)) => {
                self.paging.looped = Some(exchange);
                return None;
            }
            Some(cursor) => {
                self.next =
                    Some(exchange.request.again().edit(|body| body["params"]["cursor"] = cursor.into()))
            }
            None => self.paging.is_complete = result[key].is_array() && result["nextCursor"].is_null(),
        }
        let exchange = self.current.insert(exchange);
        Some((exchange, exchange.result()?[key].as_array().map_or(&[], Vec::as_slice)))
    }

    pub fn finish(self) -> Paging {
        self.paging
    }
}

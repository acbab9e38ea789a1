//! A connection to a server that bounds concurrency, shows every exchange to a watcher, and gives
//! up on a target that keeps failing to answer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::finding::Ledger;
use crate::spec::{Lane, Revision};
use crate::transcript::{Exchange, Intent, Request, Session, Trouble};
use crate::transport::{Endpoint, Limits, Transport};

const MAX_TROUBLES: u32 = 5;

/// What every connection of a piece of work shares.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub ledger: &'a Ledger,
    pub limits: Limits,
    pub revision: Revision,
    /// Is shown every exchange.
    pub watch: fn(&Ledger, &Exchange, Revision),
    /// Set once the target is not worth another request.
    pub halted: &'a Cell<bool>,
}

impl Context<'_> {
    pub fn halt(&self, why: impl std::fmt::Display) {
        if !self.halted.replace(true) {
            self.ledger.error(why);
        }
    }
}

pub struct Client<'a> {
    pub context: Context<'a>,
    pub endpoint: Endpoint,
    pub transport: Rc<Transport>,
    /// Set if requests travel on the legacy lane.
    pub(super) session: RefCell<Option<Session>>,
    slots: Semaphore,
    troubles: Cell<u32>,
    first_timeout: Cell<Option<Instant>>,
}

impl<'a> Client<'a> {
    pub fn connect(endpoint: &Endpoint, context: Context<'a>) -> Result<Self> {
        Ok(Self::over(Rc::new(Transport::open(endpoint, context.limits)?), endpoint, context))
    }

    /// A client on connections to the endpoint that are open already.
    pub fn over(transport: Rc<Transport>, endpoint: &Endpoint, context: Context<'a>) -> Self {
        Self {
            context,
            endpoint: endpoint.clone(),
            transport,
            session: RefCell::default(),
            slots: Semaphore::new(context.limits.concurrency),
            troubles: Cell::new(0),
            first_timeout: Cell::new(None),
        }
    }

    /// A new connection, or a new process, of the same server.
    pub fn fresh(&self) -> Result<Self> {
        Self::connect(&self.endpoint, self.context)
    }

    pub fn lane(&self) -> Lane {
        if self.session.borrow().is_some() { Lane::Legacy } else { Lane::Modern }
    }

    pub fn is_http(&self) -> bool {
        matches!(self.endpoint, Endpoint::Http(_))
    }

    pub fn request(&self, method: &str, params: Value) -> Request {
        match &*self.session.borrow() {
            Some(session) => Request::legacy(method, params, session),
            None => Request::modern(method, params),
        }
    }

    pub async fn call(&self, method: &str, params: Value) -> Exchange {
        self.send(self.request(method, params)).await
    }

    pub async fn about(&self, method: &str, uri: &str) -> Exchange {
        self.call(method, Value::from_iter([("uri", uri)])).await
    }

    pub async fn send(&self, request: Request) -> Exchange {
        let _slot = self.slots.acquire().await;
        let sent = Instant::now();
        let exchange = self.attempt(request).await;
        self.note(&exchange, sent);
        exchange
    }

    /// Sends the requests with overlap, and returns their exchanges in order.
    pub async fn send_all(&self, requests: impl IntoIterator<Item = Request>) -> Vec<Exchange> {
        stream::iter(requests)
            .map(|request| self.send(request))
            .buffered(self.context.limits.concurrency)
            .collect()
            .await
    }

    /// Sends a request whose failure would be no fault, and shows it to nobody.
    pub(super) async fn attempt(&self, request: Request) -> Exchange {
        let answer = if self.context.halted.get() {
            Trouble::Halted.into()
        } else {
            self.transport.send(&request).await
        };
        Exchange { request, answer }
    }

    pub(super) fn note(&self, exchange: &Exchange, sent: Instant) {
        let Context { ledger, revision, watch, halted, .. } = self.context;
        watch(ledger, exchange, revision);
        let Some(trouble) = exchange.answer.trouble.as_ref().filter(|_| !halted.get()) else { return };
        // A server may drop a connection that has sent it junk.
        if exchange.request.intent == Intent::MaybeSilent && matches!(trouble, Trouble::Closed(_)) {
            return;
        }
        self.troubles.set(self.troubles.get() + 1);
        let is_timeout = matches!(trouble, Trouble::Timeout(_));
        let timed_out_again = is_timeout && self.first_timeout.get().is_some_and(|first| sent >= first);
        if is_timeout && self.first_timeout.get().is_none() {
            self.first_timeout.set(Some(Instant::now()));
        }
        let has_ended = matches!(&*self.transport, Transport::Stdio(stdio) if stdio.has_ended());
        let method = Some(exchange.request.method())
            .filter(|method| !method.is_empty())
            .unwrap_or("a malformed request");
        ledger.error(format_args!("{method}: {trouble}"));
        if has_ended || timed_out_again || self.troubles.get() >= MAX_TROUBLES {
            self.context.halt(format_args!("gave up on the server, last at {}", exchange.request.subject()));
        }
    }
}

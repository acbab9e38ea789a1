//! Streamable HTTP: one POST for each request, answered as JSON or as an event stream.

mod address;
mod body;
mod credentials;
mod pool;
mod refusals;
mod renewal;
mod retries;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::Method;
use http::header::{self, HeaderValue};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout_at};

use super::Limits;
use super::patience::{Next, Patience};
use super::throttle::Throttle;
use crate::spec::Lane;
use crate::wire::{Answer, NoAnswer, Request, media_type};
pub use address::{Address, parse_header};
use body::{Body, StreamPosition};
pub use credentials::Credentials;
use pool::{Destination, Pool, Response};

const MAX_REDIRECTS: usize = 5;
const MIN_RESUME_PAUSE: Duration = Duration::from_millis(20);

pub struct Http {
    address: Address,
    pool: Pool,
    lowercase_pool: OnceCell<Pool>,
    limits: Limits,
    throttle: Arc<Throttle>,
    large_answer: Semaphore,
    /// A 308 moves it.
    destination: RefCell<Rc<Destination>>,
    /// For the user name and password in the address. It is not sent if the credentials have such a header, not
    /// even by a stranger who leaves that one out.
    basic_authorization: Option<HeaderValue>,
    leaves_streams_open: Cell<bool>,
}

impl Http {
    pub(super) fn log(&self) -> Option<crate::wire::Log> {
        self.address.log.clone()
    }

    pub fn new(address: &Address, limits: Limits) -> Result<Self> {
        let pool = Pool::new(address, false, limits).context("cannot set up TLS; give --ca-cert")?;
        let (url, basic_authorization) = address.split_user();
        Ok(Self {
            address: address.clone(),
            pool,
            lowercase_pool: OnceCell::new(),
            limits,
            throttle: Throttle::of(&address.url),
            large_answer: Semaphore::new(1),
            destination: RefCell::new(Rc::new(url.into())),
            basic_authorization: basic_authorization.filter(|_| !address.credentials.has_authorization()),
            leaves_streams_open: Cell::new(false),
        })
    }

    /// The same connections, for someone else.
    pub fn with_credentials(&self, credentials: Credentials) -> Self {
        Self {
            address: Address { credentials, ..self.address.clone() },
            pool: self.pool.clone(),
            lowercase_pool: self.lowercase_pool.clone(),
            limits: self.limits,
            throttle: self.throttle.clone(),
            large_answer: Semaphore::new(1),
            destination: self.destination.clone(),
            basic_authorization: self.basic_authorization.clone(),
            leaves_streams_open: self.leaves_streams_open.clone(),
        }
    }

    async fn attempt(&self, request: &Request) -> Answer {
        super::pace::wait_for_a_turn(self.limits.pace).await;
        let deadline = Instant::now() + self.limits.timeout;
        let (mut response, from) = match self.start(request, request.bytes(), deadline).await {
            Ok(started) => started,
            Err(no_answer) => return no_answer.into(),
        };
        let is_stream = is_stream(&response);
        let (status, mut headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        // Each value points into the connection's buffer, and would keep the body there alive with it.
        for value in headers.values_mut() {
            *value = HeaderValue::from_bytes(value.as_bytes()).unwrap_or_else(|_| value.clone());
        }
        let redirected_to = (from.url.path() != self.address.url.path()).then(|| from.url.path().into());
        let mut answer = Answer { head: Some((status, headers)), redirected_to, ..Answer::default() };
        if !is_stream {
            Body::new(response, self, deadline).read_whole(&mut answer).await;
        } else if request.verb == Method::POST {
            // A GET may open a stream that never ends; only its status is of interest.
            Box::pin(self.read_stream(request, response, deadline, &mut answer)).await;
        }
        if status != 200 || answer.messages.is_empty() {
            answer.no_answer =
                refusals::intercepted(&self.address, request, &answer).or(answer.no_answer.take());
        }
        answer
    }

    /// Sends a body with the request's verb and headers, and waits for the answer to begin. Also gives its URL.
    /// Follows the redirects that keep a request as it is, but never to another origin.
    async fn start(
        &self,
        request: &Request,
        body: Vec<u8>,
        deadline: Instant,
    ) -> Result<(Response, Rc<Destination>), NoAnswer> {
        let pool = if request.lowercase_headers {
            self.lowercase_pool
                .get_or_init(|| Pool::new(&self.address, true, self.limits).expect("its twin was built"))
        } else {
            &self.pool
        };
        let (mut to, body) = (self.destination.borrow().clone(), Bytes::from(body));
        let (mut redirects, mut is_permanent) = (0, true);
        loop {
            let mut headers = self.address.headers_for(request).map_err(refusals::unsendable)?;
            if let Some(basic) = &self.basic_authorization {
                headers.entry(header::AUTHORIZATION).or_insert(basic.clone());
            }
            let sending = pool.send(request.verb.clone(), &to, headers, body.clone());
            let response = timeout_at(deadline, sending).await.map_err(|_| self.limits.timed_out())??;
            let location = response
                .headers()
                .get(header::LOCATION)
                .filter(|_| matches!(response.status().as_u16(), 307 | 308));
            let next = location.and_then(|location| to.url.join(location.to_str().ok()?).ok());
            let Some(next) =
                next.filter(|next| next.origin() == to.url.origin() && redirects < MAX_REDIRECTS)
            else {
                return Ok((response, to));
            };
            (to, redirects, is_permanent) =
                (Rc::new(next.into()), redirects + 1, is_permanent && response.status() == 308);
            if is_permanent {
                self.destination.replace(to.clone());
            }
            super::pace::wait_for_a_turn(self.limits.pace).await;
        }
    }

    /// On the legacy lane a server may close a stream before the response, and the client then asks for the rest.
    async fn read_stream(
        &self,
        request: &Request,
        mut response: Response,
        mut deadline: Instant,
        answer: &mut Answer,
    ) {
        let mut position = StreamPosition::default();
        loop {
            Body::new(response, self, deadline).read_events(request, &mut position, answer).await;
            let (Lane::Legacy, Some(NoAnswer::Closed(_)), Some(id)) =
                (request.lane, &answer.no_answer, &position.last_id)
            else {
                return;
            };
            if timeout_at(deadline, sleep(position.pause.max(MIN_RESUME_PAUSE))).await.is_err() {
                return answer.no_answer = Some(self.limits.timed_out());
            }
            let resumption = request.clone().with_verb(Method::GET).with_header("last-event-id", id);
            let Some(rest) = self.resume(&resumption, &mut deadline, answer).await else { return };
            (response, answer.no_answer) = (rest, None);
        }
    }

    /// The rest of a stream. The deadline moves by the time that a busy server is waited for.
    async fn resume(
        &self,
        request: &Request,
        deadline: &mut Instant,
        answer: &mut Answer,
    ) -> Option<Response> {
        let (mut patience, held_before) =
            (Patience::new(&self.throttle, self.limits.timeout), answer.held_back);
        let first_deadline = *deadline;
        loop {
            patience.wait().await;
            super::pace::wait_for_a_turn(self.limits.pace).await;
            answer.held_back = held_before + patience.held_back;
            // A stream that is resumed again and again must still end.
            let allowance = (self.limits.timeout * 4).saturating_sub(held_before);
            *deadline = first_deadline + patience.held_back.min(allowance);
            let outcome = self.start(request, Vec::new(), *deadline).await.map(|(response, _)| response);
            let head = outcome.as_ref().ok().map(|response| (response.status().as_u16(), response.headers()));
            let loss = match (&outcome, head) {
                (Err(lost @ NoAnswer::Closed(_)), _) => Some(lost.to_string()),
                (_, Some((status @ 500.., _))) => Some(format!("HTTP {status} for the rest of its stream")),
                _ => None,
            };
            match (patience.after(head, loss), outcome) {
                (Next::Again(retry), _) => answer.retries.push(retry),
                (Next::Stop, Ok(response)) => {
                    return Some(response).filter(|rest| rest.status().is_success() && is_stream(rest));
                }
                (Next::Stop, Err(no_answer)) => {
                    answer.no_answer = Some(no_answer);
                    return None;
                }
                (Next::TooLong(why), _) => {
                    answer.no_answer = Some(NoAnswer::Timeout(why));
                    return None;
                }
            }
        }
    }

    /// Answers a request that the server has sent on the stream of this one.
    async fn post_reply(&self, request: &Request, reply: Value, deadline: Instant) {
        // If the server misses the reply, that shows in its own answer.
        let _ = self.start(request, reply.to_string().into(), deadline).await;
    }
}

fn is_stream(response: &Response) -> bool {
    let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|content_type| media_type(content_type) == "text/event-stream")
}

//! Streamable HTTP: one POST for each request, answered as JSON or as an event stream.

use std::cell::OnceCell;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Response, Url};
use sse_stream::SseByteStream;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Limits, MIB};
use crate::transcript::{Answer, Flaw, Intent, Request, Trouble, is_response, media_type, secrets};

/// Only one answer at a time may grow past this, which bounds memory at any concurrency.
const LARGE_ANSWER: usize = 2 * MIB;
const MAX_EVENTS: usize = 1000;
/// How long a stream may stay open after its response.
const STREAM_GRACE: Duration = Duration::from_millis(500);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Address {
    pub url: Url,
    pub headers: HeaderMap,
    /// Trusted instead of the system's certificates.
    pub authorities: Vec<Certificate>,
}

impl Address {
    pub fn new(url: &str) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("the URL must be a whole http:// or https:// URL")?;
        secrets::register_url(&url);
        Ok(Self { url, headers: HeaderMap::new(), authorities: Vec::new() })
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        secrets::register_named(name, value);
        let name = HeaderName::try_from(name).context("a header's name has characters that HTTP forbids")?;
        let mut value = HeaderValue::try_from(value)
            .with_context(|| format!("the value of {name} has characters that HTTP forbids"))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(self)
    }

    pub fn with_token(self, token: &str) -> Result<Self> {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default();
        host == "localhost"
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }

    pub fn client(&self, lowercase_headers: bool) -> reqwest::Result<reqwest::Client> {
        // A redirect could carry the credentials somewhere else.
        let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if !lowercase_headers {
            builder = builder.http1_title_case_headers();
        }
        if self.is_loopback() {
            builder = builder.no_proxy();
        }
        if self.url.scheme() == "http" || !self.authorities.is_empty() {
            builder = builder.tls_certs_only(self.authorities.clone());
        }
        let mut headers = self.headers.clone();
        headers
            .entry(header::USER_AGENT)
            .or_insert(HeaderValue::from_static(concat!("skillproof/", env!("CARGO_PKG_VERSION"))));
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        builder.default_headers(headers).build()
    }
}

/// Splits `Name: value`. The message never repeats the text, which may be a credential.
pub fn parse_header(header: &str) -> Result<(&str, &str)> {
    let (name, value) = header.split_once(':').context("a header is written as 'Name: value'")?;
    Ok((name.trim(), value.trim()))
}

pub struct Http {
    address: Address,
    client: reqwest::Client,
    lowercase_client: OnceCell<reqwest::Client>,
    limits: Limits,
    large_answer: Semaphore,
}

impl Http {
    pub fn new(address: &Address, limits: Limits) -> Result<Self> {
        let client = address.client(false).context("cannot set up TLS; give --ca-cert")?;
        Ok(Self {
            address: address.clone(),
            client,
            lowercase_client: OnceCell::new(),
            limits,
            large_answer: Semaphore::new(1),
        })
    }

    /// Waits out 429 and 503 for as long as a listing may take, and tries a broken connection once more.
    pub async fn send(&self, request: &Request) -> Answer {
        let give_up = Instant::now() + self.limits.listing_timeout;
        let (mut backoff, mut has_reconnected) = (FIRST_BACKOFF, false);
        loop {
            let answer = self.attempt(request).await;
            match (&answer.head, &answer.trouble) {
                (Some((status @ (429 | 503), headers)), _) => {
                    let pause = retry_after(headers).unwrap_or_default().max(backoff);
                    if pause > give_up.saturating_duration_since(Instant::now()) {
                        let why = format!(
                            "the server stays busy (HTTP {status}); try a lower --concurrency or a longer --timeout"
                        );
                        return Trouble::Timeout(why).into();
                    }
                    sleep(pause).await;
                    backoff *= 2;
                }
                (_, Some(Trouble::Closed(_))) if !has_reconnected => has_reconnected = true,
                _ => return answer,
            }
        }
    }

    async fn attempt(&self, request: &Request) -> Answer {
        let client = match request.lowercase_headers {
            true => {
                self.lowercase_client.get_or_init(|| self.address.client(true).expect("its twin was built"))
            }
            false => &self.client,
        };
        let mut outgoing =
            client.request(request.verb.clone(), self.address.url.clone()).body(request.bytes());
        for (name, value) in &request.headers {
            outgoing = outgoing.header(HeaderName::from_static(name), value.as_bytes());
        }
        let deadline = Instant::now() + self.limits.timeout;
        let mut response = match timeout_at(deadline, outgoing.send()).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return broken(error).into(),
            Err(_) => return self.limits.timed_out().into(),
        };
        let (status, mut headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        // Each value points into the connection's buffer, and would keep the body there alive with it.
        for value in headers.values_mut() {
            *value = HeaderValue::from_bytes(value.as_bytes()).unwrap_or_else(|_| value.clone());
        }
        let media = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).map(media_type);
        let mut answer = Answer { head: Some((status, headers)), ..Answer::default() };
        let mut body = Body { response, http: self, deadline, length: 0, permit: None };
        match media.as_deref() {
            // A GET may open a stream that never ends; only its status is of interest.
            Some("text/event-stream") if request.verb != http::Method::POST => {}
            Some("text/event-stream") => body.read_events(&mut answer).await,
            _ => body.read_whole(&mut answer).await,
        }
        if answer.trouble.is_none() {
            answer.trouble = intercepted(request, &answer, media.as_deref()).map(Trouble::Unusable);
        }
        answer
    }
}

struct Body<'a> {
    response: Response,
    http: &'a Http,
    deadline: Instant,
    length: usize,
    permit: Option<SemaphorePermit<'a>>,
}

impl Body<'_> {
    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Trouble> {
        let limits = &self.http.limits;
        if self.length > LARGE_ANSWER && self.permit.is_none() {
            let waiting_since = Instant::now();
            self.permit = self.http.large_answer.acquire().await.ok();
            self.deadline += waiting_since.elapsed().min(limits.timeout);
        }
        // Data that is always ready would never let a timer fire.
        if Instant::now() > self.deadline {
            return Err(limits.timed_out());
        }
        let chunk = timeout_at(self.deadline, self.response.chunk())
            .await
            .map_err(|_| limits.timed_out())?
            .map_err(broken)?;
        self.length += chunk.as_ref().map_or(0, Bytes::len);
        if self.length > limits.max_message { Err(limits.too_large()) } else { Ok(chunk) }
    }

    async fn read_whole(&mut self, answer: &mut Answer) {
        let mut bytes = Vec::new();
        loop {
            match self.next_chunk().await {
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
                Ok(None) if bytes.is_empty() => return,
                Ok(None) => return answer.receive(&bytes, self.http.limits.max_message),
                Err(trouble) => return answer.trouble = Some(trouble),
            }
        }
    }

    async fn read_events(&mut self, answer: &mut Answer) {
        let (max_message, mut trouble) = (self.http.limits.max_message, None);
        let chunks = stream::unfold((self, &mut trouble), async |(body, trouble)| {
            let chunk = body.next_chunk().await.map_err(|met| *trouble = Some(met)).ok()??;
            Some((Ok::<_, std::convert::Infallible>(chunk), (body, trouble)))
        });
        let mut events = Box::pin(SseByteStream::new(chunks));
        let mut closing_time = None;
        while answer.trouble.is_none() {
            let event = match closing_time {
                Some(closing_time) => timeout_at(closing_time, events.next()).await.unwrap_or_else(|_| {
                    answer.flaws.push(Flaw::StreamLeftOpen);
                    None
                }),
                None => events.next().await,
            };
            match event {
                None => break,
                Some(Ok(event)) => event
                    .data
                    .filter(|data| !data.is_empty())
                    .inspect(|data| answer.receive(data.as_bytes(), max_message))
                    .map_or((), drop),
                Some(Err(sse_stream::Error::Utf8Parse(_))) => return answer.flaws.push(Flaw::NotUtf8),
                Some(Err(error)) => {
                    return answer.flaws.push(Flaw::NotJson(format!("a broken event stream: {error}")));
                }
            }
            if answer.messages.len() + answer.flaws.len() > MAX_EVENTS {
                answer.trouble = Some(Trouble::Unusable(format!(
                    "a stream holds more than the limit of {MAX_EVENTS} events"
                )));
            }
            if answer.messages.last().is_some_and(is_response) {
                closing_time.get_or_insert(Instant::now() + STREAM_GRACE);
            }
        }
        drop(events);
        if closing_time.is_none() && answer.trouble.is_none() && answer.flaws.is_empty() {
            answer.trouble =
                trouble.or(Some(Trouble::Closed("the event stream ended without a response".into())));
        }
    }
}

fn broken(error: reqwest::Error) -> Trouble {
    let what = if error.is_connect() { "cannot connect" } else { "the connection was cut" };
    let error = anyhow::Error::from(error.without_url());
    let cause = error.root_cause().to_string();
    let hints = [
        ("CaUsedAsEndEntity", " (make the server's own certificate with basicConstraints=CA:FALSE)"),
        ("certificate", " (see --ca-cert)"),
        ("InvalidContentType", " (the answer is not TLS; try http://)"),
    ];
    let hint = hints.iter().find(|(sign, _)| cause.contains(sign)).map_or("", |(_, hint)| hint);
    Trouble::Closed(format!("{what}: {cause}{hint}"))
}

/// Why the answer comes from a gate or a gateway, and so says nothing about the server behind it.
fn intercepted(request: &Request, answer: &Answer, media: Option<&str>) -> Option<String> {
    let (status, headers) = answer.head.as_ref()?;
    let has_response = answer.messages.iter().any(|message| message.get("jsonrpc").is_some());
    let is_sound = request.intent == Intent::Sound;
    if *status == 401 || (*status == 403 && is_sound && !has_response) {
        let challenge = headers
            .get(header::WWW_AUTHENTICATE)
            .map(|value| format!(" (WWW-Authenticate: {})", String::from_utf8_lossy(value.as_bytes())));
        Some(format!(
            "HTTP {status}: the server wants other credentials{}. Supply them with --header 'Authorization: Bearer TOKEN', SKILLPROOF_TOKEN, --token-command or a caller's settings",
            challenge.unwrap_or_default()
        ))
    } else if matches!(status, 502 | 504) && !has_response {
        Some(format!("HTTP {status}: a proxy answered in place of the server"))
    } else if media == Some("text/html") && is_sound && !has_response {
        Some(format!(
            "HTTP {status} with an HTML page: a proxy or a login page answered, or this is not the MCP endpoint"
        ))
    } else {
        None
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    let until_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}

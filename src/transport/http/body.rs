//! Reads the body of an answer, whole or as events, within the limits on size and time.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::pool::Response;
use super::{Http, refusals};
use crate::spec::{BATCH_VERSION, Lane};
use crate::transport::MIB;
use crate::util::secrets;
use crate::wire::{Answer, FramingError, NoAnswer, Request, is_response, json, reply_to};

/// Only one answer at a time may grow past this, which bounds memory at any concurrency.
const LARGE_ANSWER: usize = 2 * MIB;
const MAX_EVENTS: usize = 1000;
/// How long a stream may stay open after its response. It is long, since a busy server or harness may be late.
const LONG_GRACE: Duration = Duration::from_secs(5);
/// Once a server has left a stream open, the rest need not prove it. Each MiB of a response adds this too.
const SHORT_GRACE: Duration = Duration::from_millis(500);
const GZIP_START: [u8; 2] = [0x1f, 0x8b];

pub struct Body<'a> {
    response: Response,
    http: &'a Http,
    deadline: Instant,
    length: usize,
    permit: Option<SemaphorePermit<'a>>,
}

/// What a client needs to resume an event stream.
#[derive(Default)]
pub struct StreamPosition {
    pub last_id: Option<String>,
    pub pause: Duration,
}

impl<'a> Body<'a> {
    pub fn new(response: Response, http: &'a Http, deadline: Instant) -> Self {
        Self { response, http, deadline, length: 0, permit: None }
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>, NoAnswer> {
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
        let frame = timeout_at(self.deadline, self.response.frame()).await.map_err(|_| limits.timed_out())?;
        let frame = frame.transpose().map_err(|error| refusals::broken(false, error.without_url().into()))?;
        // Any other frame holds the trailers, which come last.
        let chunk = frame.and_then(|frame| frame.into_data().ok());
        self.length += chunk.as_ref().map_or(0, Bytes::len);
        if self.length > limits.max_message { Err(limits.too_large()) } else { Ok(chunk) }
    }

    pub async fn read_whole(mut self, answer: &mut Answer) {
        let mut bytes = Vec::new();
        loop {
            match self.next_chunk().await {
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
                Ok(None) if bytes.is_empty() => return,
                Ok(None) => break,
                Err(no_answer) => return answer.no_answer = Some(no_answer),
            }
        }
        if bytes.starts_with(&GZIP_START) && encoding(answer).is_none() {
            answer
                .framing_errors
                .push(FramingError::FalseEncoding("a gzip body with no Content-Encoding".into()));
            answer.no_answer =
                Some(NoAnswer::Unusable("the answer is compressed, and does not say so".into()));
        } else {
            answer.receive(&bytes, self.http.limits.max_message);
            note_encoding(answer);
        }
    }

    pub async fn read_events(
        mut self,
        request: &Request,
        position: &mut StreamPosition,
        answer: &mut Answer,
    ) {
        let (http, deadline, mut no_answer) = (self.http, self.deadline, None);
        let closing_time = Cell::new(None);
        let chunks = stream::unfold((&mut self, &mut no_answer), async |(body, no_answer)| {
            body.deadline = closing_time.get().unwrap_or(body.deadline);
            let chunk = body.next_chunk().await.map_err(|met| *no_answer = Some(met)).ok()??;
            Some((Ok::<_, Infallible>(chunk), (body, no_answer)))
        });
        let mut events = Box::pin(SseByteStream::new(chunks));
        while answer.no_answer.is_none() {
            let mut event = match events.next().await {
                None => break,
                Some(Ok(event)) => event,
                Some(Err(error)) => {
                    answer.framing_errors.push(match error {
                        sse_stream::Error::Utf8Parse(_) => FramingError::NotUtf8,
                        _ => FramingError::NotJson(format!("a broken event stream: {error}")),
                    });
                    break;
                }
            };
            position.last_id = event.id.take().or(position.last_id.take());
            position.pause = event.retry.map_or(position.pause, Duration::from_millis);
            let known = answer.messages.len();
            receive_event(event, request, http.limits.max_message, answer);
            for message in &answer.messages[known..] {
                if is_response(message) {
                    let grace = if http.leaves_streams_open.get() { SHORT_GRACE } else { LONG_GRACE };
                    let end = Instant::now() + grace + SHORT_GRACE * (answer.length / MIB) as u32;
                    closing_time.set(closing_time.get().or(Some(end)));
                } else if let Some(reply) = reply_to(message).filter(|_| request.lane == Lane::Legacy) {
                    http.post_reply(request, reply, deadline).await;
                }
            }
            if answer.messages.len() + answer.framing_errors.len() > MAX_EVENTS {
                let why = format!("a stream holds more than the limit of {MAX_EVENTS} events");
                answer.no_answer = Some(NoAnswer::Unusable(why));
            }
        }
        drop(events);
        note_encoding(answer);
        let has_response = closing_time.get().is_some();
        if has_response && matches!(no_answer, Some(NoAnswer::Timeout(_))) {
            answer.framing_errors.push(FramingError::StreamLeftOpen);
            http.leaves_streams_open.set(true);
        }
        if !has_response && answer.no_answer.is_none() && answer.framing_errors.is_empty() {
            answer.no_answer =
                no_answer.or(Some(NoAnswer::Closed("the event stream ended without a response".into())));
        }
    }
}

fn receive_event(event: Sse, request: &Request, max_bytes: usize, answer: &mut Answer) {
    let Some(data) = event.data.filter(|data| !data.is_empty()) else { return };
    // An event of another name is the server's own affair, such as a keep-alive, unless it holds the response.
    if let Some(name) = event.event.filter(|name| !name.is_empty() && name != "message") {
        let parsed = json::parse(data.as_bytes(), max_bytes, &mut Vec::new());
        if !parsed.is_ok_and(|message| message.get("jsonrpc").is_some() && is_response(&message)) {
            return;
        }
        answer.framing_errors.push(FramingError::NamedEvent(secrets::quote(&name, 100)));
    }
    answer.receive(data.as_bytes(), max_bytes);
    if request.header("mcp-protocol-version") == Some(BATCH_VERSION)
        && let Some(Value::Array(batch)) = answer.messages.pop_if(|message| message.is_array())
    {
        answer.messages.extend(batch);
    }
}

fn encoding(answer: &Answer) -> Option<String> {
    let label = answer.head.as_ref()?.1.get(http::header::CONTENT_ENCODING)?;
    Some(secrets::quote(&String::from_utf8_lossy(label.as_bytes()), 100))
        .filter(|label| !label.is_empty() && !label.eq_ignore_ascii_case("identity"))
}

/// A body that is labelled as compressed either was read all the same, or cannot be read.
fn note_encoding(answer: &mut Answer) {
    let Some(label) = encoding(answer) else { return };
    if answer.messages.is_empty() {
        answer.framing_errors.clear();
        answer.no_answer = Some(NoAnswer::Unusable(format!(
            "the answer has Content-Encoding: {label}, though the request's Accept-Encoding allows no compression"
        )));
    } else {
        answer
            .framing_errors
            .push(FramingError::FalseEncoding(format!("Content-Encoding: {label} on a body of plain text")));
    }
}

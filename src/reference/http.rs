//! Serves any `Service` over Streamable HTTP, on loopback.

use std::io;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderValue, StatusCode, header};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Duration, sleep};

use super::{Connection, Framing, Incoming, Outgoing, Service};

pub const MAX_REQUEST_BYTES: usize = 64 * 1024 * 1024;

/// A server on a port. Dropping it closes the port and every connection.
pub struct Listening {
    pub url: String,
    _accepting: JoinSet<()>,
}

/// Port 0 picks a free one.
pub async fn listen(port: u16, service: Service) -> Result<Listening> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    let mut accepting = JoinSet::new();
    accepting.spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((socket, _)) => drop(connections.spawn(converse(socket, service.clone()))),
                // Out of file descriptors: wait for a connection to end.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
            while connections.try_join_next().is_some() {}
        }
    });
    Ok(Listening { url, _accepting: accepting })
}

async fn converse(socket: TcpStream, service: Service) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut opening = [0; 1024];
    let length = socket.peek(&mut opening).await?;
    let connection = Connection::new(true, &String::from_utf8_lossy(&opening[..length]));
    let router = Router::new().fallback(handle).with_state((service, connection));
    let serving = hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router));
    serving.await.map_err(io::Error::other)
}

async fn handle(State((service, connection)): State<(Service, Connection)>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, MAX_REQUEST_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    let message = serde_json::from_slice(&body).ok();
    let outgoing = service(Incoming {
        connection,
        verb: head.method,
        path: head.uri.path().into(),
        headers: head.headers,
        message,
    });
    if !outgoing.delay.is_zero() {
        sleep(outgoing.delay).await;
    }
    respond(outgoing)
}

fn respond(Outgoing { status, mut headers, messages, framing, .. }: Outgoing) -> Response {
    let first = |bytes: Vec<u8>| stream::iter([io::Result::Ok(Bytes::from(bytes))]);
    let media = if matches!(framing, Framing::Events) { "text/event-stream" } else { "application/json" };
    if !messages.is_empty() {
        headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(media));
    }
    let body = match framing {
        Framing::Json => messages
            .last()
            .map_or(Body::empty(), |message| serde_json::to_vec(message).expect("a Value serialises").into()),
        Framing::Events => {
            headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
            messages
                .iter()
                .map(|message| format!("event: message\ndata: {message}\n\n"))
                .collect::<String>()
                .into()
        }
        Framing::Raw(bytes) => bytes.into(),
        Framing::Stall(bytes) => Body::from_stream(first(bytes).chain(stream::pending())),
        Framing::Endless(bytes, refrain, pause) => {
            let refrains = stream::repeat(Bytes::from(refrain)).then(move |refrain| async move {
                sleep(pause).await;
                Ok(refrain)
            });
            Body::from_stream(first(bytes).chain(refrains))
        }
        Framing::Cut(bytes) => {
            let cut = async {
                // Lets the first bytes out before the cut.
                sleep(Duration::from_millis(5)).await;
                Err(io::Error::other("cut"))
            };
            Body::from_stream(first(bytes).chain(stream::once(cut)))
        }
    };
    (StatusCode::from_u16(status).expect("the server sends real statuses"), headers, body).into_response()
}

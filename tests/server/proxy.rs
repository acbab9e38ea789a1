//! A proxy in front of one or more servers, which decides for each request where it goes.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use tokio::runtime::Runtime;

pub enum Route {
    To(String),
    Status(u16),
    /// The connection breaks in the middle of the answer.
    Cut,
}

/// It ends when it is dropped.
pub struct Proxy {
    pub url: String,
    requests: Arc<AtomicUsize>,
    authorizations: Arc<Mutex<BTreeSet<Option<String>>>>,
    _runtime: Runtime,
}

impl Proxy {
    /// `route` is given the number of the request, counted from 0.
    pub fn start(route: impl Fn(usize) -> Route + Clone + Send + Sync + 'static) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        #[expect(deprecated, reason = "the client needs a provider, even with no TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let requests = Arc::<AtomicUsize>::default();
        let counter = requests.clone();
        let authorizations = Arc::<Mutex<BTreeSet<_>>>::default();
        let seen = authorizations.clone();
        let handle = move |request: Request| {
            let authorization = request.headers().get("authorization");
            seen.lock().unwrap().insert(authorization.map(|value| value.to_str().unwrap().to_owned()));
            forward(client, route(counter.fetch_add(1, Ordering::Relaxed)), request)
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { url, requests, authorizations, _runtime: runtime }
    }

    /// Each `Authorization` header since the last call, and `None` if a request had none.
    pub fn take_authorizations(&self) -> BTreeSet<Option<String>> {
        std::mem::take(&mut self.authorizations.lock().unwrap())
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }
}

async fn forward(client: reqwest::Client, route: Route, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    match route {
        Route::Status(status) => StatusCode::from_u16(status).unwrap().into_response(),
        Route::Cut => {
            Body::from_stream(futures_util::stream::iter([Ok("{"), Err(std::io::Error::other("cut"))]))
                .into_response()
        }
        Route::To(url) => {
            let answer =
                client.request(head.method, url).headers(head.headers).body(body).send().await.unwrap();
            (answer.status(), answer.headers().clone(), answer.bytes().await.unwrap()).into_response()
        }
    }
}

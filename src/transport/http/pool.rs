//! The connections to one server.

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderValue};
use http::uri::{InvalidUri, Uri};
use http_body_util::Full;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use reqwest::Url;

use super::address::{Address, MAX_IDLE};
use super::refusals;
use crate::transport::{Limits, client};
use crate::wire::NoAnswer;

pub type Response = http::Response<reqwest::Body>;

/// A URL, with what hyper would otherwise work out from it for each request.
pub struct Destination {
    pub url: Url,
    uri: Result<Uri, InvalidUri>,
    host: HeaderValue,
}

impl From<Url> for Destination {
    fn from(url: Url) -> Self {
        let host = url.authority().rsplit('@').next().unwrap_or_default();
        let host = host.try_into().expect("the host and port of a URL are ASCII");
        Self { uri: url.as_str().parse(), host, url }
    }
}

#[derive(Clone)]
pub enum Pool {
    /// reqwest adds TLS and proxies to hyper. Plain HTTP on loopback needs neither, and is so quick that
    /// reqwest's layers would take a tenth of an audit.
    Loopback(Box<Client<HttpConnector, Full<Bytes>>>),
    Other(reqwest::Client),
}

impl Pool {
    pub fn new(address: &Address, lowercase_headers: bool, limits: Limits) -> reqwest::Result<Self> {
        if !address.is_loopback() || address.url.scheme() != "http" {
            return address.client(lowercase_headers, limits).map(Self::Other);
        }
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(MAX_IDLE);
        builder.http1_title_case_headers(!lowercase_headers);
        if !limits.reuses_connections {
            builder.pool_max_idle_per_host(0);
        }
        Ok(Self::Loopback(builder.build(connector).into()))
    }

    pub async fn send(
        &self,
        verb: http::Method,
        to: &Destination,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, NoAnswer> {
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(client::USER_AGENT));
        match self {
            Self::Loopback(client) => {
                let mut request = http::Request::new(Full::new(body));
                *request.uri_mut() = to.uri.as_ref().map_err(refusals::unsendable)?.clone();
                headers.entry(header::HOST).or_insert_with(|| to.host.clone());
                (*request.method_mut(), *request.headers_mut()) = (verb, headers);
                match client.request(request).await {
                    Ok(response) => Ok(response.map(reqwest::Body::wrap)),
                    Err(error) => Err(refusals::broken(error.is_connect(), error.into())),
                }
            }
            Self::Other(client) => {
                let mut request = reqwest::Request::new(verb, to.url.clone());
                (*request.headers_mut(), *request.body_mut()) = (headers, Some(body.into()));
                match client.execute(request).await {
                    Ok(response) => Ok(response.into()),
                    Err(error) => Err(refusals::broken(error.is_connect(), error.without_url().into())),
                }
            }
        }
    }
}

//! Where an HTTP server is, and what each request to it carries.

use std::borrow::Cow;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::*;
use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue, InvalidHeaderValue};
use percent_encoding::percent_decode_str;
use reqwest::{Certificate, Url};

use super::credentials::Credentials;
use crate::transport::oauth::Fetcher;
use crate::transport::{Limits, client};
use crate::util::secrets;
use crate::wire::{Log, Request};

/// Common servers close an idle connection after two to five seconds, and a request could cross that.
pub(super) const MAX_IDLE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Address {
    pub url: Url,
    pub credentials: Credentials,
    /// Trusted instead of the system's certificates.
    pub authorities: Vec<Certificate>,
    /// What the server prints, if the harness started it.
    pub log: Option<Log>,
}

impl Address {
    pub fn new(url: &str) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("the URL must be a whole http:// or https:// URL")?;
        secrets::register_url(&url);
        Ok(Self { url, credentials: Credentials::default(), authorities: Vec::new(), log: None })
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        secrets::register_named(name, value);
        self.credentials.insert(name, value)?;
        Ok(self)
    }

    pub fn with_token(self, token: &str) -> Result<Self> {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    /// Whether requests carry a header or a part of the URL that the user gave to sign in with.
    pub fn has_credentials(&self) -> bool {
        !self.credentials.is_empty() || !self.url.username().is_empty()
    }

    /// The URL without its user name and password, and the `Authorization` header that stands for those.
    pub(super) fn split_user(&self) -> (Url, Option<HeaderValue>) {
        let (mut url, user, password) = (self.url.clone(), self.url.username(), self.url.password());
        if user.is_empty() && password.is_none() {
            return (url, None);
        }
        url.set_username("").and(url.set_password(None)).expect("an HTTP URL has a host");
        let pair = Vec::from_iter(percent_decode_str(&format!("{user}:{}", password.unwrap_or_default())));
        let basic = format!("Basic {}", BASE64_STANDARD.encode(pair));
        (url, Some(basic.try_into().expect("base64 is fit for a header")))
    }

    pub fn is_loopback(&self) -> bool {
        client::is_loopback(&self.url)
    }

    pub fn fetcher(&self, limits: Limits) -> Fetcher {
        Fetcher {
            target: self.url.clone(),
            authorities: self.authorities.clone(),
            timeout: limits.timeout,
            visited: Default::default(),
            first_loss: Default::default(),
        }
    }

    pub fn client(&self, lowercase_headers: bool, limits: Limits) -> reqwest::Result<reqwest::Client> {
        let mut builder = client::builder(&self.url, &self.authorities)
            .pool_idle_timeout(MAX_IDLE)
            // Each further try is ours to make and to report.
            .retry(reqwest::retry::never());
        if !limits.reuses_connections {
            builder = builder.pool_max_idle_per_host(0);
        }
        if lowercase_headers { builder } else { builder.http1_title_case_headers() }.build()
    }

    /// The headers of one request. Its own win over the usual ones, and those over the user's.
    pub fn headers_for(&self, request: &Request) -> Result<HeaderMap, InvalidHeaderValue> {
        let mut headers = self.credentials.headers();
        headers.reserve(7 + request.headers.len());
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        // Without this header a server may choose any compression.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in &request.headers {
            let value = match value {
                Cow::Borrowed(text) => HeaderValue::from_maybe_shared(Bytes::from_static(text.as_bytes())),
                Cow::Owned(text) => HeaderValue::from_bytes(text.as_bytes()),
            };
            headers.insert(HeaderName::from_static(name), value?);
        }
        Ok(headers)
    }
}

/// Splits `Name: value`. The message never repeats the text, which may be a credential.
pub fn parse_header(header: &str) -> Result<(&str, &str)> {
    let (name, value) = header.split_once(':').context("a header is written as 'Name: value'")?;
    Ok((name.trim(), value.trim()))
}

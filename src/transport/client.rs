//! What every HTTP client of skillproof has in common.

use std::net::IpAddr;

use reqwest::{Certificate, ClientBuilder, Url};

pub const USER_AGENT: &str = concat!("skillproof/", env!("CARGO_PKG_VERSION"));

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// With `authorities`, no other certificates are trusted.
pub fn builder(url: &Url, authorities: &[Certificate]) -> ClientBuilder {
    // This fails only if a provider has been chosen already.
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, which no server requires")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect could carry the credentials somewhere else.
    let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" || !authorities.is_empty() {
        builder = builder.tls_certs_only(authorities.to_vec());
    }
    builder.user_agent(USER_AGENT)
}

//! Opens a conversation: finds out which lane a server speaks, and starts and ends legacy sessions.

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Client, Context};
use crate::spec::{EXTENSION, LEGACY_VERSION};
use crate::transcript::{Exchange, Flaw, Request, Session, Trouble};
use crate::transport::Endpoint;
use crate::transport::child::DidNotStart;

/// The capabilities in the answer to `server/discover` or `initialize`.
pub fn capabilities(opening: &Exchange) -> &Value {
    opening.result().map_or(&Value::Null, |result| &result["capabilities"])
}

pub fn extension(opening: &Exchange) -> Option<&Value> {
    capabilities(opening)["extensions"].get(EXTENSION)
}

/// Connects on the modern lane if the server has it, or else on the legacy one.
pub async fn open<'a>(endpoint: &Endpoint, context: Context<'a>) -> Result<(Client<'a>, Exchange)> {
    let mut client = Client::connect(endpoint, context)?;
    let discover = || Request::modern("server/discover", json!({}));
    let mut discovery = client.attempt(discover()).await;
    let is_modern = match &discovery.answer.trouble {
        // A legacy server on stdio may ignore a request that comes before `initialize`, or end on it.
        Some(Trouble::Timeout(_) | Trouble::Closed(_)) if !client.is_http() => false,
        Some(trouble) => bail!("server/discover: {trouble}"),
        None if discovery.result().is_some() || matches!(discovery.error_code(), Some(-32020 | -32021)) => {
            true
        }
        None => {
            let listing = client.attempt(Request::modern("skills/list", json!({}))).await;
            listing.result().is_some_and(|result| result.get("resultType").is_some())
        }
    };
    if !is_modern {
        let was_silent = matches!(discovery.answer.trouble, Some(Trouble::Timeout(_)));
        if !was_silent {
            client = client.fresh()?;
        }
        let handshake = client.initialize(LEGACY_VERSION, true).await;
        if handshake.result().is_none() {
            let why = neither_lane(&discovery, &handshake);
            let has_ended = matches!(discovery.answer.trouble, Some(Trouble::Closed(_)));
            return Err(if has_ended { DidNotStart(why).into() } else { anyhow!(why) });
        }
        if was_silent {
            // It may only have been slow to start, and must not then be audited as a legacy server.
            let second = client.fresh()?;
            discovery = second.attempt(discover()).await;
            if discovery.result().is_none() && client.attempt(discover()).await.result().is_some() {
                bail!("the server took longer than {:?} to start (see --timeout)", context.limits.timeout);
            }
            if discovery.result().is_some() {
                client = second;
            }
        }
        if discovery.result().is_none() {
            return Ok((client, handshake));
        }
    }
    client.note(&discovery, Instant::now());
    Ok((client, discovery))
}

fn neither_lane(discovery: &Exchange, handshake: &Exchange) -> String {
    let flaw = discovery.answer.flaws.iter().find_map(|flaw| match flaw {
        Flaw::NotJson(text) => Some(format!("; it sent, in place of JSON: {text}")),
        Flaw::NotUtf8 => Some("; it sent bytes that are not UTF-8".into()),
        _ => None,
    });
    let flaw = flaw.unwrap_or_default();
    match &discovery.answer.trouble {
        Some(trouble) => format!("the server never answered: {trouble}{flaw}"),
        None => format!(
            "no MCP server answers here: server/discover got {}, and initialize got {}{flaw}",
            discovery.outcome(),
            handshake.outcome()
        ),
    }
}

impl Client<'_> {
    /// If the server agrees, this client is on the legacy lane from here on.
    pub async fn initialize(&self, version: &str, declares: bool) -> Exchange {
        let handshake = self.attempt(Request::initialize(version, declares)).await;
        if let Some(result) = handshake.result() {
            self.note(&handshake, Instant::now());
            let id = handshake.header("mcp-session-id").map(|id| String::from_utf8_lossy(id).into_owned());
            let agreed = result["protocolVersion"]
                .as_str()
                .filter(|agreed| agreed.bytes().all(|byte| byte.is_ascii_graphic()));
            self.session.replace(Some(Session { version: Some(agreed.unwrap_or(version).into()), id }));
            self.send(self.request("notifications/initialized", json!({})).notification()).await;
        }
        handshake
    }

    /// Ends the session that `initialize` opened, if it has an id.
    pub async fn end_session(&self) -> Option<Exchange> {
        self.session.borrow().as_ref()?.id.as_ref()?;
        Some(self.attempt(self.request("", json!({})).with_verb(http::Method::DELETE)).await)
    }
}

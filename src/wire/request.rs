//! Requests as plain data, well-formed by default and breakable one step at a time.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::prelude::*;
use serde_json::{Map, Value, json};

use super::json::{field, member};
use super::{ErrorCode, Method};
use crate::spec::{EXTENSION, Lane, MODERN_VERSION};

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";
const CLIENT_NAME: &str = "skillproof";

#[derive(Clone, Debug)]
pub enum Body {
    Json(Value),
    Raw(&'static str),
    AboutUri(AboutUri),
}

/// Nearly every request of an audit is of this kind, and its JSON is built only if something looks into it.
#[derive(Clone, Debug)]
pub struct AboutUri {
    id: Value,
    method: Method,
    uri: String,
    version: &'static str,
    json: OnceLock<Box<Value>>,
}

impl AboutUri {
    fn bytes(&self) -> Vec<u8> {
        let id = serde_json::to_string(&self.id).expect("a number can be written");
        let (uri, version) =
            (serde_json::to_string(&self.uri).expect("a string can be written"), self.version);
        #[rustfmt::skip]
        let parts = [
            r#"{"jsonrpc":"2.0","id":"#, &id, r#","method":""#, self.method.name(), r#"","params":{"uri":"#, &uri,
            r#","_meta":{""#, VERSION_KEY, r#"":""#, version,
            r#"",""#, CAPABILITIES_KEY, r#"":{"extensions":{""#, EXTENSION, r#"":{}}},""#,
            CLIENT_INFO_KEY, r#"":{"name":""#, CLIENT_NAME, r#"","version":""#, env!("CARGO_PKG_VERSION"), r#""}}}}"#,
        ];
        parts.concat().into_bytes()
    }

    fn json(&self) -> &Value {
        self.json.get_or_init(|| serde_json::from_slice(&self.bytes()).expect("the bytes are JSON"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Well-formed: a JSON-RPC response is due.
    Sound,
    /// Breaks a rule on purpose: an answer is due, but a bare HTTP error may be it.
    Malformed,
    /// A notification, or something that a server may ignore.
    MaybeSilent,
}

/// What `initialize` settled.
#[derive(Clone, Debug, Default)]
pub struct Session {
    pub version: Option<String>,
    pub id: Option<String>,
}

/// A name and a value.
pub type Header = (&'static str, Cow<'static, str>);

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: http::Method,
    pub lane: Lane,
    pub intent: Intent,
    /// MCP's own headers. stdio ignores them.
    pub headers: Vec<Header>,
    pub lowercase_headers: bool,
    pub body: Body,
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn client_info() -> Value {
    json!({"name": CLIENT_NAME, "version": env!("CARGO_PKG_VERSION")})
}

fn capabilities(declares: bool) -> Value {
    if declares { json!({"extensions": {EXTENSION: {}}}) } else { json!({}) }
}

impl Request {
    fn new(lane: Lane, method: &str, params: Value, headers: Vec<Header>) -> Self {
        let mut body = json!({"jsonrpc": "2.0", "id": next_id(), "method": method});
        body["params"] = params;
        Self {
            verb: http::Method::POST,
            lane,
            intent: Intent::Sound,
            headers,
            lowercase_headers: false,
            body: Body::Json(body),
        }
    }

    /// A stateless request that declares the extension. `params` is an object.
    pub fn modern(method: impl AsRef<str>, params: Value) -> Self {
        Self::modern_in(MODERN_VERSION, method, params)
    }

    /// As `modern`, in a version that a revision may have changed.
    pub fn modern_in(version: &str, method: impl AsRef<str>, mut params: Value) -> Self {
        let method = method.as_ref();
        let mut headers = vec![
            ("mcp-protocol-version", version.to_owned().into()),
            ("mcp-method", method.to_owned().into()),
        ];
        let name = match Method::named(method) {
            Method::ResourcesRead => params["uri"].as_str(),
            Method::ToolsCall | Method::PromptsGet => params["name"].as_str(),
            _ => None,
        };
        headers.extend(name.map(|name| ("mcp-name", Self::header_value(name).into())));
        let mut meta = Map::with_capacity(3);
        meta.insert(VERSION_KEY.into(), version.into());
        meta.insert(CAPABILITIES_KEY.into(), capabilities(true));
        meta.insert(CLIENT_INFO_KEY.into(), client_info());
        params["_meta"] = meta.into();
        Self::new(Lane::Modern, method, params, headers)
    }

    /// As `modern`, with the URI as the only parameter. `version` is of the form 2026-07-28.
    pub fn about(version: &'static str, method: Method, uri: &str) -> Self {
        let mut headers = Vec::with_capacity(3);
        headers.extend([("mcp-protocol-version", version.into()), ("mcp-method", method.name().into())]);
        if method == Method::ResourcesRead {
            headers.push(("mcp-name", Self::header_value(uri).into()));
        }
        let about =
            AboutUri { id: next_id().into(), method, uri: uri.into(), version, json: OnceLock::new() };
        Self {
            verb: http::Method::POST,
            lane: Lane::Modern,
            intent: Intent::Sound,
            headers,
            lowercase_headers: false,
            body: Body::AboutUri(about),
        }
    }

    pub fn legacy(method: impl AsRef<str>, params: Value, session: &Session) -> Self {
        let headers = [("mcp-protocol-version", &session.version), ("mcp-session-id", &session.id)];
        let headers =
            headers.into_iter().filter_map(|(name, value)| Some((name, value.clone()?.into()))).collect();
        Self::new(Lane::Legacy, method.as_ref(), params, headers)
    }

    pub fn initialize(version: &str, declares: bool) -> Self {
        let params = json!({"protocolVersion": version, "capabilities": capabilities(declares), "clientInfo": client_info()});
        Self::legacy(Method::Initialize, params, &Session::default())
    }

    pub fn header_value(name: &str) -> String {
        let is_safe = name.bytes().all(|byte| byte.is_ascii_graphic()) && !name.starts_with("=?base64?");
        if is_safe { name.to_owned() } else { Self::base64_value(name) }
    }

    pub fn base64_value(name: &str) -> String {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(name))
    }

    pub fn json(&self) -> &Value {
        match &self.body {
            Body::Json(body) => body,
            Body::AboutUri(about) => about.json(),
            Body::Raw(_) => &Value::Null,
        }
    }

    pub fn id(&self) -> Option<&Value> {
        match &self.body {
            Body::AboutUri(about) => Some(&about.id),
            _ => member(self.json(), "id"),
        }
    }

    pub fn method(&self) -> Method {
        match &self.body {
            Body::AboutUri(about) => about.method,
            _ => Method::named(self.method_name()),
        }
    }

    /// Empty if the request has none.
    pub fn method_name(&self) -> &str {
        match &self.body {
            Body::AboutUri(about) => about.method.name(),
            _ => member(self.json(), "method").and_then(Value::as_str).unwrap_or_default(),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(present, _)| *present == name).map(|(_, value)| &**value)
    }

    /// Whether it declares the extension. On the legacy lane only `initialize` does.
    pub fn declares(&self) -> bool {
        let Some(params) = self.unusual_params() else { return true };
        let capabilities =
            member(field(params, "_meta"), CAPABILITIES_KEY).unwrap_or(field(params, "capabilities"));
        field(field(capabilities, "extensions"), EXTENSION).is_object()
    }

    /// Whether it names another client than skillproof, or none.
    pub fn is_from_another_client(&self) -> bool {
        let names_another =
            |params| field(field(field(params, "_meta"), CLIENT_INFO_KEY), "name") != CLIENT_NAME;
        self.lane == Lane::Modern && self.unusual_params().is_some_and(names_another)
    }

    /// Nothing, if they are known to be a URI and the usual `_meta`.
    pub fn unusual_params(&self) -> Option<&Value> {
        match &self.body {
            Body::AboutUri(_) => None,
            _ => Some(field(self.json(), "params")),
        }
    }

    pub fn cursor(&self) -> Option<&str> {
        member(self.unusual_params()?, "cursor")?.as_str()
    }

    pub fn uri(&self) -> Option<&str> {
        match &self.body {
            Body::AboutUri(about) => Some(&about.uri),
            _ => member(field(self.json(), "params"), "uri")?.as_str(),
        }
    }

    /// What a finding about this request is about: its URI, or else its method.
    pub fn subject(&self) -> &str {
        self.uri().or_else(|| self.json()["method"].as_str()).unwrap_or("the endpoint")
    }

    pub fn bytes(&self) -> Vec<u8> {
        match &self.body {
            Body::Json(body) => serde_json::to_vec(body).expect("a Value serialises"),
            Body::AboutUri(about) => about.bytes(),
            Body::Raw(text) => text.as_bytes().to_vec(),
        }
    }

    /// Tells it from the other requests of a run, unless one is the same in every byte.
    pub fn fingerprint(&self) -> u64 {
        crate::util::ids::fingerprint((&self.verb, &self.headers, self.bytes()))
    }

    /// The same request under a new id.
    pub fn again(&self) -> Self {
        self.clone().edit(|body| body["id"] = next_id().into())
    }

    pub fn with_text_id(self) -> Self {
        self.edit(|body| body["id"] = format!("text-{}", next_id()).into())
    }

    pub fn edit(mut self, change: impl FnOnce(&mut Value)) -> Self {
        if let Body::AboutUri(about) = &self.body {
            self.body = Body::Json(about.json().clone());
        }
        if let Body::Json(body) = &mut self.body {
            change(body);
        }
        self
    }

    /// Removes the member that a path of keys leads to.
    pub fn without(self, path: &[&str]) -> Self {
        let (last, parents) = path.split_last().expect("a path has a key");
        self.edit(|body| {
            let parent = parents.iter().try_fold(body, |value, key| value.get_mut(*key));
            if let Some(Value::Object(parent)) = parent {
                parent.shift_remove(*last);
            }
        })
    }

    pub fn with_meta(self, key: &str, value: Value) -> Self {
        self.edit(|body| body["params"]["_meta"][key] = value)
    }

    /// On the legacy lane the declaration belongs to `initialize`, so nothing changes there.
    pub fn declaring(self, declares: bool) -> Self {
        match self.lane {
            Lane::Modern if !declares => self.with_meta(CAPABILITIES_KEY, capabilities(false)),
            _ => self,
        }
    }

    pub fn with_header(self, name: &'static str, value: impl Into<String>) -> Self {
        let mut request = self.without_header(name);
        request.headers.push((name, Cow::Owned(value.into())));
        request
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.retain(|(present, _)| *present != name);
        self
    }

    pub fn malformed(self) -> Self {
        Self { intent: Intent::Malformed, ..self }
    }

    pub fn notification(self) -> Self {
        Self { intent: Intent::MaybeSilent, ..self.without(&["id"]) }
    }

    pub fn with_raw_body(self, text: &'static str) -> Self {
        Self { intent: Intent::MaybeSilent, body: Body::Raw(text), ..self }
    }

    pub fn with_verb(self, verb: http::Method) -> Self {
        Self { verb, ..self.with_raw_body("") }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.body {
            Body::Raw(text) => formatter.write_str(text),
            _ => write!(formatter, "{}", self.json()),
        }
    }
}

/// What a client with no capabilities says to a request from the server. Nothing, if this is no request.
pub fn reply_to(message: &Value) -> Option<Value> {
    let (id, method) = (message.get("id")?, message["method"].as_str()?);
    match Method::named(method) {
        Method::Ping => Some(json!({"jsonrpc": "2.0", "id": id, "result": {}})),
        _ if method.starts_with("notifications/") => None,
        _ => Some(
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": ErrorCode::METHOD_NOT_FOUND.0, "message": "Method not found"}}),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_about_a_uri_is_the_one_that_would_have_been_built() {
        for method in [Method::SkillsGet, Method::ResourcesRead, Method::DirectoryRead] {
            let uri = "skill://a/\"é\\\n.md";
            let quick = Request::about(MODERN_VERSION, method, uri);
            let built = Request::modern(method, json!({"uri": uri}))
                .edit(|body| body["id"] = quick.json()["id"].clone());
            let facts = |request: &Request| {
                let uri = request.uri().map(str::to_owned);
                let flags =
                    (request.declares(), request.is_from_another_client(), request.cursor().is_some());
                (
                    request.bytes(),
                    request.headers.clone(),
                    request.id().cloned(),
                    request.method(),
                    uri,
                    flags,
                )
            };
            assert_eq!(facts(&quick), facts(&built));
        }
    }
}

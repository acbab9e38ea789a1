//! Tries every way in which a caller could reach a package.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::surface::comparable;
use super::{Client, Pages};
use crate::server::observation::{INVENTED, Observed, uri};
use crate::skill::fixture::{Files, PackageName, below};
use crate::transport::Transport;
use crate::wire::{Exchange, Method, Request};

const MAX_PAGES_KEPT: usize = 2000;

/// The request for something that exists, between two for its twin that never did. The second of those is sent only
/// if the first answer differs from the real one.
pub struct HiddenPackageProbe {
    pub real: Observed,
    pub twins: [Observed; 2],
}

/// What can be compared of an answer about a package's twin, with the real package's name in it.
pub fn as_if_of(twin: &Observed, package: &PackageName) -> Value {
    serde_json::from_str(&comparable(twin).to_string().replace(INVENTED, &package.slug)).unwrap_or_default()
}

pub fn skill_uri(package: &PackageName, path: &str) -> String {
    format!("skill://{}/{}/{}", package.owner, package.slug, uri::encode(path))
}

/// The paths below `skills/` of a package's SKILL.md files.
pub fn skill_mds(files: &Files) -> impl Iterator<Item = &str> {
    below(files, "skills")
        .map(|(path, _)| path)
        .filter(|path| path.split_once('/').is_some_and(|(_, rest)| rest == "SKILL.md"))
}

impl Client<'_> {
    /// Every page of `skills/list` and `resources/list`.
    pub async fn listings(&self) -> Vec<Observed> {
        let mut exchanges = Vec::new();
        for (method, key) in [(Method::SkillsList, "skills"), (Method::ResourcesList, "resources")] {
            let mut pages = Pages::new(self, method, json!({}));
            while let Some((exchange, items)) = pages.next().await {
                if exchanges.len() >= MAX_PAGES_KEPT {
                    self.context.halt(format_args!(
                        "{method} has not ended after the limit of {MAX_PAGES_KEPT} pages for one caller"
                    ));
                    break;
                }
                exchanges.push(only_uris(exchange, key, items));
            }
        }
        exchanges
    }

    /// Another caller's requests for later pages, sent as this caller.
    pub async fn borrow_cursors(&self, theirs: &[Observed]) -> Vec<Observed> {
        let with_cursor = theirs.iter().filter(|page| page.request.json()["params"].get("cursor").is_some());
        self.send_all(with_cursor.map(|page| page.request.again())).await
    }

    /// This caller, on the connections that another has just used.
    pub fn on_connections_of(&self, other: &Client) -> Option<Self> {
        let (Transport::Http(http), Some(credentials)) = (&*other.transport, self.endpoint.credentials())
        else {
            return None;
        };
        Some(Self::over(
            Transport::Http(http.with_credentials(credentials.clone())).into(),
            &self.endpoint,
            self.context,
        ))
    }

    /// This caller's own requests for later pages, without the declaration.
    pub async fn undeclared_cursors(&self, pages: &[Observed]) -> Vec<Observed> {
        let later = pages.iter().filter(|page| page.request.cursor().is_some());
        self.send_all(later.take(3).map(|page| page.request.again().declaring(false))).await
    }

    /// Each request that should open the package if it is the caller's.
    pub fn access_paths(&self, package: &PackageName, files: &Files) -> Vec<Request> {
        let entity = |rest: &str| self.search("entity", &format!("package:{package}{rest}"));
        let about = |method, path| self.request(method, json!({"uri": skill_uri(package, path)}));
        let mut requests = vec![entity("")];
        for skill_md in skill_mds(files) {
            requests.extend([about(Method::SkillsGet, skill_md), entity(&format!("#skills/{skill_md}"))]);
            // Only names with one spelling: hosts may differ on what they percent-encode.
            let own = below(files, "skills")
                .map(|(path, _)| path)
                .filter(|path| path.starts_with(&skill_md[..skill_md.len() - "SKILL.md".len()]));
            requests.extend(
                own.filter(|path| uri::encode(path) == *path).map(|path| about(Method::ResourcesRead, path)),
            );
        }
        requests
    }

    pub async fn probe_hidden(&self, package: &PackageName, files: &Files) -> Vec<HiddenPackageProbe> {
        let twin = PackageName::new(&package.owner, INVENTED);
        // HTTP 403 is one way to close an access path, and must be the same for both.
        let requests = |package| self.access_paths(package, files).into_iter().map(Request::malformed);
        let probe = async |(of_twin, of_real): (Request, Request)| {
            // In this order, a clock that reads the same for both twins read the same in between.
            let (before, real) = (self.send(of_twin).await, self.send(of_real).await);
            let is_alike = as_if_of(&before, package) == comparable(&real);
            let after = if is_alike { before.clone() } else { self.send(before.request.again()).await };
            HiddenPackageProbe { real, twins: [before, after] }
        };
        let pairs = requests(&twin).zip(requests(package));
        stream::iter(pairs).map(probe).buffered(self.context.limits.concurrency).collect().await
    }

    /// Reads that try to climb from a skill of the package to the package's other files.
    pub async fn climb(&self, package: &PackageName, files: &Files) -> Vec<Observed> {
        let base = skill_uri(package, "");
        let roots =
            skill_mds(files).map(|skill_md| skill_uri(package, skill_md.trim_end_matches("SKILL.md")));
        let climbs = roots.flat_map(|root| {
            ["../../", "%2e%2e/%2e%2e/", "..%2f..%2f", "../"].map(|up| format!("{root}{up}package.json"))
        });
        let uris = climbs
            .chain(["package.json", "../package.json", "README.md"].map(|path| format!("{base}{path}")));
        self.send_all(uris.map(|uri| self.request(Method::ResourcesRead, json!({"uri": uri})))).await
    }
}

fn only_uris(page: &Observed, key: &str, items: &[Value]) -> Observed {
    let items: Vec<_> = items.iter().map(|item| json!({"uri": item["uri"]})).collect();
    let result = json!({key: items, "cacheScope": page.result().map(|result| &result["cacheScope"])});
    let answer = crate::wire::Answer {
        messages: vec![json!({"id": page.request.id(), "result": result})],
        ..Default::default()
    };
    Exchange { request: page.request.clone(), answer }.into()
}

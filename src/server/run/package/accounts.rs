//! Learns, by reading, what existing accounts have, so that other accounts can be asked for it.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};

use super::Callers;
use crate::server::check::package::uris::package_of;
use crate::server::observation::INVENTED;
use crate::server::probe::{Client, Context};
use crate::server::run::audit::side_listing;
use crate::server::target::Caller;
use crate::transport::MIB;
use crate::wire::Method;

/// Files are kept to compare `search` with; a larger one is verified by its digest alone.
const MAX_FILE: u64 = MIB as u64;
const MAX_KEPT: u64 = 128 * MIB as u64;

impl Callers {
    pub(super) async fn learn(accounts: &[Caller], context: Context<'_>) -> Result<Self> {
        let (mut callers, mut kept) = (Self { accounts: accounts.to_vec(), ..Self::default() }, 0);
        for caller in callers.accounts.iter_mut().filter(|caller| caller.flag) {
            let client = Client::connect(&caller.endpoint, context)?;
            let listing = side_listing(&client).await;
            let mut wanted = Vec::new();
            for (entry, package) in
                listing.entries.iter().filter_map(|entry| Some((entry, package_of(&entry.uri)?)))
            {
                if !caller.sees.contains(&package) && !caller.never_sees.contains(&package) {
                    caller.sees.push(package.clone());
                }
                let folder = entry.root().splitn(5, '/').last().unwrap_or_default();
                for file in entry.files() {
                    let path = format!("skills/{folder}/{}", file.path());
                    let is_known =
                        callers.packages.get(&package).is_some_and(|files| files.contains_key(&path));
                    if !is_known && file.size().is_some_and(|size| size <= MAX_FILE) {
                        wanted.push((package.clone(), path, entry.uri_of(file)));
                    }
                }
            }
            let mut reads = stream::iter(wanted)
                .map(async |(package, path, file)| {
                    (package, path, client.about(Method::ResourcesRead, &file).await)
                })
                .buffered(context.limits.concurrency);
            while let Some((package, path, read)) = reads.next().await {
                let Some(bytes) = read.bytes() else { continue };
                kept += bytes.len() as u64 + 256;
                ensure!(
                    kept <= MAX_KEPT,
                    "the accounts hold more than the package profile's limit of {} MiB of skill files",
                    MAX_KEPT / MIB as u64
                );
                callers.packages.entry(package).or_default().insert(path, bytes.to_vec().into());
            }
        }
        // Of a package that no account is served, only the name is known.
        for package in callers.accounts.iter().flat_map(|caller| &caller.never_sees) {
            callers.packages.entry(package.clone()).or_default();
        }
        Ok(callers)
    }

    /// A URI to try a gate with, even for a caller of whom no skill is known.
    pub(super) fn skill_to_try(&self, caller: &Caller) -> String {
        self.skill_of(caller).unwrap_or_else(|| format!("skill://{INVENTED}/{INVENTED}/{INVENTED}/SKILL.md"))
    }
}

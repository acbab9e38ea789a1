//! Tries the endpoint as a page in a browser would.

use anyhow::Result;

use super::OpenedServer;
use crate::server::check;
use crate::server::probe::cors::{self, Visit};
use crate::server::probe::guard::Token;
use crate::transport::Endpoint;

impl OpenedServer<'_> {
    pub(super) async fn cors(&self) -> Result<()> {
        let (endpoint, context) = (&self.client.endpoint, self.client.context);
        let Endpoint::Http(address) = endpoint else { return Ok(()) };
        if context.halted.get() {
            return Ok(());
        }
        let needed = check::cors::needed_headers(&self.survey, address.credentials.has_authorization());
        let visits = cors::visits(&self.client, address, &self.survey.template, &needed).await?;
        if let Some(transcript) = context.transcript {
            for exchange in visits.iter().flat_map(Visit::exchanges) {
                transcript.note(transcript.new_connection(), endpoint, Some(&Token::None), exchange);
            }
        }
        // These requests have no credentials, so a guarded server has another reason to refuse them.
        if !address.has_credentials() && self.survey.request(self.survey.template.method()).is_some() {
            for visit in &visits {
                check::cors::served_or_forbidden(context.ledger, &visit.request);
            }
        }
        check::cors::check(context.ledger, &visits, &needed);
        Ok(())
    }
}

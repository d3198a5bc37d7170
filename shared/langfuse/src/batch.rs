//! Posts several things in one request, to a route that accepts or refuses each by itself.

use af_model::fault::FaultKind;
use af_remote::excerpt;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Langfuse;
use crate::http::{OnTimeout, RequestError};

/// The reply, whose status is 207 even when everything was refused.
#[derive(Deserialize)]
struct BatchReply {
    #[serde(default)]
    errors: Vec<Value>,
}

impl Langfuse {
    /// Sends events to the ingestion route, and fails if any of them is refused.
    pub(crate) async fn ingest(
        &self,
        events: Vec<Value>,
        on_timeout: OnTimeout,
    ) -> Result<(), RequestError> {
        self.post_batch("ingestion", &json!({"batch": events}), on_timeout)
            .await
    }

    /// Posts `body`, and fails if any part of it is refused.
    pub(crate) async fn post_batch(
        &self,
        path: &str,
        body: &Value,
        on_timeout: OnTimeout,
    ) -> Result<(), RequestError> {
        let add_body = |request: RequestBuilder| request.json(body);
        let reply: BatchReply = self.http.post(path, on_timeout, add_body).await?;
        let Some(error) = reply.errors.first() else {
            return Ok(());
        };
        let reason = excerpt(&error.to_string(), "");
        let message = format!("{} refused it: {reason}", self.http.name());
        Err(RequestError::Fatal(FaultKind::Outage.because(message)))
    }
}

//! Writes scores, in such a way that sending one again replaces it.

use af_model::fault::Result;
use af_model::text::digest;
use af_model::time::Time;
use serde_json::{Value, json};

use crate::Langfuse;
use crate::http::RequestError;
use crate::query::iso;

/// A score for a trace or a session.
#[derive(Clone, Debug, PartialEq)]
pub struct Score<'a> {
    /// Who gives the score. Scores with one author, name, target and time are the same score.
    pub author: &'a str,
    /// The name under which Langfuse shows it.
    pub name: String,
    /// The trace that is scored. Without one, the score is the session's.
    pub trace_id: Option<&'a str>,
    /// The session that is scored, or that the trace is in.
    pub session_id: &'a str,
    /// The time of the turn. Langfuse tells scores apart by their date, so it is never the present.
    pub at: Time,
    /// The environment of what is scored.
    pub environment: Option<&'a str>,
    /// The score itself.
    pub value: f64,
    /// The reason for the score.
    pub comment: &'a str,
}

impl Score<'_> {
    fn body(&self) -> Value {
        let (target_key, target) = match self.trace_id {
            Some(trace_id) => ("traceId", trace_id),
            None => ("sessionId", self.session_id),
        };
        // The time is part of the id, since a session that crosses midnight is judged on each day.
        let id = digest(&[self.author, &self.name, target, &iso(self.at)], 32);
        json!({
            "id": id,
            target_key: target,
            "name": self.name,
            "value": self.value,
            "dataType": "NUMERIC",
            "comment": self.comment,
            "environment": self.environment.unwrap_or("default"),
        })
    }

    fn ingestion_event(&self) -> Value {
        let body = self.body();
        json!({"id": body["id"], "type": "score-create", "timestamp": iso(self.at), "body": body})
    }
}

impl Langfuse {
    /// Writes `scores` in one request, so the caller keeps them well under the route's 3.5 MB.
    pub async fn write_scores(&self, scores: &[Score<'_>]) -> Result<()> {
        let events = scores.iter().map(Score::ingestion_event).collect();
        match self.ingest(events).await {
            Ok(()) => Ok(()),
            // A server that has dropped the ingestion route still takes scores singly.
            Err(RequestError::NoSuchRoute) => self.write_scores_singly(scores).await,
            Err(error) => Err(self.http.fault(error)),
        }
    }

    async fn write_scores_singly(&self, scores: &[Score<'_>]) -> Result<()> {
        for score in scores {
            let body = score.body();
            self.http
                .post::<Value>("scores", |request| request.json(&body))
                .await
                .map_err(|error| self.http.fault(error))?;
        }
        Ok(())
    }
}

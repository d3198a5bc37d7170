//! Writes scores, so that sending one again replaces it.

use af_model::fault::Result;
use af_model::text::digest;
use af_model::window::Time;
use serde_json::{Value, json};

use crate::Langfuse;
use crate::http::Failure;
use crate::query::iso;

#[derive(Clone, Debug, PartialEq)]
pub struct Score<'a> {
    /// Who gives it. Scores of one author, name and target are the same score.
    pub author: &'a str,
    pub name: String,
    /// Without one, the score is the session's.
    pub trace_id: Option<&'a str>,
    pub session_id: &'a str,
    /// Langfuse tells scores apart by their date too, so this is the turn's time and never the present.
    pub at: Time,
    pub environment: Option<&'a str>,
    pub value: f64,
    pub comment: &'a str,
}

impl Score<'_> {
    fn body(&self) -> Value {
        let (key, target) = self
            .trace_id
            .map_or(("sessionId", self.session_id), |id| ("traceId", id));
        // A session that crosses midnight is judged once for each day.
        let id = digest(&[self.author, &self.name, target, &iso(self.at)], 32);
        json!({
            "id": id,
            key: target,
            "name": self.name,
            "value": self.value,
            "dataType": "NUMERIC",
            "comment": self.comment,
            "environment": self.environment.unwrap_or("default"),
        })
    }
}

impl Langfuse {
    /// One request, so the caller keeps `scores` well under the route's 3.5 MB.
    pub async fn write_scores(&self, scores: &[Score<'_>]) -> Result<()> {
        let event = |score: &Score| {
            let body = score.body();
            json!({"id": body["id"], "type": "score-create", "timestamp": iso(score.at), "body": body})
        };
        match self
            .ingest(&json!({"batch": scores.iter().map(event).collect::<Vec<_>>()}))
            .await
        {
            // A server that has dropped the batch route still takes them one by one.
            Err(Failure::NoSuchRoute) => {}
            other => return other.map_err(|failure| self.http.fault(failure)),
        }
        for body in scores.iter().map(Score::body) {
            self.http
                .post::<Value>("scores", |request| request.json(&body))
                .await
                .map_err(|failure| self.http.fault(failure))?;
        }
        Ok(())
    }
}

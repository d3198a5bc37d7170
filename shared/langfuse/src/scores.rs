//! Writes scores, in such a way that sending one again replaces it.

use af_model::fault::Result;
use af_model::time::Time;
use serde_json::{Value, json};

use crate::http::{OnTimeout, RequestError};
use crate::query::iso;
use crate::{Langfuse, Version, lock};

/// The server stores each score as an object before it answers, and its queue is production's too.
/// This many also stay under the 1 MB that a request may have.
pub const MAX_SCORES_PER_REQUEST: usize = 100;
/// If a request with no more than this many times out, its size is not the cause.
const SMALL_REQUEST_SCORES: usize = 16;

/// A score for a trace or a session.
#[derive(Clone, Debug, PartialEq)]
pub struct Score<'a> {
    /// A score replaces an earlier one with the same id, name and date.
    pub id: String,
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

/// The routes that take scores, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ScoreRoute {
    /// `/scores` takes a list, on later releases of version 4.
    List,
    /// `/ingestion` takes a list of events, on the releases before those.
    Ingestion,
    /// `/scores` takes one score, and dates it by its arrival.
    Single,
}

/// What has been learnt about how a server takes scores.
#[derive(Clone, Copy)]
pub(crate) struct ScoreWriting {
    route: ScoreRoute,
    /// It is halved whenever the server cannot take so many in time.
    per_request: usize,
}

impl Default for ScoreWriting {
    fn default() -> Self {
        Self {
            route: ScoreRoute::List,
            per_request: MAX_SCORES_PER_REQUEST,
        }
    }
}

impl Score<'_> {
    fn body(&self) -> Value {
        let (target_key, target) = match self.trace_id {
            Some(trace_id) => ("traceId", trace_id),
            None => ("sessionId", self.session_id),
        };
        json!({
            "id": self.id,
            target_key: target,
            "name": self.name,
            "value": self.value,
            "dataType": "NUMERIC",
            "comment": self.comment,
            "environment": self.environment.unwrap_or("default"),
        })
    }

    fn list_element(&self) -> Value {
        let mut body = self.body();
        body["timestamp"] = iso(self.at).into();
        body
    }

    fn ingestion_event(&self) -> Value {
        let body = self.body();
        json!({"id": self.id, "type": "score-create", "timestamp": iso(self.at), "body": body})
    }
}

impl Langfuse {
    /// Writes `scores`, one request after another, by the newest route that the server has.
    pub async fn write_scores(&self, mut scores: &[Score<'_>]) -> Result<()> {
        if self.version().await? == Version::V3 {
            self.fall_back_to(ScoreRoute::Ingestion);
        }
        while !scores.is_empty() {
            let ScoreWriting { route, per_request } = *lock(&self.score_writing);
            let count = match route {
                ScoreRoute::List | ScoreRoute::Ingestion => scores.len().min(per_request),
                ScoreRoute::Single => 1,
            };
            let (first, rest) = scores.split_at(count);
            match (self.post_scores(route, first).await, route) {
                (Ok(()), _) => scores = rest,
                (Err(RequestError::TooLarge(_)), _) if count > 1 => self.send_at_most(count / 2),
                (Err(RequestError::NoSuchRoute | RequestError::Invalid(_)), ScoreRoute::List) => {
                    self.fall_back_to(ScoreRoute::Ingestion);
                }
                (Err(RequestError::NoSuchRoute), ScoreRoute::Ingestion) => {
                    self.fall_back_to(ScoreRoute::Single);
                }
                (Err(error), _) => return Err(self.http.fault(error)),
            }
        }
        Ok(())
    }

    async fn post_scores(
        &self,
        route: ScoreRoute,
        scores: &[Score<'_>],
    ) -> std::result::Result<(), RequestError> {
        let on_timeout = if scores.len() > SMALL_REQUEST_SCORES {
            OnTimeout::SendLess
        } else {
            OnTimeout::Retry
        };
        match route {
            ScoreRoute::List => {
                let list = scores.iter().map(Score::list_element).collect();
                self.post_batch("scores", &list, on_timeout).await
            }
            ScoreRoute::Ingestion => {
                let events = scores.iter().map(Score::ingestion_event).collect();
                self.ingest(events, on_timeout).await
            }
            ScoreRoute::Single => {
                self.post_batch("scores", &scores[0].body(), on_timeout)
                    .await
            }
        }
    }

    fn fall_back_to(&self, route: ScoreRoute) {
        let mut writing = lock(&self.score_writing);
        writing.route = writing.route.max(route);
    }

    fn send_at_most(&self, count: usize) {
        let mut writing = lock(&self.score_writing);
        writing.per_request = writing.per_request.min(count);
    }
}

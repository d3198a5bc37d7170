//! Counts a project's rows in a window, with one request.

use af_model::fault::Result;
use af_model::run::RowCount;
use af_model::time::Window;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::RequestError;
use crate::query::{Detail, Query, Route, iso};
use crate::{Langfuse, Version};

#[derive(Deserialize)]
struct MetricsReply {
    data: Vec<CountRow>,
}

#[derive(Deserialize)]
struct CountRow {
    /// The name joins the aggregation and the measure. The number may come as a text.
    count_count: Value,
}

impl Langfuse {
    /// Counts every agent's rows in `window`. Returns `None` if the server gives no count.
    pub async fn count_rows(&self, window: Window) -> Result<Option<RowCount>> {
        let count = match self.version().await? {
            Version::V3 => self.count_traces(window).await,
            Version::V4 => self.count_observations(window).await,
        };
        count.map_err(|error| self.http.fault(error))
    }

    async fn count_traces(
        &self,
        window: Window,
    ) -> std::result::Result<Option<RowCount>, RequestError> {
        let parameters = Query::all(window, Detail::Light).parameters(Route::Traces, window, 1);
        let page = self.http.list(Route::Traces, &parameters).await?;
        Ok(page.total_items.map(|total| RowCount::Traces(total as u64)))
    }

    async fn count_observations(
        &self,
        window: Window,
    ) -> std::result::Result<Option<RowCount>, RequestError> {
        let query = json!({
            "view": "observations",
            "dimensions": [],
            "metrics": [{"measure": "count", "aggregation": "count"}],
            "filters": [],
            "fromTimestamp": iso(window.start),
            "toTimestamp": iso(window.end),
        });
        let parameters = vec![("query", query.to_string())];
        let reply: MetricsReply = self.http.get("v2/metrics", &parameters).await?;
        let count = match reply.data.first().map(|row| &row.count_count) {
            Some(Value::String(digits)) => digits.parse().ok(),
            Some(number) => number.as_u64(),
            None => Some(0),
        };
        Ok(count.map(RowCount::Observations))
    }
}

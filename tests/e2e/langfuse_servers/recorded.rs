//! Replays exchanges that were recorded from Langfuse's own server code against the stand-in.
//!
//! The recordings are sample data, so this is skipped without them.

use std::collections::BTreeSet;
use std::path::Path;

use af_standins::langfuse::{Langfuse, PUBLIC_KEY, SECRET_KEY};
use reqwest::{Client, Method};
use serde::Deserialize;
use serde_json::Map;

use super::*;
use crate::captured::sample_data;

/// The recordings of one server, in the order in which they were made.
const FILES: [&str; 5] = ["seed", "night", "reads", "scores", "errors"];
/// These keys of a row hold the server's own ids, clock and price list, so only their presence is
/// compared.
const SERVERS_OWN_KEYS: [&str; 18] = [
    "projectId",
    "htmlPath",
    "createdAt",
    "updatedAt",
    "modelId",
    "modelParameters",
    "inputPrice",
    "outputPrice",
    "totalPrice",
    "costDetails",
    "inputCost",
    "outputCost",
    "totalCost",
    "calculatedInputCost",
    "calculatedOutputCost",
    "calculatedTotalCost",
    "usagePricingTierId",
    "usagePricingTierName",
];

#[derive(Deserialize)]
struct Exchange {
    case: String,
    request: RecordedRequest,
    response: Response,
}

#[derive(Deserialize)]
struct RecordedRequest {
    method: String,
    path: String,
    query: Map<String, Value>,
    body: Value,
}

#[derive(Debug, Deserialize)]
struct Response {
    status: u16,
    body: Value,
}

impl Exchange {
    /// The evaluator reads no scores and makes no score configs, so the stand-in does not either.
    fn is_of_an_unused_route(&self) -> bool {
        let RecordedRequest { method, path, .. } = &self.request;
        path.ends_with("/score-configs") || (method == "GET" && path.ends_with("/scores"))
    }

    /// Rows of one millisecond fall on either side of an offset by chance, unless they are ordered.
    fn has_arbitrary_rows(&self) -> bool {
        let query = &self.request.query;
        query.contains_key("page") && !query.contains_key("orderBy")
    }

    /// A client ignores the answer to spans, and the rows of a probe. The real server queues a
    /// write, so a probe does not see the audit trace that the stand-in shows at once.
    fn has_ignored_body(&self) -> bool {
        let limit = self.request.query.get("limit");
        let is_probe = self.case.starts_with("run-agents") && limit == Some(&json!("1"));
        is_probe || self.request.path.contains("/otel/")
    }
}

struct Replay {
    langfuse: Langfuse,
    client: Client,
    /// A cursor is the server's own, so the stand-in's last one takes the place of a recorded one.
    cursor: Value,
}

impl Replay {
    /// Sends the request, under the conditions that its case describes.
    async fn send(&mut self, Exchange { case, request, .. }: &Exchange) -> Response {
        let is_out_of_memory = case.contains("out of memory");
        let max_window = is_out_of_memory.then_some(std::time::Duration::ZERO);
        self.langfuse
            .faults(|faults| faults.max_window = max_window);
        let mut query = request.query.clone();
        if case == "next page" {
            query["cursor"] = self.cursor.take();
        } else if case.contains("an address past") {
            query.insert("name".into(), "n".repeat(17_000).into());
        }

        let method: Method = request.method.parse().unwrap();
        let url = self.langfuse.url() + &request.path;
        let mut builder = self.client.request(method, url).query(&query);
        if case.contains("a body past") {
            builder = builder.json(&"b".repeat(5 << 20));
        } else if !request.body.is_null() {
            builder = builder.json(&request.body);
        }
        if case.contains("wrong") && case.contains("key") {
            builder = builder.basic_auth(PUBLIC_KEY, Some("wrong"));
        } else if case != "no key" {
            builder = builder.basic_auth(PUBLIC_KEY, Some(SECRET_KEY));
        }
        let response = builder.send().await.unwrap();
        let status = response.status().as_u16();
        let body: Value = response.json().await.unwrap_or_default();
        self.cursor = body["meta"]["cursor"].clone();
        Response { status, body }
    }
}

fn keys(object: &Value) -> BTreeSet<&String> {
    object.as_object().into_iter().flat_map(Map::keys).collect()
}

/// Lists how the stand-in's response differs from the real one.
fn differences(exchange: &Exchange, ours: &Response) -> Vec<String> {
    let path = &exchange.request.path;
    let real = &exchange.response;
    if real.status != ours.status {
        return vec![format!("status {}, not {}", ours.status, real.status)];
    }
    if real.status == 200 && exchange.has_ignored_body() {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut compare = |what: &str, real: Value, ours: Value| {
        if with_floats(&real) != with_floats(&ours) {
            found.push(format!("{what} is {ours}, not {real}"));
        }
    };
    compare("the reply", outline(&real.body), outline(&ours.body));
    if path.ends_with("/projects") || exchange.has_arbitrary_rows() {
        return found;
    }
    for (real, ours) in sorted_rows(&real.body).zip(sorted_rows(&ours.body)) {
        compare("a row", json!(keys(real)), json!(keys(ours)));
        for key in keys(real) {
            if !SERVERS_OWN_KEYS.contains(&key.as_str()) {
                let what = format!("{key} of {}", real["name"]);
                compare(&what, real[key].clone(), ours[key].clone());
            }
        }
    }
    found
}

/// Returns the value with every number as a float, since JavaScript writes `1.0` as `1`.
fn with_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(with_floats).collect(),
        Value::Object(fields) => {
            let convert = |(key, field): (&String, &Value)| (key.clone(), with_floats(field));
            fields.iter().map(convert).collect()
        }
        _ => value.clone(),
    }
}

/// Returns all that a client relies on in a reply, except for its rows.
fn outline(body: &Value) -> Value {
    let ids_in = |key: &str| -> BTreeSet<_> {
        let events = body[key].as_array().into_iter().flatten();
        events.filter_map(|event| event["id"].as_str()).collect()
    };
    let mut meta = body["meta"].clone();
    if let Some(cursor) = meta.get_mut("cursor") {
        *cursor = "any".into();
    }
    json!({
        "keys": keys(body),
        "meta": meta,
        "rows": body["data"].as_array().map(Vec::len),
        "version": body["version"],
        "error": body["error"].as_str(),
        "accepted": ids_in("successes"),
        "refused": ids_in("errors"),
    })
}

/// Returns a page's rows by id, since rows of one millisecond come in no fixed order.
fn sorted_rows(body: &Value) -> impl Iterator<Item = &Value> {
    let mut rows: Vec<_> = body["data"].as_array().into_iter().flatten().collect();
    rows.sort_by_key(|row| row["id"].as_str());
    rows.into_iter()
}

/// Asserts that each of the evaluator's scores that the server lists is stored alike.
fn assert_scores_are_alike(langfuse: &Langfuse, listed: &Value) {
    let stored = langfuse.scores();
    for real in sorted_rows(listed) {
        // The single score is dated by its arrival.
        let name = text(&real["name"]);
        if name.starts_with("offline_") && name != "offline_single" {
            let ours = stored.iter().find(|ours| ours["id"] == real["id"]).unwrap();
            assert_eq!(number(&ours["value"]), number(&real["value"]));
            for key in ["name", "timestamp", "environment"] {
                assert_eq!(ours[key], real[key]);
            }
        }
    }
}

fn exchanges(folder: &Path, prefix: &str) -> Vec<Exchange> {
    let read = |file| std::fs::read_to_string(folder.join(format!("{prefix}-{file}.jsonl")));
    let texts = FILES.map(|file| read(file).unwrap());
    texts.iter().flat_map(|text| parse_lines(text)).collect()
}

#[tokio::test]
async fn the_stand_in_answers_as_langfuses_own_code_did() {
    let Some(folder) = sample_data("langfuse-recorded") else {
        return;
    };
    let mut found = Vec::new();
    for (version, prefix) in [(Version::V3, "v3"), (Version::V4, "v4")] {
        let mut replay = Replay {
            langfuse: Langfuse::start(version, Data::default()),
            client: Client::builder().no_proxy().build().unwrap(),
            cursor: Value::Null,
        };
        let mut replayed = 0;
        for exchange in exchanges(&folder, prefix) {
            let Exchange {
                case,
                request,
                response,
            } = &exchange;
            if exchange.is_of_an_unused_route() {
                assert_scores_are_alike(&replay.langfuse, &response.body);
                continue;
            }
            let ours = replay.send(&exchange).await;
            for difference in differences(&exchange, &ours) {
                found.push(format!("{prefix} {} ({case}): {difference}", request.path));
            }
            replayed += 1;
        }
        assert!(replayed > 40, "{replayed}");
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

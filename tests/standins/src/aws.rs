//! A scripted server for the AWS services that speak JSON, such as Step Functions.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http::{Incoming, Reply, Server, lock};

struct AwsCall {
    /// The name of the action, such as `DescribeExecution`.
    action: String,
    body: Value,
}

pub struct Aws {
    server: Server,
    calls: Arc<Mutex<Vec<AwsCall>>>,
}

impl Aws {
    /// Starts the server. The script answers each call with a body, or with the name of an error.
    pub fn start(
        script: impl Fn(&str, &Value) -> Result<Value, &'static str> + Send + Sync + 'static,
    ) -> Self {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let script = Arc::new(script);
        let log = Arc::clone(&calls);
        let respond = move |incoming: Incoming| {
            let action = incoming
                .header("x-amz-target")
                .and_then(|target| target.rsplit('.').next())
                .unwrap_or_default();
            let body = serde_json::from_slice(&incoming.body).unwrap_or_default();
            let reply = match script(action, &body) {
                Ok(answer) => Reply::json(200, answer),
                Err(name) => Reply::json(
                    400,
                    json!({"__type": name, "message": format!("scripted {name}")}),
                ),
            };
            lock(&log).push(AwsCall {
                action: action.to_owned(),
                body,
            });
            std::future::ready(reply)
        };
        Self {
            server: Server::start(0, respond).expect("a free loopback port"),
            calls,
        }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Returns the bodies of the calls to one action.
    pub fn calls(&self, action: &str) -> Vec<Value> {
        lock(&self.calls)
            .iter()
            .filter(|call| call.action == action)
            .map(|call| call.body.clone())
            .collect()
    }
}

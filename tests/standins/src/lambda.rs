//! Runs one function binary under a stand-in for Lambda's runtime API.

use std::process::{Child, Command};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::http::{Incoming, Reply, Server, lock};

const GIVE_UP: Duration = Duration::from_secs(300);

/// A warm instance. It takes one invocation at a time, as on Lambda.
pub struct Function {
    child: Child,
    events: tokio::sync::mpsc::UnboundedSender<(Value, Duration)>,
    results: Mutex<mpsc::Receiver<Result<Value, Value>>>,
    _server: Server,
}

impl Function {
    pub fn start(mut command: Command) -> Self {
        let (events, waiting) = tokio::sync::mpsc::unbounded_channel::<(Value, Duration)>();
        let (report, results) = mpsc::channel();
        let waiting = Arc::new(tokio::sync::Mutex::new(waiting));
        let respond = move |incoming: Incoming| {
            let (waiting, report) = (Arc::clone(&waiting), report.clone());
            async move {
                let path = incoming.uri.path();
                if !path.ends_with("/next") {
                    let body = serde_json::from_slice(&incoming.body).unwrap_or_default();
                    let _ = report.send(if path.ends_with("/response") {
                        Ok(body)
                    } else {
                        Err(body)
                    });
                    return Reply::json(202, Value::Null);
                }
                let Some((event, limit)) = waiting.lock().await.recv().await else {
                    return Reply::json(500, Value::Null);
                };
                let deadline = (SystemTime::now() + limit)
                    .duration_since(SystemTime::UNIX_EPOCH)
                    .unwrap_or_default();
                Reply::json(200, event)
                    .header("lambda-runtime-aws-request-id", fastrand::u64(..))
                    .header("lambda-runtime-deadline-ms", deadline.as_millis())
                    .header(
                        "lambda-runtime-invoked-function-arn",
                        "arn:aws:lambda:us-east-1:000000000000:function:f",
                    )
            }
        };
        let server = Server::start(0, respond).expect("a free loopback port");
        command
            .env(
                "AWS_LAMBDA_RUNTIME_API",
                server.url().trim_start_matches("http://"),
            )
            .envs([
                ("AWS_LAMBDA_FUNCTION_NAME", "f"),
                ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "512"),
                ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
            ]);
        let child = command
            .spawn()
            .expect("a function binary; `tests/run` builds them");
        Self {
            child,
            events,
            results: Mutex::new(results),
            _server: server,
        }
    }

    /// The function's response, or its `errorType` and `errorMessage`. `limit` sets the deadline that it is told.
    pub fn invoke(&self, event: &Value, limit: Duration) -> Result<Value, Value> {
        let results = lock(&self.results);
        self.events
            .send((event.clone(), limit))
            .expect("a running server");
        results
            .recv_timeout(GIVE_UP)
            .expect("an answer from the function")
    }

    pub fn process_id(&self) -> u32 {
        self.child.id()
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

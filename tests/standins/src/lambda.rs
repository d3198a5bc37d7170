//! Runs one function binary under a stand-in for Lambda's runtime API.

use std::process::{Child, Command};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::http::{Incoming, Reply, Server, lock};

/// A function that has not answered by then is taken to hang.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(300);
const FUNCTION_ARN: &str = "arn:aws:lambda:us-east-1:000000000000:function:f";

/// A warm instance. It takes one invocation at a time, as on Lambda.
pub struct Function {
    child: Child,
    invocations: UnboundedSender<Invocation>,
    results: Mutex<mpsc::Receiver<Result<Value, Value>>>,
    _server: Server,
}

struct Invocation {
    event: Value,
    time_limit: Duration,
}

/// The server's ends of the two channels.
struct RuntimeApi {
    invocations: tokio::sync::Mutex<UnboundedReceiver<Invocation>>,
    results: mpsc::Sender<Result<Value, Value>>,
}

impl Function {
    pub fn start(mut command: Command) -> Self {
        let (invocations, pending) = unbounded_channel();
        let (report, results) = mpsc::channel();
        let api = Arc::new(RuntimeApi {
            invocations: tokio::sync::Mutex::new(pending),
            results: report,
        });
        let server = Server::start(0, move |incoming| Arc::clone(&api).respond(incoming))
            .expect("a free loopback port");
        let address = server.url().replace("http://", "");
        let child = command
            .env("AWS_LAMBDA_RUNTIME_API", address)
            .env("AWS_LAMBDA_FUNCTION_NAME", "f")
            .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "512")
            .env("AWS_LAMBDA_FUNCTION_VERSION", "1")
            .spawn()
            .expect("a function binary; `tests/run` builds them");
        Self {
            child,
            invocations,
            results: Mutex::new(results),
            _server: server,
        }
    }

    /// Returns the most memory that the function has had resident, as Linux reports it.
    pub fn peak_megabytes(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let line = status.lines().find(|line| line.starts_with("VmHWM"))?;
        let kilobytes: u64 = line.split_whitespace().nth(1)?.parse().ok()?;
        Some(kilobytes / 1024)
    }

    /// Returns the function's response, or its `errorType` and `errorMessage`. The function is told
    /// that its deadline is `time_limit` away.
    pub fn invoke(&self, event: &Value, time_limit: Duration) -> Result<Value, Value> {
        let results = lock(&self.results);
        let invocation = Invocation {
            event: event.clone(),
            time_limit,
        };
        self.invocations.send(invocation).expect("a running server");
        results
            .recv_timeout(RESPONSE_TIMEOUT)
            .expect("an answer from the function")
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl RuntimeApi {
    async fn respond(self: Arc<Self>, incoming: Incoming) -> Reply {
        let path = incoming.uri.path();
        if path.ends_with("/next") {
            return self.next_invocation().await;
        }
        let body = serde_json::from_slice(&incoming.body).unwrap_or_default();
        let result = if path.ends_with("/response") {
            Ok(body)
        } else {
            Err(body)
        };
        let _ = self.results.send(result);
        Reply::json(202, Value::Null)
    }

    async fn next_invocation(&self) -> Reply {
        let Some(invocation) = self.invocations.lock().await.recv().await else {
            return Reply::json(500, Value::Null);
        };
        let deadline = (SystemTime::now() + invocation.time_limit)
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        Reply::json(200, invocation.event)
            .header("lambda-runtime-aws-request-id", fastrand::u64(..))
            .header("lambda-runtime-deadline-ms", deadline.as_millis())
            .header("lambda-runtime-invoked-function-arn", FUNCTION_ARN)
    }
}

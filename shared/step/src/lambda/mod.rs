//! Makes a step a Lambda function: its settings and secrets, its deadline, its log, and the names
//! of its errors.

mod secrets;
mod warm;

use std::convert::Infallible;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Level};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use self::warm::WarmState;
use crate::{Context, FaultKind, Result};

/// A step is told to stop this long before the deadline, so that the calls in flight can finish and
/// its work can be saved.
const DEADLINE_MARGIN: Duration = Duration::from_secs(45);

/// Serves a step that keeps nothing between invocations but its context.
pub fn serve<Request: DeserializeOwned, Response: Serialize>(
    step: impl AsyncFn(&Context, &Request) -> Result<Response>,
) -> ExitCode {
    serve_warm(
        |_| Ok(()),
        async |(), context, request, _| step(context, request).await,
    )
}

/// Serves a step whose state, which `prepare` makes, is kept between invocations. The step's token
/// is cancelled near the deadline.
pub fn serve_warm<State, Request: DeserializeOwned, Response: Serialize>(
    prepare: impl Fn(&Context) -> Result<State>,
    step: impl AsyncFn(&State, &Context, &Request, &CancellationToken) -> Result<Response>,
) -> ExitCode {
    start_log();
    let warm = Mutex::new(WarmState::new());
    let invoke = async |event: LambdaEvent<Value>| {
        let stop = CancellationToken::new();
        let time_to_work = time_to_work(event.context.deadline, SystemTime::now());
        let work = async {
            let request = parse_request(event.payload)?;
            let mut warm = warm.lock().await;
            let ready = warm.refresh(&prepare).await?;
            step(&ready.state, &ready.context, &request, &stop).await
        };
        tokio::select! {
            outcome = work => outcome,
            never = cancel_after(time_to_work, &stop) => match never {},
        }
    };
    let handler = service_fn(|event: LambdaEvent<Value>| {
        let span = span_of(&event);
        log_outcome(invoke(event)).instrument(span)
    });
    match block_on(lambda_runtime::run(handler)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("the Lambda runtime stopped: {error}");
            ExitCode::FAILURE
        }
    }
}

type RuntimeResult = std::result::Result<(), lambda_runtime::Error>;

/// A function has at most one processor, so it needs only one thread.
fn block_on(future: impl Future<Output = RuntimeResult>) -> RuntimeResult {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(future)
}

fn start_log() {
    let json = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false);
    // What a library logs has not been checked for secrets, so only our own crates are logged.
    let our_crates = Targets::new().with_target("af_", Level::INFO);
    tracing_subscriber::registry()
        .with(json)
        .with(our_crates)
        .init();
}

fn parse_request<Request: DeserializeOwned>(payload: Value) -> Result<Request> {
    serde_json::from_value(payload).map_err(|error| {
        FaultKind::BadRequest.because(format!("the input cannot be used: {error}"))
    })
}

fn span_of(event: &LambdaEvent<Value>) -> tracing::Span {
    // Some steps are given the run itself, and others a request that holds it.
    let run = event.payload.get("run").unwrap_or(&event.payload);
    tracing::info_span!(
        "step",
        request_id = event.context.request_id,
        run = run["run_id"].as_str(),
        agent = run["agent_id"].as_str(),
        batch = event.payload["batch"].as_u64(),
    )
}

/// Logs how an invocation ended, and gives an error the name that the retry rules match on.
async fn log_outcome<Response>(
    invocation: impl Future<Output = Result<Response>>,
) -> std::result::Result<Response, Diagnostic> {
    let started = Instant::now();
    let outcome = invocation.await;
    let ms = started.elapsed().as_millis() as u64;
    match &outcome {
        Ok(_) => tracing::info!(ms, "done"),
        Err(fault) if fault.kind == FaultKind::Waiting => tracing::info!(ms, "{fault}"),
        Err(fault) => tracing::error!(ms, error = fault.kind.as_str(), "{fault}"),
    }
    outcome.map_err(|fault| Diagnostic {
        error_type: fault.kind.to_string(),
        error_message: fault.message,
    })
}

/// Returns `None` for a deadline in the past. `cargo lambda watch` sends one in 1970, and means no
/// limit.
fn time_to_work(deadline_ms: u64, now: SystemTime) -> Option<Duration> {
    let deadline = SystemTime::UNIX_EPOCH + Duration::from_millis(deadline_ms);
    let left = deadline.duration_since(now).ok()?;
    Some(left - DEADLINE_MARGIN.min(left / 2))
}

/// Cancels the token after `delay`, if there is one, and never returns.
async fn cancel_after(delay: Option<Duration>, stop: &CancellationToken) -> Infallible {
    if let Some(delay) = delay {
        tokio::time::sleep(delay).await;
        stop.cancel();
    }
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_stops_before_the_deadline_and_1970_means_never() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let seconds = |deadline_ms| time_to_work(deadline_ms, now).map(|time| time.as_secs());
        assert_eq!(seconds(1_800_000_900_000), Some(855));
        assert_eq!(seconds(1_800_000_010_000), Some(5));
        assert_eq!(seconds(600_000), None);
    }
}

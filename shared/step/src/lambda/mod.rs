//! Makes a step a Lambda function: its settings and secrets, its deadline, its log, and its errors' names.

mod secrets;

use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use af_config::{Settings, Variables};
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
pub use tokio_util::sync::CancellationToken as Stop;
use tracing::{Instrument, Level};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use self::secrets::{Secrets, Values};
use crate::{Context, FaultKind, Result};

/// Time left for the calls in flight to finish and for the work to be saved.
const MARGIN: Duration = Duration::from_secs(45);

/// Serves a step that keeps nothing between calls but its context.
pub fn serve<Q: DeserializeOwned, R: Serialize>(
    step: impl AsyncFn(&Context, &Q) -> Result<R>,
) -> ExitCode {
    serve_warm(
        |_| Ok(()),
        async |(), context, request, _| step(context, request).await,
    )
}

/// Serves a step whose state, made by `prepare`, survives warm starts. `Stop` is cancelled near the deadline.
pub fn serve_warm<S, Q: DeserializeOwned, R: Serialize>(
    prepare: impl Fn(&Context) -> Result<S>,
    step: impl AsyncFn(&S, &Context, &Q, &Stop) -> Result<R>,
) -> ExitCode {
    let log = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false);
    // Only our own crates: what a library logs has not been checked for secrets.
    tracing_subscriber::registry()
        .with(log)
        .with(Targets::new().with_target("af_", Level::INFO))
        .init();

    let warm = Mutex::new(Warm {
        secrets: None,
        ready: None,
    });
    let invoke = async |event: LambdaEvent<Value>| {
        let stop = Stop::new();
        let work = async {
            let request = serde_json::from_value(event.payload).map_err(|error| {
                FaultKind::BadRequest.because(format!("the input cannot be used: {error}"))
            })?;
            let mut warm = warm.lock().await;
            let ready = warm.refresh(&prepare).await?;
            step(&ready.state, &ready.context, &request, &stop).await
        };
        tokio::select! {
            result = work => result,
            never = stop_in(time_to_work(event.context.deadline, SystemTime::now()), &stop) => match never {},
        }
    };
    let handler = service_fn(|event: LambdaEvent<Value>| {
        let span = span(&event);
        logged(invoke(event)).instrument(span)
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    match runtime
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(lambda_runtime::run(handler)))
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("the Lambda runtime stopped: {error}");
            ExitCode::FAILURE
        }
    }
}

struct Warm<S> {
    secrets: Option<(Variables, Secrets)>,
    ready: Option<Ready<S>>,
}

struct Ready<S> {
    made_from: Values,
    context: Context,
    state: S,
}

impl<S> Warm<S> {
    /// Secrets are read on every call, so a redrive sees a mended one. Clients are remade only if one changed.
    /// Nothing is set up before the first call, as an error there would reach Step Functions without its name.
    async fn refresh(&mut self, prepare: impl Fn(&Context) -> Result<S>) -> Result<&Ready<S>> {
        let (variables, secrets) = match &mut self.secrets {
            Some(loaded) => loaded,
            empty => {
                let variables = Variables::load_deployed()?;
                let secrets = Secrets::new(&variables)?;
                empty.insert((variables, secrets))
            }
        };
        let values = secrets.read().await?;
        let ready = match self.ready.take().filter(|ready| ready.made_from == values) {
            Some(ready) => ready,
            None => {
                let context = Context::open(Settings::new(
                    variables.clone().under("Secrets Manager", values.clone()),
                )?)
                .await?;
                Ready {
                    made_from: values,
                    state: prepare(&context)?,
                    context,
                }
            }
        };
        Ok(self.ready.insert(ready))
    }
}

fn span(event: &LambdaEvent<Value>) -> tracing::Span {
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

async fn logged<R>(
    invocation: impl Future<Output = Result<R>>,
) -> std::result::Result<R, Diagnostic> {
    let started = Instant::now();
    let result = invocation.await;
    let ms = started.elapsed().as_millis() as u64;
    match &result {
        Ok(_) => tracing::info!(ms, "done"),
        Err(fault) if fault.kind == FaultKind::Waiting => tracing::info!(ms, "{fault}"),
        Err(fault) => tracing::error!(ms, error = fault.kind.as_str(), "{fault}"),
    }
    result.map_err(|fault| Diagnostic {
        error_type: fault.kind.to_string(),
        error_message: fault.message,
    })
}

/// `None` for a deadline in the past: `cargo lambda watch` sends one in 1970, and means no limit.
fn time_to_work(deadline_ms: u64, now: SystemTime) -> Option<Duration> {
    let left = (SystemTime::UNIX_EPOCH + Duration::from_millis(deadline_ms))
        .duration_since(now)
        .ok()?;
    Some(left - MARGIN.min(left / 2))
}

async fn stop_in(time: Option<Duration>, stop: &Stop) -> std::convert::Infallible {
    if let Some(time) = time {
        tokio::time::sleep(time).await;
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
        assert_eq!(
            [1_800_000_900_000, 1_800_000_010_000, 600_000].map(seconds),
            [Some(855), Some(5), None]
        );
    }
}

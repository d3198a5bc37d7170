//! The one retry layer. Its hard question is whether a failure is the item's or the service's: the first
//! makes a verdict unscored, and the second must never. When other calls do not tell, a tiny one is sent to ask.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use af_model::backoff;
use af_model::fault::{Fault, FaultKind};
use af_model::form::{Form, Rubrics, Scope};
use af_model::spend::estimate_tokens;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::provider::{Failure, Reply, Request};
use crate::{Caller, Halt, Llm};

/// Quotas are often by the minute, so a few refusals in a row are no outage, however long they take.
const FEWEST_THROTTLES: u32 = 3;

/// How a request ended, once retrying is over.
pub enum Answer {
    Reply(Reply),
    ContextOverflow,
    Filtered,
    /// It kept failing while the service was up.
    Failed(String),
}

#[derive(Default)]
pub struct Health {
    state: Mutex<State>,
    /// One caller probes while the others wait, so an outage is not hammered.
    probing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// When the most recent of the successful calls set out.
    up_at: Option<Instant>,
    /// When a probe last failed.
    down_at: Option<Instant>,
    /// The first failure since the last success.
    failing_since: Option<Instant>,
    gave_up: Option<(Instant, Fault)>,
}

impl Health {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn succeeded(&self, started: Instant) {
        let mut state = self.state();
        (state.up_at, state.failing_since) = (state.up_at.max(Some(started)), None);
    }

    /// Notes a failure, and says for how long nothing has succeeded.
    fn failed(&self) -> Duration {
        self.state()
            .failing_since
            .get_or_insert_with(Instant::now)
            .elapsed()
    }

    fn give_up(&self, fault: Fault) -> Fault {
        let mut state = self.state();
        (state.gave_up, state.failing_since) = (Some((Instant::now(), fault.clone())), None);
        fault
    }

    /// The fault that ended another call, if that happened after `since`.
    fn check(&self, since: Instant) -> Result<(), Fault> {
        self.state()
            .gave_up
            .as_ref()
            .filter(|(at, _)| *at >= since)
            .map_or(Ok(()), |(_, fault)| Err(fault.clone()))
    }
}

impl Llm {
    pub(crate) async fn complete(
        &self,
        request: &Request<'_>,
        Caller { stop, meter }: Caller<'_>,
    ) -> Result<Answer, Halt> {
        let (began, tokens) = (
            Instant::now(),
            estimate_tokens([&request.form.instructions, request.user]),
        );
        let (mut failures, mut throttles, mut counted_from, mut seen_up) = (0, 0, began, false);
        loop {
            let permit = unless_stopped(stop, self.limiter.acquire(tokens)).await?;
            self.health.check(began).map_err(Halt::Fault)?;
            let (reservation, started) =
                (meter.reserve(tokens).map_err(Halt::Fault)?, Instant::now());
            let answered = self.provider.call(request).await;
            reservation.settle(
                answered
                    .as_ref()
                    .map(|reply| reply.usage)
                    .unwrap_or_default(),
            );
            let (wait, problem) = match answered {
                Ok(reply) => {
                    self.health.succeeded(started);
                    permit.answered(reply.usage.tokens());
                    return Ok(Answer::Reply(reply));
                }
                Err(Failure::Adjusted) => continue,
                Err(Failure::ContextOverflow) => return Ok(Answer::ContextOverflow),
                Err(Failure::Filtered) => return Ok(Answer::Filtered),
                Err(Failure::Fatal(fault)) => return Err(Halt::Fault(self.health.give_up(fault))),
                Err(Failure::Throttled { wait, problem }) => {
                    throttles += 1;
                    if self.health.failed() > self.patience
                        && self.limiter.refused_in_a_row() >= FEWEST_THROTTLES
                    {
                        return Err(Halt::Fault(self.health.give_up(outage(&problem))));
                    }
                    permit.throttled(wait);
                    let wait = wait.unwrap_or_else(|| backoff::delay(throttles, fastrand::f64()));
                    unless_stopped(stop, tokio::time::sleep(wait)).await?;
                    continue;
                }
                Err(Failure::Failed { wait, problem }) => (wait, problem),
                Err(Failure::Rejected(problem)) => {
                    if self.health.state().up_at.is_none() {
                        // Nothing has worked yet, so the others wait until it is known whether anything can.
                        unless_stopped(stop, self.wait_until_up(started, began))
                            .await?
                            .map_err(Halt::Fault)?;
                    }
                    (None, problem)
                }
            };
            drop(permit);
            failures += 1;
            let failed_at = Instant::now();
            // An outage can outlast several slow attempts and end just after the last, so that one counts only
            // if the service was seen to be up both as it set out and after it failed.
            let was_up = std::mem::take(&mut seen_up) || self.health.state().up_at >= Some(started);
            let is_last = failures >= self.max_attempts && was_up;
            if self.health.failed() > self.patience {
                unless_stopped(stop, self.wait_until_up(failed_at, began))
                    .await?
                    .map_err(Halt::Fault)?;
            }
            if !is_last {
                let wait = wait
                    .unwrap_or_default()
                    .max(backoff::delay(failures as u32, fastrand::f64()));
                unless_stopped(stop, tokio::time::sleep(wait)).await?;
            }
            if failures + 1 >= self.max_attempts {
                unless_stopped(stop, self.wait_until_up(failed_at, began))
                    .await?
                    .map_err(Halt::Fault)?;
                seen_up = true;
                if self.health.state().down_at > Some(counted_from) {
                    // Those failures were the service's.
                    (failures, counted_from) = (0, Instant::now());
                } else if is_last {
                    return Ok(Answer::Failed(problem));
                }
            }
        }
    }

    /// Returns once a call that set out after `asked` has succeeded.
    async fn wait_until_up(&self, asked: Instant, began: Instant) -> Result<(), Fault> {
        let _alone = self.health.probing.lock().await;
        let empty = Form::new(
            Scope::Turn,
            &Rubrics {
                turn: String::new(),
                session: String::new(),
                metrics: Vec::new(),
            },
        );
        // Some services accept JSON mode only if the prompt says "JSON".
        let form = Form {
            instructions: "Reply with a JSON object.".to_owned(),
            ..empty
        };
        let (probe, mut probes) = (
            Request {
                form: &form,
                user: "Are you there?",
                max_tokens: 16,
            },
            0,
        );
        while self.health.state().up_at < Some(asked) {
            self.health.check(began)?;
            let started = Instant::now();
            let (wait, problem) = match self.provider.call(&probe).await {
                Ok(_) | Err(Failure::ContextOverflow | Failure::Filtered) => {
                    self.health.succeeded(started);
                    break;
                }
                Err(Failure::Adjusted) => continue,
                Err(Failure::Fatal(fault)) => return Err(self.health.give_up(fault)),
                Err(Failure::Rejected(problem)) => {
                    let message = format!(
                        "the judge rejects every request: {problem}. Check LLM_MODEL and the LLM profile"
                    );
                    return Err(self
                        .health
                        .give_up(FaultKind::Misconfigured.because(message)));
                }
                Err(Failure::Throttled { wait, problem }) => (wait, problem),
                Err(Failure::Failed { wait, problem }) => {
                    self.health.state().down_at = Some(Instant::now());
                    (wait, problem)
                }
            };
            if self.health.failed() > self.patience {
                return Err(self.health.give_up(outage(&problem)));
            }
            probes += 1;
            let wait = wait
                .unwrap_or_default()
                .max(backoff::delay(probes, fastrand::f64()));
            tracing::warn!(
                "the judge is not answering: {problem}; trying again in {:.1} s",
                wait.as_secs_f64()
            );
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }
}

async fn unless_stopped<T>(
    stop: &CancellationToken,
    wait: impl Future<Output = T>,
) -> Result<T, Halt> {
    stop.run_until_cancelled(wait)
        .await
        .filter(|_| !stop.is_cancelled())
        .ok_or(Halt::Stopped)
}

fn outage(problem: &str) -> Fault {
    FaultKind::Outage.because(format!(
        "the judge is not answering: {problem}. Run again once it is back; recorded verdicts are kept"
    ))
}

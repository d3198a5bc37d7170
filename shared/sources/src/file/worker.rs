//! A thread that owns some state, and runs jobs on it for async callers.
//!
//! Parsing can take minutes, and on an async thread it would hold up the run's heartbeat and its
//! deadline. One thread is used rather than tokio's blocking pool, because the allocator keeps
//! freed memory for each thread that has parsed a large row.

use std::sync::mpsc;
use std::thread;

use af_model::fault::{Fault, FaultKind, Result};
use tokio::sync::oneshot;

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

/// The handle on the thread. Dropping it ends the thread, and with it the state.
pub struct Worker<S> {
    jobs: mpsc::Sender<Job<S>>,
}

/// Tells a job whether its caller is still waiting.
pub trait Caller {
    /// Returns whether the caller's future has been dropped. The job should then return soon, and
    /// nobody will see what it returns.
    fn has_left(&self) -> bool;
}

impl<T> Caller for oneshot::Sender<T> {
    fn has_left(&self) -> bool {
        self.is_closed()
    }
}

impl<S: Default + 'static> Worker<S> {
    /// Starts the thread, with the default state.
    pub fn start() -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job<S>>();
        let run_jobs = move || {
            let mut state = S::default();
            for job in queue {
                job(&mut state);
            }
        };
        let builder = thread::Builder::new().name("file-source".to_owned());
        builder.spawn(run_jobs).map_err(|error| {
            FaultKind::Outage.because(format!("a thread cannot be started: {error}. Run again"))
        })?;
        Ok(Self { jobs })
    }

    /// Runs `job` after those that were sent before it, and returns its result.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut S, &dyn Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        let span = tracing::Span::current();
        let run_and_reply = move |state: &mut S| {
            let outcome = span.in_scope(|| job(state, &reply));
            // The caller may have left.
            let _ = reply.send(outcome);
        };
        self.jobs
            .send(Box::new(run_and_reply))
            .map_err(|_| crashed())?;
        result.await.map_err(|_| crashed())?
    }
}

/// Returns the fault for a thread that has panicked.
pub fn crashed() -> Fault {
    FaultKind::Outage.because("the thread that reads the input has crashed. Run again")
}

//! The half of the step that writes verdicts to the ledger.

use std::time::Duration;

use af_ledger::NewResult;
use af_model::conversation::Level;
use af_model::run::EventKind;
use af_step::{FaultKind, Result};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use crate::BatchWork;

/// Verdicts are written together, this often.
const WRITE_INTERVAL: Duration = Duration::from_millis(200);
/// While a write takes longer than this, no call starts. Together with [`WRITE_INTERVAL`], it bounds
/// the verdicts that a killed process loses.
const SLOW_WRITE: Duration = Duration::from_millis(700);
/// Fewer unscored turns than this cost too little to be worth stopping the run for.
const MIN_UNSCORED_TO_GIVE_UP: u64 = 50;

/// What this call of the step has recorded.
#[derive(Default)]
struct Tally {
    scored_turns: usize,
    scored_sessions: usize,
    unscored: usize,
    last_problem: Option<String>,
}

impl Tally {
    fn add(&mut self, result: &NewResult) {
        match (result.judgement.outcome.problem(), result.id.level) {
            (None, Level::Turn) => self.scored_turns += 1,
            (None, Level::Session) => self.scored_sessions += 1,
            (Some(problem), _) => {
                self.unscored += 1;
                self.last_problem = Some(problem);
            }
        }
    }

    fn is_mostly_unscored(&self) -> bool {
        self.unscored > self.scored_turns + self.scored_sessions
    }
}

impl BatchWork<'_> {
    /// Writes results in groups until there are no more.
    pub(crate) async fn record(
        &self,
        mut results: UnboundedReceiver<NewResult>,
        asking_ended: &CancellationToken,
    ) -> Result<()> {
        let mut tally = Tally::default();
        while let Some(first) = results.recv().await {
            asking_ended
                .run_until_cancelled(tokio::time::sleep(WRITE_INTERVAL))
                .await;
            let mut group = vec![first];
            while let Ok(result) = results.try_recv() {
                group.push(result);
            }
            for result in &group {
                tally.add(result);
            }
            self.write(group).await?;
        }
        // A call can be paid for and give no verdict.
        self.sync_spend().await?;
        self.log_scored(EventKind::ItemCompleted, tally.scored_turns, "turns")
            .await?;
        self.log_scored(
            EventKind::SessionJudgeCompleted,
            tally.scored_sessions,
            "sessions",
        )
        .await?;
        match &tally.last_problem {
            Some(example) if tally.is_mostly_unscored() => self.stop_if_hopeless(example).await,
            _ => Ok(()),
        }
    }

    async fn write(&self, results: Vec<NewResult>) -> Result<()> {
        let mut write = std::pin::pin!(async {
            self.context.ledger.record(self.run, results).await?;
            self.sync_spend().await
        });
        if let Ok(written) = tokio::time::timeout(SLOW_WRITE, &mut write).await {
            return written;
        }
        let _calls_paused = self.judge.llm.hold();
        write.await
    }

    async fn log_scored(&self, kind: EventKind, count: usize, noun: &str) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let batch = self.batch.number;
        let message = format!("Scored {count} {noun} of batch {batch}");
        let details = json!({"batch": batch, noun: count});
        self.context
            .ledger
            .log_event(&self.run.id, kind, &message, details)
            .await
    }

    /// Fails a run that is sure to be refused for its unscored turns, since going on wastes money.
    ///
    /// What an earlier attempt left unscored does not count, because this attempt asks for it again.
    async fn stop_if_hopeless(&self, example: &str) -> Result<()> {
        let counts = self.context.ledger.count_attempt(self.run).await?;
        let sessions = self.run.sample().map_or(0, |sample| sample.sessions);
        let verdicts = self.run.counts.total + sessions;
        let tolerated = verdicts as f64 * self.context.settings.max_unscored_ratio;
        let is_most = counts.unscored >= MIN_UNSCORED_TO_GIVE_UP.max(counts.scored);
        if !is_most || counts.unscored as f64 <= tolerated {
            return Ok(());
        }
        Err(FaultKind::StartAnew.because(format!(
            "most verdicts are unscored, more than MAX_UNSCORED_RATIO allows, as in `{example}`. \
             Fix the judge's settings and run the day again"
        )))
    }
}

//! Shows how a run is going: a bar on a terminal, and a log line now and then anywhere else.

use std::time::{Duration, Instant};

use af_judge::Judge;
use af_llm::Pace;
use af_step::{Context, RunRef};
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(500);
const LOG_EVERY: Duration = Duration::from_secs(15);

/// Never ends; the caller drops it with the run.
pub async fn show(
    bars: &MultiProgress,
    context: &Context,
    judge: &Judge,
    run: &RunRef,
    label: String,
) {
    let bar = bars.add(
        ProgressBar::no_length()
            .with_prefix(label.clone())
            .with_finish(ProgressFinish::AndClear),
    );
    let style = |template| {
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
    };
    bar.set_style(style("{spinner} {prefix}  {msg}"));
    // Verdicts from an earlier attempt say nothing about the rate.
    let mut baseline = None;
    loop {
        let state = async {
            context
                .ledger
                .counts(&context.ledger.run(&run.run_id).await.ok()??)
                .await
                .ok()
        };
        let counts = state.await.unwrap_or_default();
        let done = counts.processed + counts.failed;
        let message = if counts.total == 0 {
            "indexing the day".to_owned()
        } else {
            let (since, done_then) = *baseline.get_or_insert((Instant::now(), done));
            bar.set_style(style("{spinner} {prefix}  {wide_bar} {msg}").progress_chars("=>-"));
            bar.set_length(counts.total);
            bar.set_position(done);
            describe(
                done,
                counts.total,
                done.saturating_sub(done_then) as f64 / since.elapsed().as_secs_f64(),
                judge.pace(),
            )
        };
        if bar.is_hidden() {
            tracing::info!("{label}: {message}");
        }
        bar.set_message(message);
        // Counting a very large run takes the ledger a while, so it is asked less often.
        let pause = if bar.is_hidden() { LOG_EVERY } else { REDRAW };
        tokio::time::sleep(pause.max(Duration::from_micros(counts.total * 5))).await;
    }
}

fn describe(done: u64, total: u64, rate: f64, pace: Pace) -> String {
    let mut parts = vec![format!("{done}/{total} turns")];
    if let Ok(left) = Duration::try_from_secs_f64((total - done) as f64 / rate) {
        parts.push(format!("{rate:.1}/s, {:#} left", HumanDuration(left)));
    }
    if pace.throttled > 0 {
        parts.push(format!("throttled {}x", pace.throttled));
    }
    if pace.paused_for >= Duration::from_secs(1) {
        parts.push(format!("waiting {:#}", HumanDuration(pace.paused_for)));
    }
    parts.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_shows_rate_time_left_and_throttling() {
        let throttled = Pace {
            throttled: 3,
            paused_for: Duration::from_secs(20),
            ..Pace::default()
        };
        assert_eq!(
            describe(40, 100, 2.0, throttled),
            "40/100 turns, 2.0/s, 30s left, throttled 3x, waiting 20s"
        );
        assert_eq!(describe(0, 100, 0.0, Pace::default()), "0/100 turns");
    }
}

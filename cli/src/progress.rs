//! Shows how a run is going: with a bar on a terminal, and with a log line now and then elsewhere.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use af_judge::Judge;
use af_ledger::Ledger;
use af_llm::Pace;
use af_model::ids::RunId;
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW_INTERVAL: Duration = Duration::from_millis(500);
const LOG_INTERVAL: Duration = Duration::from_secs(15);
/// Counting a very large run takes the ledger a while, so the wait grows by this for each turn.
const MIN_INTERVAL_MICROS_PER_TURN: u64 = 5;

/// The point from which the rate is measured. Verdicts of an earlier attempt say nothing about it.
#[derive(Clone, Copy)]
struct Baseline {
    at: Instant,
    done: u64,
}

/// Shows a run's progress until the caller drops this future.
pub async fn show(
    bars: &MultiProgress,
    ledger: &Ledger,
    judge: &Judge,
    run_id: &RunId,
    label: &str,
) -> Infallible {
    let bar = ProgressBar::no_length()
        .with_prefix(label.to_owned())
        .with_finish(ProgressFinish::AndClear);
    let bar = bars.add(bar);
    bar.set_style(style("{spinner} {prefix}  {msg}"));
    let mut baseline = None;
    loop {
        // A ledger that cannot be read is for the steps to report.
        let counts = ledger.count_progress(run_id).await.unwrap_or_default();
        let done = counts.processed + counts.failed;
        let message = if counts.total == 0 {
            "indexing the day".to_owned()
        } else {
            let start = *baseline.get_or_insert(Baseline {
                at: Instant::now(),
                done,
            });
            let rate = done.saturating_sub(start.done) as f64 / start.at.elapsed().as_secs_f64();
            bar.set_style(style("{spinner} {prefix}  {wide_bar} {msg}").progress_chars("=>-"));
            bar.set_length(counts.total);
            bar.set_position(done);
            describe(done, counts.total, rate, judge.pace())
        };

        let interval = if bar.is_hidden() {
            tracing::info!("{label}: {message}");
            LOG_INTERVAL
        } else {
            bar.set_message(message);
            REDRAW_INTERVAL
        };
        let for_its_size = Duration::from_micros(counts.total * MIN_INTERVAL_MICROS_PER_TURN);
        tokio::time::sleep(interval.max(for_its_size)).await;
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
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

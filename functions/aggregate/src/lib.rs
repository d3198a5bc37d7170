//! Sums a run up, and decides whether its numbers are fit to publish.

mod findings;

use af_model::analysis::history::Night;
use af_model::run::{Stage, Status};
use af_model::summary::{Summary, Unfit, list_counts};
use af_model::turn::NoAnswer;
use af_step::{Context, FaultKind, Planned, Result, RunRef};
use serde_json::json;

pub async fn run(context: &Context, run: &RunRef) -> Result<()> {
    context
        .guarded(run, (), async |planned| aggregate(context, &planned).await)
        .await
}

async fn aggregate(context: &Context, planned: &Planned) -> Result<()> {
    let (Planned { run, plan }, ledger, ratio) = (
        planned,
        &context.ledger,
        context.settings.max_unscored_ratio,
    );
    let (analysis, judge) = (
        ledger.analyse(&run.id).await?,
        ledger.judge_digest(&run.id).await?,
    );
    let summary = analysis.summary();
    let fitness = if run.batches.is_none() {
        Err(Unfit::Unfinished)
    } else if judge.is_none() {
        Err(Unfit::MixedJudges)
    } else {
        summary.check(ratio)
    };
    if let Err(unfit) = fitness {
        ledger.set_summary(&run.id, None).await?;
        let message = explain(unfit, &summary, ratio);
        // Resuming would reuse the stored turns, and it is they that are wrong.
        ledger
            .fail(&run.id, &message, unfit == Unfit::MostlyUnanswered)
            .await?;
        return Err(FaultKind::StartAnew.because(message));
    }

    let own_metrics = plan.own_metrics.clone();
    let mut tonight = Night {
        summary: Summary {
            judge: judge.unwrap_or_default(),
            own_metrics,
            ..summary
        },
        parts: analysis.parts(),
        volume: run.collection.as_ref().map_or(0, |day| day.sessions()),
    };
    let findings = findings::gather(context, planned, &analysis, &mut tonight).await?;
    let Night { summary, parts, .. } = tonight;
    ledger
        .store_analysis(&run.id, &summary, &parts, &findings)
        .await?;
    ledger.set_summary(&run.id, Some(&summary)).await?;

    let stage = if summary.status() == Status::Partial {
        Stage::Partial
    } else {
        Stage::Completed
    };
    let message = format!(
        "Scored {} of {} turns and {} of {} sessions; {} rows hold zeros for a missing verdict",
        summary.scored_turns,
        summary.turns,
        summary.scored_sessions,
        summary.sessions,
        summary.zero_filled_rows
    );
    ledger
        .note(&run.id, stage, &message, json!(summary))
        .await?;
    if plan.delivery.is_none() {
        ledger.finish(&run.id, summary.status(), None).await?;
    }
    Ok(())
}

fn explain(unfit: Unfit, summary: &Summary, ratio: f64) -> String {
    let reasons = list_counts(&summary.reasons);
    let too_large = summary
        .reasons
        .get(NoAnswer::TooLarge.as_str())
        .copied()
        .unwrap_or(0);
    match unfit {
        Unfit::Unfinished => "some turns have not been judged. Run the day again to finish them".to_owned(),
        Unfit::MixedJudges => {
            "the rubric or the model changed during the run. Run the day again, so that one judge scores all of it".to_owned()
        }
        Unfit::MostlyUnanswered if 2 * too_large > summary.skipped_turns => format!(
            "{too_large} of {} turns are too large to read. Have the agent log less in each trace",
            summary.turns
        ),
        Unfit::MostlyUnanswered => format!(
            "{} of {} turns have no answer ({reasons}), so the trace profile is probably wrong. \
             Check the agent's trace_profile and configs/trace_profiles.yaml, and run the day again",
            summary.skipped_turns, summary.turns
        ),
        Unfit::TooManyUnscored { unscored, verdicts } => format!(
            "{unscored} of {verdicts} verdicts are unscored ({reasons}), more than MAX_UNSCORED_RATIO of {ratio}, so nothing was \
             published. Mend the cause and run the day again; only the missing verdicts are asked for"
        ),
    }
}

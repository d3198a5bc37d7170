//! The `aggregate` step sums a run up, decides whether its numbers may be published, and stores its
//! metrics and findings.

#![warn(missing_docs)]

mod findings;

use af_model::analysis::history::NightFigures;
use af_model::analysis::{NoVerdict, PublishBlocker, Summary};
use af_model::conversation::NoAnswer;
use af_model::run::{EventKind, Failure, Run, RunStatus};
use af_model::text::list_counts;
use af_step::{Context, Fault, FaultKind, Result, RunRef};
use serde_json::json;

/// Sums the run up. A manual run, which has no file, ends here.
pub async fn run(context: &Context, run_ref: &RunRef) -> Result<()> {
    context
        .guarded(run_ref, (), async |run| aggregate(context, &run).await)
        .await
}

async fn aggregate(context: &Context, run: &Run) -> Result<()> {
    let ledger = &context.ledger;
    let analysis = af_views::analyse_so_far(ledger, run).await?;
    let mut summary = analysis.summary();
    summary.reused_verdicts = ledger.reuse(&run.id).await?.verdicts;
    let judges = ledger.judge_digests(&run.id).await?;
    let checked = match (run.collection(), judges) {
        (None, _) => Err(PublishBlocker::Unfinished),
        (_, None) => Err(PublishBlocker::MixedJudges),
        (Some(collection), Some(judges)) => {
            summary.set_judges(judges);
            summary
                .check(context.settings.max_unscored_ratio)
                .map(|()| collection)
        }
    };
    let collection = match checked {
        Ok(collection) => collection,
        Err(blocker) => return Err(refuse(context, run, blocker, &summary).await?),
    };

    summary.judge_models = ledger.judge_models(&run.id).await?;
    let mut tonight = NightFigures {
        day: run.plan.day,
        summary,
        dimension_metrics: analysis.dimension_metrics(),
        volume: collection.sessions(),
    };
    let findings = findings::gather(context, run, &mut tonight, analysis.candidates()).await?;

    let summary = &tonight.summary;
    ledger
        .store_metrics(&run.id, summary, &tonight.dimension_metrics)
        .await?;
    ledger.store_findings(&run.id, &findings).await?;
    ledger.set_summary(&run.id, Some(summary)).await?;
    log_totals(context, run, summary).await?;
    if run.plan.delivery.is_none() {
        ledger.finish(&run.id, summary, None).await?;
    }
    Ok(())
}

async fn log_totals(context: &Context, run: &Run, summary: &Summary) -> Result<()> {
    let kind = match RunStatus::on_finishing(summary) {
        RunStatus::Partial => EventKind::Partial,
        _ => EventKind::Completed,
    };
    let message = format!(
        "Scored {} of {} turns and {} of {} sessions; {} rows hold zeros for a missing verdict",
        summary.scored_turns,
        summary.turns,
        summary.scored_sessions,
        summary.sessions,
        summary.zero_filled_rows
    );
    context
        .ledger
        .log_event(&run.id, kind, &message, json!(summary))
        .await
}

/// Records that the run must not be published, and returns the fault that says why.
async fn refuse(
    context: &Context,
    run: &Run,
    blocker: PublishBlocker,
    summary: &Summary,
) -> Result<Fault> {
    let message = explain(blocker, summary, context.settings.max_unscored_ratio);
    let fault = FaultKind::StartAnew.because(&message);
    let failure = match blocker {
        // Resuming would reuse the stored turns, and it is they that are wrong.
        PublishBlocker::MostlyUnreadable => Failure::permanent(&message),
        _ => Failure::of_step(&fault),
    };
    context.ledger.set_summary(&run.id, None).await?;
    context.ledger.fail(&run.id, failure).await?;
    Ok(fault)
}

fn explain(blocker: PublishBlocker, summary: &Summary, max_unscored_ratio: f64) -> String {
    let reasons = list_counts(&summary.reasons);
    let too_large = summary.reasons.get(&NoVerdict::Skipped(NoAnswer::TooLarge));
    let too_large = too_large.copied().unwrap_or(0);
    let unreadable = summary.unreadable_turns();
    let turns = summary.turns_to_answer();
    match blocker {
        PublishBlocker::Unfinished => {
            "some turns have not been judged. Run the day again to finish them".to_owned()
        }
        PublishBlocker::MixedJudges => {
            "the rubric, the model or its parameters changed during the run. Run the day again, so \
             that one judge scores all of it"
                .to_owned()
        }
        PublishBlocker::MostlyUnreadable if 2 * too_large > unreadable => format!(
            "{too_large} of {turns} turns are too large to read. Have the agent log less in each \
             trace"
        ),
        PublishBlocker::MostlyUnreadable => format!(
            "{unreadable} of {turns} turns have no answer ({reasons}). If the agent did answer, \
             the trace profile is probably wrong. Check the agent's trace_profile, see the known \
             keys with `af-evaluator show-config --built-in trace_profiles.yaml`, and run the day \
             again"
        ),
        PublishBlocker::TooManyUnscored { unscored, verdicts } => format!(
            "{unscored} of {verdicts} verdicts are unscored ({reasons}), more than \
             MAX_UNSCORED_RATIO of {max_unscored_ratio}, so nothing was published. Fix the cause \
             and run the day again; only the missing verdicts are asked for"
        ),
    }
}

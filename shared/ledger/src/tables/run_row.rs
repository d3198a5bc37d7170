//! Reads a row of the run table. This is the only place that decodes a run's phase from columns.

use af_db::{Error, Result, Row};
use af_model::analysis::Summary;
use af_model::run::{
    Audit, Failure, Finished, Phase, Plan, PublishedFile, RowCount, Run, RunStatus, Sample,
    StoredRun,
};
use af_model::time::Time;

use super::run::read_counts;
use crate::columns::json;
use crate::python;

pub fn read(row: &Row) -> Result<StoredRun> {
    match json::read(row, "PLAN_JSON")? {
        Some(plan) => read_ours(row, plan).map(StoredRun::from),
        None => python::read_run(row),
    }
}

fn read_ours(row: &Row, plan: Plan) -> Result<Run> {
    let phase = read_phase(row)?;
    let failure = match phase {
        Phase::Finished(_) => None,
        _ => read_failure(row)?,
    };
    Ok(Run {
        id: row.parse("RUN_ID")?,
        plan,
        phase,
        failure,
        is_queued: row.get::<Option<String>>("QUEUED_BY")?.is_some(),
        runner: row.get("RUNNER_ID")?,
        is_purged: row.get::<Option<Time>>("PURGED_AT")?.is_some(),
        attempt: row.get("RETRY_COUNT")?,
        counts: read_counts(row)?,
        created_at: row.get("CREATED_AT")?,
        heartbeat_at: row.get("LAST_HEARTBEAT_AT")?,
        audit: Audit {
            stage: row.parse_optional("AUDIT_STAGE")?,
            round: row.get("AUDIT_ROUND")?,
            scores_sent_to: row.parse_optional("SCORES_SENT_TO")?,
            has_pending_scores: has_pending_scores(row)?,
            rows_at_start: read_rows_at_start(row)?,
        },
    })
}

pub fn has_pending_scores(row: &Row) -> Result<bool> {
    Ok(row.get::<Option<bool>>("SCORES_PENDING")? == Some(true))
}

fn read_rows_at_start(row: &Row) -> Result<Option<RowCount>> {
    if let Some(traces) = row.get("TRACES_AT_START")? {
        return Ok(Some(RowCount::Traces(traces)));
    }
    let observations: Option<u64> = row.get("OBSERVATIONS_AT_START")?;
    Ok(observations.map(RowCount::Observations))
}

fn read_phase(row: &Row) -> Result<Phase> {
    let summary: Option<Summary> = json::read(row, "SUMMARY_JSON")?;
    match (read_sample(row)?, summary, row.get("FINISHED_AT")?) {
        (None, None, None) => Ok(Phase::Indexing),
        (Some(sample), None, None) => Ok(Phase::Judging { sample }),
        (Some(sample), Some(summary), None) => Ok(Phase::Judged { sample, summary }),
        (Some(sample), Some(summary), Some(at)) => Ok(Phase::Finished(Finished {
            sample,
            summary,
            at,
            file: read_file(row)?,
            warning: row.get("ERROR_MESSAGE")?,
        })),
        (None, _, _) => Err(Error::unreadable(
            "TOTAL_BATCHES",
            "is NULL in a judged run",
        )),
        (_, None, _) => Err(Error::unreadable(
            "SUMMARY_JSON",
            "is NULL in a finished run",
        )),
    }
}

fn read_sample(row: &Row) -> Result<Option<Sample>> {
    let Some(batches) = row.get("TOTAL_BATCHES")? else {
        return Ok(None);
    };
    let collection = json::read(row, "COLLECTION_JSON")?
        .ok_or_else(|| Error::unreadable("COLLECTION_JSON", "is NULL in a sampled run"))?;
    Ok(Some(Sample {
        collection,
        sessions: row.get("TOTAL_SESSIONS")?,
        batches,
    }))
}

fn read_file(row: &Row) -> Result<Option<PublishedFile>> {
    let Some(file) = row.get("OUTPUT_FILE")? else {
        return Ok(None);
    };
    Ok(Some(PublishedFile {
        file,
        uploaded_to: row.get("UPLOADED_TO")?,
    }))
}

fn read_failure(row: &Row) -> Result<Option<Failure>> {
    if row.parse::<RunStatus>("STATUS")? != RunStatus::Failed {
        return Ok(None);
    }
    Ok(Some(Failure {
        message: row.text_or_empty("ERROR_MESSAGE")?.to_owned(),
        is_resumable: !row.get::<bool>("ABANDONED")?,
        kind: row.parse_optional("FAULT_KIND")?,
    }))
}

//! A run's or a problem's conversations, as JSON Lines that `run --input` reads.

use std::io::{self, Write};

use af_ledger::Ledger;
use af_model::conversation::Turn;
use af_model::ids::{ItemId, RunId};
use af_model::problems::ProblemId;
use af_sources::turn_rows;
use af_step::{FaultKind, Result};

/// This is more than a problem lists, and an id is small, so they are read at once.
const MAX_OCCURRENCES: u64 = 100_000;

/// Writes the sessions to standard output, one at a time.
pub async fn write_all(ledger: &Ledger, run_id: &RunId, problem: Option<&str>) -> Result<()> {
    let items = match problem {
        Some(problem) => items_of_problem(ledger, run_id, &problem.into()).await?,
        None => ledger.first_items(run_id).await?,
    };
    let mut written = 0;
    for item_id in &items {
        let Some(conversation) = ledger.conversation(item_id).await? else {
            continue;
        };
        let stored = conversation.turns.into_iter();
        let turns: Vec<_> = stored.filter_map(|judged| judged.turn).collect();
        written += usize::from(!turns.is_empty());
        match write_rows(&conversation.session_id, &turns) {
            Ok(()) => {}
            // A reader that has gone away, as `head` does, is not an error.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            Err(error) => {
                let problem = format!("the conversations cannot be written: {error}");
                return Err(FaultKind::Outage.because(problem));
            }
        }
    }
    if written == 0 {
        return Err(FaultKind::BadRequest.because(format!(
            "run {run_id} holds the text of no such conversation: it was purged, or never read"
        )));
    }
    if written < items.len() {
        let left_out = items.len() - written;
        tracing::warn!("sessions left out, as their text was purged or never read: {left_out}");
    }
    Ok(())
}

/// Returns a turn of each of the problem's sessions, the worst first.
async fn items_of_problem(ledger: &Ledger, run_id: &RunId, id: &ProblemId) -> Result<Vec<ItemId>> {
    let listed = ledger.occurrences(run_id, id, 0, MAX_OCCURRENCES).await?;
    if listed.is_empty() {
        return Err(FaultKind::BadRequest.because(format!(
            "run {run_id} lists no session of a problem `{}`. Once the run is finished, \
             `af-evaluator report {run_id} --all` shows its problems' ids",
            id.as_str()
        )));
    }
    let occurrences = listed.into_iter().map(|ranked| ranked.occurrence);
    Ok(occurrences.map(|occurrence| occurrence.item_id).collect())
}

fn write_rows(session_id: &str, turns: &[Turn]) -> io::Result<()> {
    let mut bytes = Vec::new();
    for row in turn_rows(session_id, turns) {
        serde_json::to_writer(&mut bytes, &row)?;
        bytes.push(b'\n');
    }
    io::stdout().write_all(&bytes)
}

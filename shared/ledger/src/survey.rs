//! Reads what went wrong in a whole run, row by row.

use af_db::Row;
use af_model::conversation::Level;
use af_model::fault::Result;
use af_model::ids::{ItemId, ResultId, RunId};
use af_model::judging::{Scores, Verdict};
use af_model::problems::{SessionVerdicts, Survey, Surveyor, TurnVerdict};

use crate::Ledger;
use crate::columns::{diagnosis, range_params, scores};

impl Ledger {
    /// Gathers the run's bad verdicts, and the turns in which the agent failed.
    pub async fn survey(&self, run_id: &RunId) -> Result<Survey> {
        let select = format!(
            "SELECT i.ITEM_ID, i.FIRST_ITEM_ID, i.SKIP_REASON, i.INTENT,
                t.PROBLEM_KIND AS TURN_KIND, t.PROBLEM AS TURN_PROBLEM, {},
                s.PROBLEM_KIND AS SESSION_KIND, s.PROBLEM AS SESSION_PROBLEM, {}
            FROM @ITEM i
            LEFT JOIN @RESULT t ON t.RESULT_ID = i.ITEM_ID || '{}'
            LEFT JOIN @RESULT s ON s.RESULT_ID = i.ITEM_ID || '{}'
            WHERE i.ITEM_ID > $after AND i.ITEM_ID < $before ORDER BY i.ITEM_ID",
            scores::select_built_in("t", Level::Turn),
            scores::select_built_in("s", Level::Session),
            ResultId::suffix(Level::Turn),
            ResultId::suffix(Level::Session),
        );
        let range = range_params(run_id.batches_range());
        self.db
            .long_read(move |connection| {
                let mut surveyor = Surveyor::default();
                let mut session = SessionVerdicts::default();
                connection.for_each(&select, &range, |row| {
                    let turn = read_turn(row)?;
                    if turn.item_id == row.parse::<ItemId>("FIRST_ITEM_ID")? {
                        surveyor.add(&session);
                        session.turns.clear();
                        session.verdict = read_verdict(row, Level::Session)?;
                    }
                    session.turns.push(turn);
                    Ok(())
                })?;
                surveyor.add(&session);
                Ok(surveyor.finish())
            })
            .await
    }
}

fn read_turn(row: &Row) -> af_db::Result<TurnVerdict> {
    Ok(TurnVerdict {
        item_id: row.parse("ITEM_ID")?,
        intent: row.get("INTENT")?,
        no_answer: row.parse_optional("SKIP_REASON")?,
        verdict: read_verdict(row, Level::Turn)?,
    })
}

/// Reads a verdict without its rationale, or returns `None` if it is not scored.
fn read_verdict(row: &Row, level: Level) -> af_db::Result<Option<Verdict>> {
    let mut scores = Scores::new();
    scores::read_built_in(row, level, &mut scores)?;
    if scores.is_empty() {
        return Ok(None);
    }
    let diagnosis = match level {
        Level::Turn => diagnosis::read_as(row, "TURN_KIND", "TURN_PROBLEM")?,
        Level::Session => diagnosis::read_as(row, "SESSION_KIND", "SESSION_PROBLEM")?,
    };
    Ok(Some(Verdict {
        categories: Default::default(),
        scores,
        rationale: String::new(),
        diagnosis,
    }))
}

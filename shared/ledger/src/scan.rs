//! Reads a whole run, row by row, so that memory does not grow with the day.
//!
//! A scan that loses its connection starts again, so each takes a function that makes the state to
//! start from.

use af_db::{Error, Row, params};
use af_model::analysis::{Gaps, NoVerdict, SessionScores, TurnScores, VerdictState};
use af_model::conversation::{DimensionValues, Level, NoAnswer};
use af_model::export::FileRow;
use af_model::fault::Result;
use af_model::ids::{ItemId, ResultId, RunId};
use af_model::judging::Scores;

use crate::Ledger;
use crate::columns::{dimensions, json, range_params, scores};

const TURN_SUFFIX: &str = ResultId::suffix(Level::Turn);
const SESSION_SUFFIX: &str = ResultId::suffix(Level::Session);

/// The names under which one level's verdict is selected.
struct VerdictColumns {
    unscored: &'static str,
    own_scores: &'static str,
    is_blind: &'static str,
    cut_chars: &'static str,
}

const TURN_COLUMNS: VerdictColumns = VerdictColumns {
    unscored: "TURN_UNSCORED",
    own_scores: "TURN_OWN_SCORES",
    is_blind: "TURN_IS_BLIND",
    cut_chars: "TURN_CUT_CHARS",
};
const SESSION_COLUMNS: VerdictColumns = VerdictColumns {
    unscored: "SESSION_UNSCORED",
    own_scores: "SESSION_OWN_SCORES",
    is_blind: "SESSION_IS_BLIND",
    cut_chars: "SESSION_CUT_CHARS",
};

impl Ledger {
    /// Gives each of the run's sessions, with its scores, to `add`, and returns the final state.
    pub async fn fold_sessions<S: Send + 'static>(
        &self,
        run_id: &RunId,
        start: impl Fn() -> S + Send + Sync + 'static,
        add: fn(&mut S, &SessionScores),
    ) -> Result<S> {
        let select = format!(
            "SELECT i.ITEM_ID, i.FIRST_ITEM_ID, i.SESSION_ID, i.SKIP_REASON, i.IS_REPEAT,
                i.INTENT_STREAK, i.UNGROUNDED, {},
                t.UNSCORED_REASON AS TURN_UNSCORED, t.OWN_SCORES AS TURN_OWN_SCORES, {},
                t.IS_BLIND AS TURN_IS_BLIND, t.CUT_CHARS AS TURN_CUT_CHARS,
                s.IS_BLIND AS SESSION_IS_BLIND, s.CUT_CHARS AS SESSION_CUT_CHARS,
                s.UNSCORED_REASON AS SESSION_UNSCORED, s.OWN_SCORES AS SESSION_OWN_SCORES, {}
            FROM @ITEM i
            LEFT JOIN @RESULT t ON t.RESULT_ID = i.ITEM_ID || '{TURN_SUFFIX}'
            LEFT JOIN @RESULT s ON s.RESULT_ID = i.ITEM_ID || '{SESSION_SUFFIX}'
            WHERE i.ITEM_ID > $after AND i.ITEM_ID < $before ORDER BY i.ITEM_ID",
            dimensions::select_judged("i", "t", "s"),
            scores::select_built_in("t", Level::Turn),
            scores::select_built_in("s", Level::Session),
        );
        let range = range_params(run_id.batches_range());
        self.db
            .long_read(move |connection| {
                let mut state = start();
                let mut session = SessionScores::default();
                let mut of_session = DimensionValues::default();
                connection.for_each(&select, &range, |row| {
                    let turn = read_turn_scores(row)?;
                    if turn.item_id == row.parse::<ItemId>("FIRST_ITEM_ID")? {
                        if !session.turns.is_empty() {
                            add_categories(&mut session, &of_session);
                            add(&mut state, &session);
                        }
                        of_session = dimensions::read_of_session(row)?;
                        session.turns.clear();
                        session.session_id = row.get("SESSION_ID")?;
                        session.verdict = read_verdict(row, Level::Session)?;
                    }
                    session.turns.push(turn);
                    Ok(())
                })?;
                if !session.turns.is_empty() {
                    add_categories(&mut session, &of_session);
                    add(&mut state, &session);
                }
                Ok(state)
            })
            .await
    }

    /// Gives each row of the run's file to `add`, in the file's order, and returns the final state.
    /// A turn that says nothing about the agent has no row.
    pub async fn fold_file_rows<S: Send + 'static>(
        &self,
        run_id: &RunId,
        start: impl Fn() -> std::io::Result<S> + Send + Sync + 'static,
        add: fn(&mut S, &FileRow) -> std::io::Result<()>,
    ) -> Result<S> {
        let select = format!(
            "SELECT {}, {}, i.INPUT_CHARS, i.PROMPT_SIZE, i.INTENT_STREAK, i.IS_REPEAT, i.CALL_ID,
                i.CHANNEL, i.SESSION_KEY, i.MESSAGE_ID, i.SKIP_REASON
            FROM @ITEM i
            LEFT JOIN @RESULT t ON t.RESULT_ID = i.ITEM_ID || '{TURN_SUFFIX}'
            LEFT JOIN @RESULT s ON s.RESULT_ID = i.FIRST_ITEM_ID || '{SESSION_SUFFIX}'
            WHERE i.RUN_ID = $run_id ORDER BY i.SESSION_KEY, i.ITEM_ID",
            scores::select_built_in("t", Level::Turn),
            scores::select_built_in("s", Level::Session),
        );
        let params = params![run_id = run_id];
        let not_written = |error| Error::Unavailable(format!("the file cannot be built: {error}"));
        self.db
            .long_read(move |connection| {
                let mut state = start().map_err(not_written)?;
                connection.for_each(&select, &params, |row| {
                    let skip_reason: Option<NoAnswer> = row.parse_optional("SKIP_REASON")?;
                    if skip_reason.is_some_and(|reason| !reason.is_agent_failure()) {
                        return Ok(());
                    }
                    add(&mut state, &read_file_row(row)?).map_err(not_written)
                })?;
                Ok(state)
            })
            .await
    }
}

/// Gives each turn the categories of its session, which are the session's values that no turn has.
fn add_categories(session: &mut SessionScores, of_session: &DimensionValues) {
    for (dimension, value) in of_session.iter() {
        let turns = &mut session.turns;
        if turns
            .iter()
            .all(|turn| turn.dimensions.get(dimension).is_none())
        {
            for turn in turns {
                turn.dimensions
                    .set(dimension.clone(), Some(value.to_owned()));
            }
        }
    }
}

fn read_turn_scores(row: &Row) -> af_db::Result<TurnScores> {
    let verdict = match row.parse_optional("SKIP_REASON")? {
        Some(reason) => VerdictState::Missing(NoVerdict::Skipped(reason)),
        None => read_verdict(row, Level::Turn)?,
    };
    // A turn that has not been fetched has no measures yet.
    let repeated: Option<bool> = row.get("IS_REPEAT")?;
    let intent_streak: Option<u64> = row.get("INTENT_STREAK")?;
    Ok(TurnScores {
        item_id: row.parse("ITEM_ID")?,
        dimensions: dimensions::read(row)?,
        repeated: repeated.unwrap_or(false),
        intent_streak: intent_streak.unwrap_or(0),
        ungrounded: row.get("UNGROUNDED")?,
        verdict,
    })
}

fn read_verdict(row: &Row, level: Level) -> af_db::Result<VerdictState> {
    let columns = match level {
        Level::Turn => TURN_COLUMNS,
        Level::Session => SESSION_COLUMNS,
    };
    if let Some(reason) = row.parse_optional(columns.unscored)? {
        return Ok(VerdictState::Missing(NoVerdict::Unscored(reason)));
    }
    let mut scores: Scores = json::read_plain(row, columns.own_scores)?;
    scores::read_built_in(row, level, &mut scores)?;
    if scores.is_empty() {
        return Ok(VerdictState::Pending);
    }
    // Schema version 1 has neither of these columns.
    let gaps = Gaps {
        is_blind: row.get::<Option<bool>>(columns.is_blind)? == Some(true),
        is_cut: row.get::<Option<u64>>(columns.cut_chars)? > Some(0),
    };
    Ok(VerdictState::Scored(scores, gaps))
}

fn read_file_row(row: &Row) -> af_db::Result<FileRow> {
    let mut scores = Scores::new();
    for level in Level::ALL {
        scores::read_built_in(row, level, &mut scores)?;
    }
    Ok(FileRow {
        scores,
        input_chars: row.get("INPUT_CHARS")?,
        prompt_size: row.get("PROMPT_SIZE")?,
        intent_streak: row.get("INTENT_STREAK")?,
        repeated: row.get("IS_REPEAT")?,
        call_id: row.text_or_empty("CALL_ID")?.to_owned(),
        channel: row.text_or_empty("CHANNEL")?.to_owned(),
        session_id: row.get("SESSION_KEY")?,
        message_id: row.text_or_empty("MESSAGE_ID")?.to_owned(),
    })
}

//! `label`: writes a random sample of a run's sessions as a sheet for people to score. The sheet
//! shows none of the judge's scores.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use af_config::Settings;
use af_ledger::{Conversation, Ledger};
use af_model::conversation::{Level, Turn};
use af_model::judging::Metric;
use af_model::run::Run;
use af_model::text::{clip, counted};
use af_step::{FaultKind, Result};
use serde_json::json;

use super::{find_run, open_ledger};
use crate::args::LabelArgs;
use crate::output::Output;
use crate::spreadsheet::{score_column, text_cell};

/// A spreadsheet's cell holds 32,767 characters.
const MAX_CELL_BYTES: usize = 30_000;
/// The columns before the metrics' own.
const LEADING_COLUMNS: [&str; 6] = ["id", "session", "turn", "customer", "evidence", "agent"];
/// The column after them, for whatever the labeller wants to say.
const NOTES_COLUMN: &str = "notes";

pub async fn run(settings: &Settings, args: LabelArgs, output: &Output) -> Result<()> {
    let ledger = open_ledger(settings).await?;
    let stored = find_run(&ledger, &args.run_id).await?;
    let Some(run) = stored.ours().filter(|run| run.summary().is_some()) else {
        return Err(FaultKind::BadRequest.because(format!(
            "run {} has not been judged to its end. Finish it first",
            args.run_id
        )));
    };
    let conversations = draw_conversations(&ledger, run, &args).await?;
    let metrics = stored.metrics();
    let turn_columns = columns_at(Level::Turn, &metrics);
    let session_columns = columns_at(Level::Session, &metrics);

    let path = args
        .output
        .unwrap_or_else(|| format!("labels-{}.csv", run.id).into());
    let file = path.display();
    let score_columns = [&turn_columns[..], &session_columns].concat();
    write_sheet(&path, args.separator, &conversations, &score_columns).map_err(|error| {
        FaultKind::BadRequest.because(format!(
            "{file} cannot be created: {error}. Name a new file with --output"
        ))
    })?;

    output.result(
        &json!({"file": path, "sessions": conversations.len()}),
        || {
            format!(
                "Wrote {} to {file}.\n\
             Score from 0 to 1, by the judge's rubrics: {} on each row, and {} once for each \
             session.\n\
             Leave a cell empty to skip it. Then run: af-evaluator calibrate {file}",
                counted(conversations.len() as u64, "session"),
                turn_columns.join(", "),
                session_columns.join(", "),
            )
        },
    );
    Ok(())
}

/// Their order is random too, so that a sheet that is filled only in part is still a random sample.
async fn draw_conversations(
    ledger: &Ledger,
    run: &Run,
    args: &LabelArgs,
) -> Result<Vec<Conversation>> {
    let mut sessions = ledger.first_items(&run.id).await?;
    fastrand::Rng::with_seed(args.seed).shuffle(&mut sessions);
    let mut conversations = Vec::new();
    for item_id in sessions.iter().take(args.sessions.get()) {
        conversations.extend(ledger.conversation(item_id).await?);
    }
    let mut turns = conversations
        .iter()
        .flat_map(|conversation| &conversation.turns);
    if turns.all(|judged| judged.turn.is_none()) {
        return Err(FaultKind::BadRequest.because(format!(
            "run {} has no conversation text. It is empty, or has been purged",
            run.id
        )));
    }
    Ok(conversations)
}

fn columns_at(level: Level, metrics: &[Metric]) -> Vec<String> {
    let other_columns = [&LEADING_COLUMNS[..], &[NOTES_COLUMN]].concat();
    metrics
        .iter()
        .filter(|metric| metric.level == level)
        .map(|metric| score_column(&metric.name, &other_columns))
        .collect()
}

fn write_sheet(
    path: &Path,
    separator: u8,
    conversations: &[Conversation],
    score_columns: &[String],
) -> io::Result<()> {
    let mut options = File::options();
    // The sheet holds conversations, so only this user may read it.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path)?;
    // Without a byte-order mark, Excel garbles accents.
    file.write_all("\u{feff}".as_bytes())?;
    let mut sheet = csv::WriterBuilder::new()
        .delimiter(separator)
        .from_writer(file);

    let mut header = LEADING_COLUMNS.to_vec();
    header.extend(score_columns.iter().map(String::as_str));
    header.push(NOTES_COLUMN);
    sheet.write_record(&header)?;

    for (conversation, session_number) in conversations.iter().zip(1_u32..) {
        for (judged, turn_number) in conversation.turns.iter().zip(1_u32..) {
            let Some(turn) = &judged.turn else { continue };
            let mut row = vec![
                judged.item_id.to_string(),
                session_number.to_string(),
                turn_number.to_string(),
            ];
            row.extend(text_cells(turn));
            row.resize(header.len(), String::new());
            sheet.write_record(row)?;
        }
    }
    sheet.flush()
}

/// Returns the cells for the customer's message, the evidence and the answer.
fn text_cells(turn: &Turn) -> [String; 3] {
    let evidence: Vec<_> = turn
        .evidence
        .iter()
        .map(|evidence| {
            format!(
                "{} {} ({}): {}",
                evidence.name, evidence.arguments, evidence.kind, evidence.text
            )
        })
        .collect();
    [&turn.user, &evidence.join("\n"), &turn.answer.shown()]
        .map(|text| text_cell(clip(text, MAX_CELL_BYTES)))
}

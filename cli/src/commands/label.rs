//! `label`: a random sample of a run's sessions, as a sheet for people to score. It shows none of the judge's scores.

use std::fs::File;
use std::io::{self, Write};

use af_ledger::Conversation;
use af_model::text::clip;
use af_model::verdict::Level;
use af_step::{Context, FaultKind, Result};
use serde_json::json;

use super::history;
use crate::args::Label;
use crate::output::{Output, spreadsheet_text};

/// A spreadsheet's cell holds 32,767 characters.
const LONGEST_CELL: usize = 30_000;

pub async fn run(context: &Context, args: Label, output: &Output) -> Result<()> {
    let wrong = |problem: String| FaultKind::Misconfigured.because(problem);
    let run = history::find(context, &args.run_id).await?;
    let summary = run.summary.ok_or_else(|| {
        wrong(format!(
            "run {} has not been judged to its end. Finish it first",
            run.id
        ))
    })?;
    let mut sessions = context.ledger.session_items(&run.id).await?;
    // In a random order too, so that a sheet that is filled only in part is still a random sample.
    fastrand::Rng::with_seed(args.seed).shuffle(&mut sessions);
    let mut conversations = Vec::new();
    for item_id in sessions.iter().take(args.sessions.get()) {
        conversations.extend(context.ledger.conversation(&run.id, item_id).await?);
    }
    if conversations
        .iter()
        .flat_map(|conversation| &conversation.turns)
        .all(|exchange| exchange.turn.is_none())
    {
        return Err(wrong(format!(
            "run {} has no conversation text. It is empty, or has been purged",
            run.id
        )));
    }

    let names = |level| {
        summary
            .definitions()
            .filter(|metric| metric.level == level)
            .map(|metric| &*metric.name)
            .collect::<Vec<_>>()
    };
    let (turn, session) = (names(Level::Turn), names(Level::Session));
    let path = args
        .output
        .unwrap_or_else(|| format!("labels-{}.csv", run.id).into());
    let written = File::create_new(&path).and_then(|file| {
        write(
            file,
            args.separator,
            &conversations,
            &[&turn[..], &session].concat(),
        )
    });
    written.map_err(|error| {
        wrong(format!(
            "{} cannot be created: {error}. Name a new file with --output",
            path.display()
        ))
    })?;

    output.result(&json!({"file": path, "sessions": conversations.len()}), || {
        format!(
            "Wrote {} sessions to {file}.\nScore from 0 to 1, by the judge's rubrics: {} on each row, and {} once for each session.\n\
             Leave a cell empty to skip it. Then run: af-evaluator calibrate {file}",
            conversations.len(),
            turn.join(", "),
            session.join(", "),
            file = path.display()
        )
    });
    Ok(())
}

fn write(
    mut file: File,
    separator: u8,
    conversations: &[Conversation],
    metrics: &[&str],
) -> io::Result<()> {
    // Without this mark, Excel garbles accents.
    file.write_all("\u{feff}".as_bytes())?;
    let mut sheet = csv::WriterBuilder::new()
        .delimiter(separator)
        .from_writer(file);
    sheet.write_record(
        ["id", "session", "turn", "customer", "evidence", "agent"]
            .iter()
            .chain(metrics)
            .chain(&["notes"]),
    )?;
    for (conversation, session) in conversations.iter().zip(1_u32..) {
        for (exchange, number) in conversation.turns.iter().zip(1_u32..) {
            let Some(turn) = &exchange.turn else { continue };
            let evidence: Vec<_> = turn
                .evidence
                .iter()
                .map(|it| format!("{} ({}): {}", it.name, it.kind, it.text))
                .collect();
            let texts = [&turn.user, &evidence.join("\n"), &turn.answer.shown()]
                .map(|text| spreadsheet_text(clip(text, LONGEST_CELL)));
            let cells = [
                exchange.item_id.clone(),
                session.to_string(),
                number.to_string(),
            ]
            .into_iter()
            .chain(texts);
            sheet.write_record(cells.chain(vec![String::new(); metrics.len() + 1]))?;
        }
    }
    sheet.flush()
}

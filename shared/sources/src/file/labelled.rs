//! Reads a file of chats with their labels, for `calibrate`. They are read as any file's chats are.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use af_model::conversation::{TraceRef, Turn};
use af_model::dialogue::Label;
use af_model::fault::Result;
use af_model::time::Window;
use chrono_tz::Tz;

use super::chats::ChatTurn;
use super::input::bad_input;
use super::intake::Intake;
use super::open_file::OpenFile;
use super::spool::temporary_file_fault;
use crate::Rules;

/// A chat, with the labels on its rows.
#[derive(Debug, Default)]
pub struct LabelledChat {
    /// Its turns, in order. There is at least one.
    pub turns: Vec<LabelledTurn>,
    /// The labels of the whole chat.
    pub labels: Vec<Label>,
    /// The line of the row that has those labels.
    pub line: u64,
}

/// A turn, with the labels on its messages.
#[derive(Debug)]
pub struct LabelledTurn {
    /// The turn, which is not masked yet.
    pub turn: Turn,
    /// Its labels.
    pub labels: Vec<Label>,
    /// The line of the row in which it begins.
    pub line: u64,
}

/// Reads the first `max_chats` chats of a file, in the file's order. `zone` is for a time that names
/// none. Every row must be a part of a chat, so that no label is passed over.
pub fn read_labelled_chats(
    path: &Path,
    zone: Tz,
    rules: Rules,
    max_chats: usize,
) -> Result<Vec<LabelledChat>> {
    let name = path.display().to_string();
    let mut intake = Intake::new(Window::ALL_TIME, zone, Arc::new(rules))?;
    intake.keeps_lines_apart = true;
    let opened = File::open(path).map_err(|error| bad_input(&name, error))?;
    let mut file = OpenFile::new(opened, &name, &intake)?;
    while file.step(&mut intake)? {
        if file.unknown_rows > 0 || !intake.spool.is_empty() {
            let line = file.state.line;
            let keys = file.describe_unknown_rows().unwrap_or_default();
            let problem = format!(
                "line {line} is no chat. Write each one as {{\"messages\": [...], \"labels\": \
                 {{...}}}}. {keys}"
            );
            return Err(bad_input(&name, problem.trim_end()));
        }
    }
    intake.chats.finish();

    let mut chats = Vec::new();
    for session_id in intake.chats.session_ids().into_iter().take(max_chats) {
        let mut chat = LabelledChat::default();
        let mut has_message = false;
        let add = |turn: ChatTurn| {
            has_message |= turn.has_message() || !turn.labels().is_empty();
            chat.add(turn, session_id, &intake.rules);
        };
        let read = intake
            .chats
            .for_each_turn(session_id, &mut intake.spool.file, add);
        read.map_err(temporary_file_fault)?;
        if !has_message {
            let problem = format!("line {} has no turns. Remove it", chat.line);
            return Err(bad_input(&name, problem));
        }
        chats.push(chat);
    }
    Ok(chats)
}

impl LabelledChat {
    fn add(&mut self, turn: ChatTurn, session_id: &str, rules: &Rules) {
        let row = turn.row();
        let line = row.line;
        if self.turns.is_empty() || !row.labels.is_empty() {
            self.labels = row.labels.clone();
            self.line = line;
        }
        let indexed = TraceRef::new(&turn.id, session_id, turn.at.unwrap_or_default());
        self.turns.push(LabelledTurn {
            labels: turn.labels().to_vec(),
            turn: turn.into_turn(&indexed, rules),
            line,
        });
    }
}

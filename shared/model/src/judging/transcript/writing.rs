//! Writes the texts of a prompt between tags, with a note wherever something was cut.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use super::cutting::Kept;
use super::outline::{Content, Entry, Outline, Role};
use super::{PromptScope, Transcript};
use crate::judging::PromptKind;

/// Names the scored turn after the conversation, so that the turn itself is written as in the
/// session's later prompts.
const LAST_TURN_POINTER: &str = "\n<turn_to_judge>The last turn above.</turn_to_judge>";
const CONTINUES_NOTE: &str = "[The conversation goes on after midnight, and the rest is not shown. \
    A request that is still being handled here is not a failure.]\n";

/// Writes the parts of the outline that are kept.
pub fn write(scope: &PromptScope, outline: &Outline, kept: &Kept) -> Transcript {
    let mut writer = Writer {
        scope,
        entries: &outline.entries,
        kept,
        text: String::new(),
        prefix_ends: Vec::new(),
        kept_chars: 0,
        turns_numbered: 0,
        turns_cut: 0,
        results_shown: HashMap::new(),
    };
    writer.write_all();
    let total_chars: usize = outline.entries.iter().map(Entry::chars).sum();
    Transcript {
        text: writer.text,
        prefix_ends: writer.prefix_ends,
        kept_chars: writer.kept_chars,
        cut_chars: total_chars - writer.kept_chars,
    }
}

struct Writer<'a> {
    scope: &'a PromptScope<'a>,
    entries: &'a [Entry<'a>],
    kept: &'a Kept,
    text: String,
    prefix_ends: Vec<usize>,
    kept_chars: usize,
    turns_numbered: usize,
    /// The number of turns that were cut whole since the last one that was written.
    turns_cut: usize,
    /// For each tool, the entry with the text of each of its results that was written, in order.
    results_shown: HashMap<&'a str, Vec<usize>>,
}

impl Writer<'_> {
    fn write_all(&mut self) {
        let mut next = 0;
        if self.scope.script.instructions.is_some() {
            self.write_entry(next);
            next += 1;
        }
        self.text.push_str("<conversation>\n");
        self.prefix_ends.push(self.text.len());

        for of_turn in self.entries[next..].chunk_by(|a, b| a.turn == b.turn) {
            if let Some(position) = of_turn[0].turn {
                self.write_turn(position, next..next + of_turn.len());
            }
            next += of_turn.len();
        }
        self.write_turns_cut();

        let scope = self.scope;
        let shows_the_end = scope.scored.end == scope.script.turns.len();
        if scope.kind != PromptKind::Turn && shows_the_end && scope.script.continues {
            self.text.push_str(CONTINUES_NOTE);
        }
        self.text.push_str("</conversation>");
        if scope.kind == PromptKind::Turn {
            self.text.push_str(LAST_TURN_POINTER);
        }
    }

    fn write_turn(&mut self, position: usize, entries: Range<usize>) {
        let scope = self.scope;
        let turn = &scope.script.turns[position];
        let is_scored = position >= scope.scored.start;
        let has_own_verdict = is_scored && scope.kind != PromptKind::Session;
        if !has_own_verdict && !entries.clone().any(|entry| self.keeps_any_of(entry)) {
            self.turns_cut += 1;
            return;
        }
        self.write_turns_cut();

        let tag = match scope.kind {
            PromptKind::Turn => "turn",
            _ if !is_scored => "earlier_turn",
            PromptKind::Together if turn.is_answered => "turn_to_judge",
            PromptKind::Together | PromptKind::Session => "turn",
        };
        let _ = write!(self.text, "<{tag}");
        if tag == "turn_to_judge" {
            self.turns_numbered += 1;
            let _ = write!(self.text, " number=\"{}\"", self.turns_numbered);
        }
        if let Some(time) = &turn.time {
            let _ = write!(self.text, " time=\"{time}\"");
        }
        self.text.push_str(">\n");
        self.write_entries(entries);
        let _ = writeln!(self.text, "</{tag}>");
        self.prefix_ends.push(self.text.len());
    }

    /// Writes a turn's entries. A series of tools that are cut whole becomes one note.
    fn write_entries(&mut self, entries: Range<usize>) {
        let mut is_in_cut_series = false;
        for position in entries {
            let is_cut_tool = self.entries[position].tool.is_some() && self.is_cut_whole(position);
            if !is_cut_tool {
                self.write_entry(position);
            } else if !is_in_cut_series {
                self.text.push_str("[... tool calls and results cut ...]\n");
            }
            is_in_cut_series = is_cut_tool;
        }
    }

    fn write_turns_cut(&mut self) {
        let count = std::mem::take(&mut self.turns_cut);
        if count > 0 {
            let _ = writeln!(self.text, "[... {count} turns cut ...]");
        }
    }

    fn keeps_any_of(&self, position: usize) -> bool {
        match self.kept {
            Kept::Everything => true,
            Kept::Parts(parts) => !parts[position].is_empty(),
        }
    }

    fn is_cut_whole(&self, position: usize) -> bool {
        let entry = &self.entries[position];
        match entry.content {
            // The budget does not count these notes, so only a scored turn keeps them once it bites.
            Content::SameAs(first) if entry.role == Role::ScoredEvidence => {
                !self.keeps_any_of(first)
            }
            _ => !self.keeps_any_of(position) && (entry.chars() > 0 || entry.distance > 0),
        }
    }

    fn write_entry(&mut self, position: usize) {
        let entry = &self.entries[position];
        let tag = entry.tag;
        let _ = write!(self.text, "<{tag}>");
        if let Some(tool) = entry.tool {
            push_escaped(&mut self.text, tool);
            self.text.push_str(": ");
        }
        let with_text = match entry.content {
            Content::Text(_) => {
                self.write_kept_text(position);
                position
            }
            Content::SameAs(first) => {
                self.write_reference(first);
                first
            }
        };
        if let Some(tool) = entry.tool.filter(|_| tag != "tool_call") {
            self.results_shown.entry(tool).or_default().push(with_text);
        }
        let _ = writeln!(self.text, "</{tag}>");
    }

    /// Refers to the earlier result whose text is in the entry at position `first`.
    fn write_reference(&mut self, first: usize) {
        let tool = self.entries[first].tool.unwrap_or_default();
        let shown = self.results_shown.get(tool).map_or(&[][..], Vec::as_slice);
        if shown.last() == Some(&first) {
            return self.text.push_str("[the same result as before]");
        }
        let number = 1 + shown.iter().take_while(|entry| **entry != first).count();
        let _ = write!(self.text, "[the same as result {number} of this tool]");
    }

    fn write_kept_text(&mut self, position: usize) {
        let entry = &self.entries[position];
        let text = entry.text();
        let Kept::Parts(parts) = self.kept else {
            self.kept_chars += entry.chars();
            return push_escaped(&mut self.text, text);
        };
        let mut uncounted_chars = entry.chars();
        let mut written_to = 0;
        for part in &parts[position] {
            let cut_chars = text[written_to..part.start].chars().count();
            let part_chars = text[part.clone()].chars().count();
            push_cut_note(&mut self.text, cut_chars);
            push_escaped(&mut self.text, &text[part.clone()]);
            self.kept_chars += part_chars;
            uncounted_chars -= cut_chars + part_chars;
            written_to = part.end;
        }
        push_cut_note(&mut self.text, uncounted_chars);
    }
}

fn push_cut_note(out: &mut String, cut_chars: usize) {
    if cut_chars > 0 {
        let _ = write!(out, "[... {cut_chars} characters cut ...]");
    }
}

/// Escapes every `<`, so that a text can neither close its own tag nor open another.
fn push_escaped(out: &mut String, text: &str) {
    for (number, piece) in text.split('<').enumerate() {
        if number > 0 {
            out.push_str("&lt;");
        }
        out.push_str(piece);
    }
}

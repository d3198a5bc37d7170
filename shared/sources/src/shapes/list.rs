//! Reads a list of messages, or a text that has one message after each speaker's name.

use af_config::Term;
use af_model::conversation::EvidenceKind;
use af_model::dialogue::{Message, Part, Position, Role, ToolCall, ToolResult, put_in_order};
use serde_json::Value;

use super::stream::Chunks;
use super::{Fields, ReadMessage, ShapeError, Shapes, labels_of};

/// How much of a list is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Whole,
    /// Only its instructions and its last two turns. Each request repeats the history, so reading
    /// all of that would take time that grows with the square of a session's length.
    LastTwoTurns,
}

/// The messages of a list.
#[derive(Default)]
pub struct MessageList {
    pub messages: Vec<ReadMessage>,
    /// Why an entry was left out or was not read in full, if any was.
    pub problem: Option<ShapeError>,
}

impl MessageList {
    pub fn into_messages(self) -> Vec<Message> {
        self.messages.into_iter().map(|read| read.message).collect()
    }
}

impl Shapes<'_> {
    /// Reads the messages of a chat in a file.
    pub fn chat_messages(&self, entries: &[Value]) -> MessageList {
        let mut list = self.raw_list(entries, Reach::Whole, 0);
        for read in &mut list.messages {
            self.clean_message(&mut read.message);
        }
        list
    }

    /// Returns whether a list has a message of this role among its entries.
    pub fn has_message_from(&self, role: Role, entries: &[Value]) -> bool {
        let mut messages = entries
            .iter()
            .filter_map(|entry| self.raw_message(entry, 1));
        messages.any(|read| read.message.role == role && !read.message.parts.is_empty())
    }

    /// Reads a list, without cleaning its texts.
    pub(super) fn raw_list(&self, entries: &[Value], reach: Reach, depth: usize) -> MessageList {
        let mut list = MessageList::default();
        let mut unread = entries;
        let mut turns = 0;
        while let Some((entry, earlier)) = unread.split_last() {
            unread = earlier;
            for mut read in self
                .entry(entry, depth, &mut list.problem)
                .into_iter()
                .rev()
            {
                if let Some(next) = list.messages.last_mut() {
                    self.read_as_call_and_result(&mut read.message, &mut next.message);
                    let is_other = read.message.role != Role::Customer;
                    turns += usize::from(is_other && next.message.role == Role::Customer);
                }
                list.messages.push(read);
            }
            if reach == Reach::LastTwoTurns && turns >= 2 {
                break;
            }
        }
        let is_instructions = |read: &ReadMessage| read.message.role == Role::Instructions;
        let opening = unread.iter().map_while(|entry| {
            let read = self.raw_message(entry, depth + 1);
            read.filter(is_instructions)
        });
        list.messages = opening.chain(list.messages.into_iter().rev()).collect();

        if reach == Reach::Whole {
            put_in_order(&mut list.messages, |read| position_of(&read.message));
        }
        list.messages = join_chunks(list.messages);
        list
    }

    /// Reads one entry of a list, which is a message or a whole turn.
    fn entry(
        &self,
        entry: &Value,
        depth: usize,
        problem: &mut Option<ShapeError>,
    ) -> Vec<ReadMessage> {
        let fields = || Some(self.lexicon.fields(entry.as_object()?));
        let mut messages = match self.raw_message(entry, depth + 1) {
            Some(read) => vec![read],
            None => fields()
                .and_then(|fields| self.raw_turn(&fields, depth + 1))
                .unwrap_or_default(),
        };
        let is_unspoken = || fields().is_some_and(|fields| self.is_unspoken(&fields));
        // The list is read from its end, so the earliest problem is the one that stays.
        if messages.is_empty() && !entry.is_null() && !is_unspoken() {
            *problem = Some(self.why_not_a_message(entry));
        }
        if let Some(own) = messages.iter_mut().find_map(|read| read.problem.take()) {
            *problem = Some(own);
        }
        messages
    }

    /// Reads a row of a file that holds a message and its answer.
    pub fn row_turn(&self, row: &Fields) -> Option<Vec<ReadMessage>> {
        let mut messages = self.raw_turn(row, 0)?;
        for read in &mut messages {
            self.clean_message(&mut read.message);
        }
        Some(messages)
    }

    /// Reads an object like `{"user": ..., "agent": ..., "context": [...]}`. In a list of turns, one
    /// that was not answered can lack the answer's key.
    fn raw_turn(&self, fields: &Fields, depth: usize) -> Option<Vec<ReadMessage>> {
        let is_in_list = depth > 0;
        if fields.has(Term::Role) {
            return None;
        }
        let message_column = self.column(fields, Role::Customer)?;
        let answer_column = self.column(fields, Role::Agent);
        let may_lack_answer = is_in_list && !fields.has(Term::Content);
        if answer_column.is_none() && !may_lack_answer {
            return None;
        }
        let asked = self.content(message_column.value, Role::Customer, depth + 1);
        let answer = answer_column.map_or(&Value::Null, |column| column.value);
        let mut answered = self.content(answer, Role::Agent, depth + 1);
        let unknown_keys = asked.unknown_keys.or(answered.unknown_keys);
        answered.parts.extend(self.listed_calls(fields));
        answered.parts.extend(self.documents(fields));
        answered.parts.extend(stated_gap(fields));

        let mut message = ReadMessage::from(Message::new(Role::Customer, asked.parts));
        message.message.starts_turn = true;
        message.message.labels = labels_of(fields);
        message.problem = unknown_keys.map(ShapeError::NoContent);
        if !is_in_list {
            let mut columns = std::iter::once(message_column).chain(answer_column);
            let doubt = columns.find_map(|column| self.doubt_about(column, fields));
            message.problem = doubt.or(message.problem);
        }
        match self.time_of(fields) {
            Ok(time) => {
                message.message.at = time.map(|time| time.at);
                message.is_date_only = time.is_some_and(|time| time.is_date_only);
            }
            Err((key, error)) => message.problem = Some(ShapeError::Time(key.to_owned(), error)),
        }
        let mut answer = Message::new(Role::Agent, answered.parts);
        answer.at = message.message.at;
        Some(vec![message, answer.into()])
    }

    /// An agent without native tools writes its call as text, and gets the result in the customer's
    /// role. The mark has to be in the agent's own text, so a customer cannot forge a result.
    fn read_as_call_and_result(&self, call: &mut Message, result: &mut Message) {
        if call.role != Role::Agent || result.role != Role::Customer {
            return;
        }
        let written = call.text();
        let returned = result.text();
        let mut marks = self.lexicon.patterns(Term::TextCallMarks).iter();
        let is_call = marks.any(|marks| {
            let (call_mark, result_mark) = marks.halves();
            returned.trim_start().starts_with(result_mark) && written.contains(call_mark)
        });
        if !is_call {
            return;
        }
        let returned = ToolResult::new(EvidenceKind::ToolResult, "", returned);
        let written = ToolCall {
            arguments: written.into_owned(),
            ..ToolCall::default()
        };
        call.parts = vec![Part::ToolCall(written)];
        *result = Message::new(Role::Tool, vec![Part::ToolResult(returned)]);
    }

    /// Reads a text like `User: ...\nAgent: ...`. It must begin with a speaker, and have two.
    pub fn labelled_lines(&self, text: &str) -> Option<Vec<Message>> {
        let mut said: Vec<(Role, String)> = Vec::new();
        for line in text.trim().lines() {
            let labelled = line.split_once(':').and_then(|(name, rest)| {
                let role = self.sender_named(name.trim())?.role;
                let is_speaker = matches!(role, Role::Customer | Role::Agent | Role::Instructions);
                is_speaker.then(|| (role, rest.trim_start().to_owned()))
            });
            match labelled {
                Some(message) => said.push(message),
                None => {
                    let (_, text) = said.last_mut()?;
                    text.push('\n');
                    text.push_str(line);
                }
            }
        }
        let first_role = said.first()?.0;
        if said.iter().all(|(role, _)| *role == first_role) {
            return None;
        }
        let to_message = |(role, text): (Role, String)| {
            let parts = vec![Part::Text(text.trim_end().to_owned())];
            Message::new(role, self.clean(parts, role))
        };
        Some(said.into_iter().map(to_message).collect())
    }
}

/// Returns why a turn has no answer, if its row says so.
fn stated_gap(fields: &Fields) -> Option<Part> {
    let reason = fields.object.get("no_answer")?.as_str()?;
    reason.parse().ok().map(Part::missing)
}

/// Returns what a message says about its place in its conversation.
pub fn position_of(message: &Message) -> Position {
    Position {
        at: message.at,
        sequence: None,
        is_customer: message.role == Role::Customer,
        is_aside: matches!(message.role, Role::Instructions | Role::Note),
    }
}

/// Makes one message of each run of the agent's streamed chunks.
fn join_chunks(messages: Vec<ReadMessage>) -> Vec<ReadMessage> {
    let mut joined: Vec<ReadMessage> = Vec::with_capacity(messages.len());
    let mut chunks = Chunks::default();
    for mut next in messages {
        match joined.last_mut() {
            Some(last) if continues(&last.message, &next.message, &chunks) => {
                chunks.extend(std::mem::take(&mut last.message.parts));
                chunks.extend(std::mem::take(&mut next.message.parts));
            }
            last => {
                if let Some(last) = last {
                    finish_run(&mut last.message, &mut chunks);
                }
                joined.push(next);
            }
        }
    }
    if let Some(last) = joined.last_mut() {
        finish_run(&mut last.message, &mut chunks);
    }
    joined
}

fn continues(last: &Message, next: &Message, run: &Chunks) -> bool {
    if last.role != Role::Agent || next.role != Role::Agent {
        return false;
    }
    last.is_chunk || next.is_chunk || !run.is_empty() || next.text().starts_with(' ')
}

fn finish_run(message: &mut Message, run: &mut Chunks) {
    message.is_chunk = false;
    if !run.is_empty() {
        message.parts = std::mem::take(run).into_parts();
    }
}

//! Tells whether a row is a whole chat, one message or one turn, and reads it.

use std::borrow::Cow;

use af_config::Term;
use af_model::conversation::NoAnswer;
use af_model::dialogue::{Label, Message, Part, Role};
use af_model::text::fold_key;
use af_model::time::Time;
use serde_json::{Value, json};

use super::{digest, facts, lists};
use crate::file::error::RowError;
use crate::file::row::WholeRow;
use crate::read::turns::missing_message;
use crate::shapes::{
    Fields, Lexicon, MessageList, ReadMessage, ShapeError, Shapes, decoded, is_prose, labels_of,
};
use crate::trace::Trace;

/// A row of one message can have keys of these terms too, and none of them can name its session.
const NEVER_A_SESSION: [Term; 14] = [
    Term::Role,
    Term::RoleHint,
    Term::Content,
    Term::Time,
    Term::TimeHint,
    Term::Clock,
    Term::ToolCalls,
    Term::CallId,
    Term::ToolName,
    Term::ChatMetadata,
    Term::Attachments,
    Term::Documents,
    Term::Arguments,
    Term::MessageWrapper,
];
const OTHER_MESSAGE_KEYS: [&str; 4] = ["", "name", "metadata", "labels"];

/// What a row holds of a chat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowShape {
    Chat,
    Turn,
    Message,
}

/// The session that a row belongs to.
pub enum RowSession {
    /// The row names it. A whole chat has a digest, by which a copy of it is known.
    Named { id: String, digest: Option<String> },
    /// The row is a session by itself.
    Own { digest: String },
    /// The row's file is one session.
    File,
}

/// A row of a chat.
pub struct ChatRow {
    pub shape: RowShape,
    pub session: RowSession,
    pub messages: Vec<Message>,
    pub at: Option<Time>,
    /// Whether its times are only days.
    pub is_date_only: bool,
    /// Whether its roles are under another key than `role`.
    pub names_speakers: bool,
    /// Its own id, and its number in its chat.
    pub id: Option<String>,
    pub sequence: Option<i64>,
    /// What it says about its turns, as a trace with no id, time or text.
    pub facts: Trace,
    /// The labels of a whole chat.
    pub labels: Vec<Label>,
    /// The key of a time that the vocabulary does not know, if the row has no other.
    pub unknown_time_key: Option<String>,
    /// The keys that could name its session, if it is a turn that has no known one.
    pub unknown_session_keys: Option<String>,
}

/// Returns whether a table with these folded column names can hold traces or chats. A title can be
/// one word of the vocabulary, so most of them count only together.
pub fn is_telling_header(columns: &[String], lexicon: &Lexicon) -> bool {
    let is_enough = |name: &String| {
        matches!(&**name, "id" | "messages" | "conversations") || lexicon.is(Term::Role, name)
    };
    let terms = [
        Term::Chat,
        Term::Session,
        Term::RoleHint,
        Term::Content,
        Term::TurnMessage,
        Term::TurnAnswer,
        Term::Time,
    ];
    let known = columns
        .iter()
        .filter(|name| lexicon.first_of(&terms, name).is_some());
    columns.iter().any(is_enough) || known.count() > 1
}

impl ChatRow {
    /// Reads a row, or returns `None` if it is no part of a chat.
    pub fn read(row: &WholeRow, shapes: Shapes) -> Result<Option<Self>, RowError> {
        let fields = shapes.lexicon.fields(&row.fields);
        let reader = RowReader {
            row,
            fields: &fields,
            shapes,
        };
        if let Some(chat) = reader.chat_under_known_key()? {
            return Ok(Some(chat));
        }
        if let Some(read) = shapes.row_message(&fields) {
            return reader.single(RowShape::Message, vec![read]).map(Some);
        }
        // A log of requests has each one's list of messages where a turn would have its message.
        let request = fields.get(Term::TurnMessage);
        if let Some(entries) = request.and_then(|request| lists::in_field(request, shapes)) {
            return reader.chat(&entries).map(Some);
        }
        if let Some(pair) = shapes.row_turn(&fields) {
            return reader.single(RowShape::Turn, pair).map(Some);
        }
        let speaker = match reader.opening_message() {
            Some(opening) if opening.message.role == Role::Customer => Role::Agent,
            _ => Role::Customer,
        };
        if let Some(entries) = lists::in_row(&row.fields, speaker, shapes) {
            return reader.chat(&entries).map(Some);
        }
        let is_column = |role: &Value| role.get("0").is_some();
        if fields.get(Term::Role).is_some_and(is_column) {
            return Err(RowError::broken(
                "it is a whole table, with an object for each column. Save it with an object for \
                 each row, as pandas does with `to_json(orient=\"records\")`, or as CSV",
            ));
        }
        if fields.has(Term::Role) {
            let row = Value::Object(row.fields.clone());
            return Err(shapes.why_not_a_message(&row).into());
        }
        Ok(None)
    }

    /// Returns whether it is a whole chat that is written as a list of turns.
    pub fn is_list_of_turns(&self) -> bool {
        self.shape == RowShape::Chat && self.messages.iter().any(|message| message.starts_turn)
    }

    /// Makes the row a session of its own, whichever it names.
    pub fn stand_alone(&mut self) {
        if let RowSession::Named { id, digest } = &self.session {
            let digest = digest.as_ref().unwrap_or(id).clone();
            self.session = RowSession::Own { digest };
        }
    }
}

struct RowReader<'a> {
    row: &'a WholeRow,
    fields: &'a Fields<'a, 'a>,
    shapes: Shapes<'a>,
}

impl RowReader<'_> {
    fn is_too_large(&self, term: Term) -> bool {
        let mut keys = self.row.too_large.iter();
        keys.any(|key| self.shapes.lexicon.is(term, key))
    }

    fn chat_under_known_key(&self) -> Result<Option<ChatRow>, RowError> {
        // One turn stands for a chat that was too large, so that it is counted as skipped.
        if self.is_too_large(Term::Chat) {
            let messages = missing_message(NoAnswer::TooLarge).into_iter();
            let entries = &[json!({"role": "user"})];
            return self
                .whole(messages.map(Into::into).collect(), entries)
                .map(Some);
        }
        for field in self.fields.all(Term::Chat) {
            let list = decoded(field.value);
            if let Value::Array(entries) = &*list {
                return self.chat(entries).map(Some);
            }
            if !self.fields.has(Term::Role)
                && let Some(messages) = list
                    .as_str()
                    .and_then(|text| self.shapes.labelled_lines(text))
            {
                let messages = messages.into_iter().map(Into::into).collect();
                return self.whole(messages, &[list.into_owned()]).map(Some);
            }
        }
        // Keys such as `conversation` can hold an id or an object too, but this one cannot.
        let mut keys = self.row.fields.iter();
        match keys.find(|(key, _)| fold_key(key) == "messages") {
            Some((_, Value::Null)) => self.chat(&[]).map(Some),
            Some((_, Value::String(text))) if matches!(text.trim(), "" | "[]") => {
                self.chat(&[]).map(Some)
            }
            Some((_, Value::String(_))) if !self.fields.has(Term::Role) => Err(RowError::broken(
                r#"its `messages` is not a list like [{"role": "user", "content": "..."}]"#,
            )),
            _ => Ok(None),
        }
    }

    fn chat(&self, entries: &[Value]) -> Result<ChatRow, RowError> {
        let MessageList {
            mut messages,
            problem,
        } = self.shapes.chat_messages(entries);
        if let Some(problem) = problem {
            return Err(problem.into());
        }
        if let Some(opening) = self.opening_message()
            && messages
                .first()
                .is_none_or(|first| first.message.parts != opening.message.parts)
        {
            messages.insert(0, opening);
        }
        let mut entries = Cow::Borrowed(entries);
        if let Some(turn) = self.turn_after(&messages) {
            // Two rows can have one history, so their digests need their own turns too.
            let texts = turn.iter().map(|read| Value::from(read.message.text()));
            entries.to_mut().extend(texts);
            messages.extend(turn);
        }
        // A log of requests has each one's reply beside its messages.
        let last_role = messages.last().map(|last| last.message.role);
        if matches!(last_role, Some(Role::Customer | Role::Tool)) {
            let mut replies = self.fields.all(Term::TurnAnswer).into_iter();
            if let Some(reply) = replies.find(|field| !field.is(Term::AgentRoles)) {
                let replied = self.shapes.reply_messages(reply.value);
                messages.extend(replied.into_iter().map(ReadMessage::from));
            }
        }
        if let Some(instructions) = self.shapes.instructions_beside(self.fields) {
            messages.insert(0, instructions.into());
        }
        self.whole(messages, &entries)
    }

    /// Returns the chat's first message, if the row has that beside its list.
    fn opening_message(&self) -> Option<ReadMessage> {
        let object = self.fields.get(Term::OpeningMessage)?.as_object()?;
        let read = self
            .shapes
            .row_message(&self.shapes.lexicon.fields(object))?;
        read.message.speaks().then_some(read)
    }

    /// Returns the row's own message and answer, if its list is only the history before them.
    fn turn_after(&self, history: &[ReadMessage]) -> Option<Vec<ReadMessage>> {
        let asked = self.shapes.column(self.fields, Role::Customer)?;
        let answered = self.shapes.column(self.fields, Role::Agent)?;
        let last_role = history.last().map(|last| last.message.role);
        let awaits_answer = matches!(last_role, Some(Role::Customer | Role::Tool));
        if asked.is_role_name || answered.is_role_name || !asked.value.is_string() || awaits_answer
        {
            return None;
        }
        let mut turn = self.shapes.row_turn(self.fields)?;
        let is_listed = |own: &ReadMessage| {
            let text = own.message.text();
            let mut same_side = history
                .iter()
                .filter(|read| read.message.role == own.message.role);
            same_side.any(|read| read.message.text().contains(&*text))
        };
        let [message, answer] = turn.as_mut_slice() else {
            return None;
        };
        // A word such as "yes" can be said again, but a sentence that the list has is a copy.
        let is_copy =
            is_listed(message) && (is_prose(&message.message.text()) || is_listed(answer));
        if is_copy || !message.message.speaks() {
            return None;
        }
        message.message.starts_turn = false;
        message.message.labels.clear();
        Some(turn)
    }

    fn whole(&self, messages: Vec<ReadMessage>, entries: &[Value]) -> Result<ChatRow, RowError> {
        let time = self.shapes.time_of(self.fields);
        let time = time.map_err(|(key, error)| ShapeError::Time(key.to_owned(), error))?;
        let at = time.map(|time| time.at);
        let own_id = || self.fields.text(Term::RowId);
        let session_id = self.fields.text(Term::Session).or_else(own_id);
        let unknown_time_key = entries.last().and_then(Value::as_object).and_then(|last| {
            let has_time = at.is_some() || messages.iter().any(|read| read.message.at.is_some());
            (!has_time)
                .then(|| facts::key_of_time(last, self.shapes))
                .flatten()
        });
        let digest = digest::of_chat(session_id.as_deref(), at, entries);
        let session = match session_id {
            Some(id) => RowSession::Named {
                id,
                digest: Some(digest),
            },
            None => RowSession::Own { digest },
        };
        let mut row = self.row_of(RowShape::Chat, session, messages, at);
        let has_own_times = row.messages.iter().any(|message| message.at.is_some());
        row.is_date_only |= !has_own_times && time.is_some_and(|time| time.is_date_only);
        row.unknown_time_key = row.unknown_time_key.or(unknown_time_key);
        row.labels = labels_of(self.fields);
        Ok(row)
    }

    /// Reads a row that is one message or one turn.
    fn single(&self, shape: RowShape, mut messages: Vec<ReadMessage>) -> Result<ChatRow, RowError> {
        let holders = [Term::Content, Term::TurnMessage, Term::TurnAnswer];
        let is_too_large = holders.into_iter().any(|term| self.is_too_large(term));
        for read in &mut messages {
            if is_too_large {
                read.message.parts = vec![Part::missing(NoAnswer::TooLarge)];
            } else if let Some(problem) = read.problem.take() {
                return Err(problem.into());
            }
        }
        let at = messages.first().and_then(|first| first.message.at);
        let session = self.session_of_single(shape, at)?;
        if shape == RowShape::Turn
            && let Some(instructions) = self.shapes.instructions_beside(self.fields)
        {
            messages.insert(0, instructions.into());
        }
        let mut row = self.row_of(shape, session, messages, at);
        if matches!(row.session, RowSession::Own { .. }) {
            row.unknown_session_keys = facts::keys_of_ids(&self.row.fields, self.shapes);
        }
        Ok(row)
    }

    fn session_of_single(&self, shape: RowShape, at: Option<Time>) -> Result<RowSession, RowError> {
        if let Some(id) = self.fields.text(Term::Session) {
            return Ok(RowSession::Named { id, digest: None });
        }
        if self.fields.has(Term::Session) {
            return Err(RowError::broken(
                "its session id is empty. Give it on every row",
            ));
        }
        if shape == RowShape::Turn {
            let digest = digest::of_chat(None, at, &[self.row.fields.clone().into()]);
            return Ok(RowSession::Own { digest });
        }
        let could_name_session = |key: &String| {
            !OTHER_MESSAGE_KEYS.contains(&&*fold_key(key))
                && self
                    .shapes
                    .lexicon
                    .first_of(&NEVER_A_SESSION, key)
                    .is_none()
        };
        if !self.row.fields.keys().any(could_name_session) {
            return Ok(RowSession::File);
        }
        Err(RowError::Broken(format!(
            "it has no `session_id`, only {}. Give that name to the column that tells one chat from \
             another, or list its name under `vocabulary.session` in trace_profiles.yaml",
            self.fields.describe()
        )))
    }

    fn row_of(
        &self,
        shape: RowShape,
        session: RowSession,
        messages: Vec<ReadMessage>,
        at: Option<Time>,
    ) -> ChatRow {
        let has_time = at.is_some() || messages.iter().any(|read| read.message.at.is_some());
        let mut numbers = self.fields.all(Term::Sequence).into_iter();
        let as_number = |value: &Value| value.as_i64().or_else(|| value.as_str()?.parse().ok());
        ChatRow {
            shape,
            session,
            at,
            is_date_only: messages.iter().any(|read| read.is_date_only),
            names_speakers: messages.iter().any(|read| read.names_speaker),
            messages: messages.into_iter().map(|read| read.message).collect(),
            id: self.fields.text(Term::RowId),
            sequence: numbers.find_map(|field| as_number(field.value)),
            facts: facts::of(self.row, self.fields, self.shapes),
            labels: Vec::new(),
            unknown_session_keys: None,
            unknown_time_key: (!has_time)
                .then(|| facts::key_of_time(&self.row.fields, self.shapes))
                .flatten(),
        }
    }
}

//! Finds the messages in a trace's input or output, which can be a text, a list of messages, a
//! stream, a function's arguments, or an object that wraps any of those.

use af_config::Term;
use af_model::dialogue::{Message, Part, Role};
use serde_json::Value;

use super::arguments::is_id;
use super::encoded::structure_in;
use super::lexicon::Field;
use super::parts::media_by_type;
use super::text::{NOT_LOGGED, is_prose};
use super::{Fields, Logged, MAX_DEPTH, Reach, ShapeError, Shapes};
use crate::read::paths::as_text;

/// A language's word for nothing, when it is a function's whole result.
const NO_VALUE: [&str; 3] = ["None", "null", "undefined"];

/// Which payload is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Input,
    /// The input of a call to a model.
    Prompt,
    Output,
}

/// What is looked for in a payload.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub side: Side,
    pub reach: Reach,
    /// The ids of the trace's session and user, which are no message wherever they stand.
    pub known_ids: &'a [&'a str],
}

impl Context<'_> {
    pub(super) fn is_output(&self) -> bool {
        self.side == Side::Output
    }

    fn role(&self) -> Role {
        if self.is_output() {
            Role::Agent
        } else {
            Role::Customer
        }
    }
}

impl Shapes<'_> {
    /// Reads an input or an output.
    pub fn payload(&self, value: &Value, context: Context) -> Logged {
        let Some(mut logged) = self.unwrap(value, context, 0) else {
            return self.unknown(value, context);
        };
        for message in &mut logged.messages {
            self.clean_message(message);
        }
        logged
    }

    /// Reads the reply that a row of a log has beside its request's messages.
    pub fn reply_messages(&self, reply: &Value) -> Vec<Message> {
        let context = Context {
            side: Side::Output,
            reach: Reach::LastTwoTurns,
            known_ids: &[],
        };
        self.payload(reply, context).tail().to_vec()
    }

    /// Reads the instructions that a row has beside its messages.
    pub fn instructions_beside(&self, row: &Fields) -> Option<Message> {
        let mut instructions = self.instructions_in(row)?;
        self.clean_message(&mut instructions);
        Some(instructions)
    }

    /// Returns whether a bare text is a placeholder, or an object's name such as `<Response>`.
    pub(super) fn stands_for_object(&self, text: &str) -> bool {
        let inside = text
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix('>'));
        let is_name = |name: &str| name.starts_with(char::is_alphabetic) && !name.contains('>');
        inside.is_some_and(is_name) || self.is_placeholder(text)
    }

    /// Returns the messages in a value, with their texts not cleaned yet.
    pub(super) fn unwrap(&self, value: &Value, context: Context, depth: usize) -> Option<Logged> {
        match value {
            _ if depth > MAX_DEPTH => None,
            Value::String(text) => self.in_text(text, context, depth),
            Value::Array(items) => self.in_list(items, context, depth),
            Value::Object(object) => self.in_object(&self.lexicon.fields(object), context, depth),
            Value::Bool(_) if depth > 0 || context.is_output() => None,
            scalar => Logged::plain(context.role(), vec![Part::Text(as_text(scalar)?)]),
        }
    }

    fn in_text(&self, text: &str, context: Context, depth: usize) -> Option<Logged> {
        if context.is_output()
            && let Some(parts) = self.stream_in(text, depth)
        {
            let parts = Some(parts).filter(|parts| !parts.is_empty());
            return Logged::plain(Role::Agent, parts.unwrap_or(vec![NOT_LOGGED]));
        }
        if let Some(structure) = structure_in(text) {
            return self.unwrap(&structure, context, depth + 1);
        }
        if context.is_output() && self.fenced_answer(text).is_some() {
            return Logged::plain(
                Role::Agent,
                self.content(&text.into(), Role::Agent, depth).parts,
            );
        }
        if context.side == Side::Prompt
            && let Some(messages) = self.labelled_lines(text)
        {
            return Logged::with_roles(messages);
        }
        let is_whole_payload = depth == 0;
        let is_nothing = context.is_output() && NO_VALUE.contains(&text);
        if text.is_empty() || (is_whole_payload && (is_nothing || text.trim().is_empty())) {
            return None;
        }
        let is_placeholder = match context.side {
            Side::Output if is_whole_payload => self.stands_for_object(text),
            _ => self.is_placeholder(text),
        };
        let part = if is_placeholder || (is_whole_payload && self.is_cut_short(text)) {
            NOT_LOGGED
        } else {
            Part::Text(text.to_owned())
        };
        Logged::plain(context.role(), vec![part])
    }

    fn in_list(&self, items: &[Value], context: Context, depth: usize) -> Option<Logged> {
        let list = self.raw_list(items, context.reach, depth);
        // A list of parts can have calls among its texts, and those read as messages too.
        let is_traffic = |message: &Message| message.parts.iter().all(Part::is_tool_traffic);
        let has_other_parts = list.problem.is_some();
        let has_stranger = matches!(
            list.problem,
            Some(ShapeError::UnknownRole { name: Some(_), .. })
        );
        let mut messages = list.into_messages();
        // Someone whose role is not known may be the customer, whose words must not be guessed at.
        let is_own = |message: &Message| message.role == context.role();
        if has_stranger && !messages.iter().any(is_own) {
            return None;
        }
        let is_list_of_parts = has_other_parts && messages.iter().all(is_traffic);
        if !messages.is_empty() && !is_list_of_parts {
            if context.is_output() {
                join_bubbles(&mut messages);
            }
            return Logged::with_roles(messages);
        }
        if let [only] = items
            && (only.is_object() || only.is_array())
        {
            return self.unwrap(only, context, depth + 1);
        }
        if !items.is_empty() && items.iter().all(Value::is_number) {
            // Langfuse parses what it can, so this is what a customer who typed `[1]` becomes.
            let typed = Value::from(items).to_string();
            return Logged::plain(context.role(), vec![Part::Text(typed)]);
        }
        if context.is_output() {
            return Logged::plain(Role::Agent, self.list_of_pieces(items, context, depth));
        }
        let is_id = |item: &&Value| item.as_str().is_some_and(|text| is_id(text, context));
        let said = items.iter().filter(|item| items.len() == 1 || !is_id(item));
        let parts = said.flat_map(|item| self.content(item, Role::Customer, depth + 1).parts);
        Logged::plain(Role::Customer, parts.filter(Part::is_spoken).collect())
    }

    fn in_object(&self, fields: &Fields, context: Context, depth: usize) -> Option<Logged> {
        if !context.is_output()
            && let Some(reply) = fields.get(Term::Resume)
        {
            let logged = Logged::plain(Role::Customer, self.any_parts(reply, Role::Customer));
            return logged.map(|logged| Logged {
                is_resume: true,
                ..logged
            });
        }
        if let Some(message) = self.as_message(fields, context, depth) {
            return Logged::with_roles(vec![message]);
        }
        if context.is_output() && depth > 0 && self.is_unspoken(fields) {
            return None;
        }

        let mut found = if context.is_output() {
            self.answer_in(fields, context, depth)
        } else {
            self.message_in(fields, context, depth)
        };
        if found.is_none() {
            found = self.in_unnamed_wrapper(fields, context, depth);
        }
        if found.is_none() {
            found = Logged::plain(context.role(), Vec::from_iter(media_by_type(fields)));
        }
        if context.is_output() {
            found = self.with_rest_of_output(fields, found);
        }
        let mut found = found?;
        if found.instructions().next().is_none()
            && let Some(instructions) = self.instructions_in(fields)
        {
            found.messages.insert(0, instructions);
        }
        Some(found)
    }

    /// Returns the object as one message, if it is one. A field such as `type` or `source` can have
    /// a role's name by chance, so it takes more than that to make the text someone else's.
    fn as_message(&self, fields: &Fields, context: Context, depth: usize) -> Option<Message> {
        let message = self.object_message(fields, depth)?.message;
        let is_sure = match message.role {
            Role::Customer => true,
            Role::Agent if context.is_output() => true,
            Role::Note => false,
            _ => fields.has(Term::Role) || fields.has(Term::CallId) || !fields.has(Term::Content),
        };
        (is_sure && !message.parts.is_empty()).then_some(message)
    }

    pub(super) fn in_field(&self, field: Field, context: Context, depth: usize) -> Option<Logged> {
        if field.is(Term::Chat)
            && let Some(messages) = field
                .value
                .as_str()
                .and_then(|text| self.labelled_lines(text))
        {
            return Logged::with_roles(messages);
        }
        match field.value {
            Value::Array(arguments) if field.is(Term::Positional) => {
                self.in_arguments(arguments, context, depth)
            }
            value => self.unwrap(value, context, depth + 1),
        }
    }

    /// Returns what the first key that holds a new message has. A history, a prompt or a bare
    /// argument counts only if no other key has one.
    fn message_in(&self, fields: &Fields, context: Context, depth: usize) -> Option<Logged> {
        let mut fallback: Option<Logged> = None;
        for field in fields.all(Term::Message) {
            let Some(found) = self.in_field(field, context, depth) else {
                continue;
            };
            let has_message = found.message().is_some() || found.is_resume;
            let is_doubtful = field.is(Term::Positional) || field.is(Term::Prompt);
            if has_message && !found.ends_with_answer() && (found.has_roles || !is_doubtful) {
                return Some(found);
            }
            if fallback
                .as_ref()
                .is_none_or(|kept| kept.message().is_none() && has_message)
            {
                fallback = Some(found);
            }
        }
        fallback
    }

    /// Looks inside an object that only wraps others, if exactly one of them holds a message.
    fn in_unnamed_wrapper(
        &self,
        fields: &Fields,
        context: Context,
        depth: usize,
    ) -> Option<Logged> {
        let tried = match context.side {
            Side::Output => Term::Answer,
            Side::Input | Side::Prompt => Term::Message,
        };
        let not_searched = [
            tried,
            Term::InternalFields,
            Term::Documents,
            Term::Instructions,
            Term::Interrupt,
            Term::Prompt,
        ];
        let mut found = None;
        for (key, value) in fields.object {
            if self.lexicon.first_of(&not_searched, key).is_some() {
                continue;
            }
            let is_wrapper = match value {
                // A sentence beside the wrapper may be the message itself, under an unknown key.
                Value::String(text) if is_prose(text) && !self.is_placeholder(text) => return None,
                Value::Array(items) => items.len() == 1 && items[0].is_object(),
                other => other.is_object(),
            };
            if is_wrapper && let Some(inner) = self.unwrap(value, context, depth + 1) {
                // A graph's output has one object for each node, of which the last spoke last.
                if !inner.has_roles && found.as_ref().is_some_and(|other| *other != inner) {
                    return None;
                }
                found = Some(inner);
            }
        }
        found
    }

    /// Returns the instructions that a request, or a response, has beside its messages.
    fn instructions_in(&self, fields: &Fields) -> Option<Message> {
        let in_config = || {
            let config = fields.object.get("config")?.as_object()?;
            self.lexicon.fields(config).get(Term::Instructions)
        };
        let written = fields.get(Term::Instructions).or_else(in_config)?;
        let parts = self.content(written, Role::Instructions, 1).parts;
        Some(Message::new(Role::Instructions, parts))
    }
}

/// An output that is nothing but the agent's texts was sent as one bubble each.
fn join_bubbles(messages: &mut Vec<Message>) {
    let is_bubble =
        |one: &Message| one.role == Role::Agent && one.parts.iter().all(Part::is_spoken);
    if messages.len() > 1 && messages.iter().all(is_bubble) {
        let parts = messages.drain(..).flat_map(|bubble| bubble.parts).collect();
        messages.push(Message::new(Role::Agent, parts));
    }
}

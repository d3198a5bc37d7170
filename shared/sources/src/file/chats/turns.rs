//! Assembles a chat's turns from its rows, and gives each what a trace would.

use std::io;
use std::rc::Rc;

use af_model::conversation::{Answer, NoAnswer, Provenance, TraceRef, Turn};
use af_model::dialogue::{Exchange, Label, Message, Part, Record, RecordKind, Role, assemble};
use af_model::time::Time;
use serde_json::{Map, Value};

use super::session::{RowOrigin, Session, SpooledChatRow};
use crate::Rules;
use crate::file::spool::SpoolFile;
use crate::read::lookup::Lookup;
use crate::read::{char_count, generic, turns};
use crate::trace::{Deployment, Trace};

/// One turn of a chat.
pub struct ChatTurn {
    /// The id that stands in for a trace's. It does not depend on the window.
    pub id: String,
    /// Its position in its chat, from 1.
    number: usize,
    /// When it began. If it has no time itself, this is the nearest that its chat has.
    pub at: Option<Time>,
    pub rows: RowsOfTurn,
    exchange: Exchange<Rc<RowOrigin>>,
}

/// The rows that say something about a turn, from the one that counts most: the customer's, the
/// answer's, and the chat's first.
#[derive(Clone)]
pub struct RowsOfTurn([Rc<RowOrigin>; 3]);

/// Gives `visit` each turn of a chat. A chat without any gives one in which nobody speaks, so that
/// it is counted.
pub fn for_each(
    session_id: &str,
    session: &Session,
    spool: &mut SpoolFile,
    mut visit: impl FnMut(ChatTurn),
) -> io::Result<()> {
    let mut failure = None;
    let mut read_row = |extent| match spool.read::<SpooledChatRow>(extent) {
        Ok(row) => Some(row.value),
        Err(error) => {
            failure = Some(error);
            None
        }
    };
    let mut has_customer = false;
    let rows = session.extents().map_while(&mut read_row);
    let mut records = rows
        .map(|mut row| {
            if session.has_agent_as_system() {
                give_system_messages_to_agent(&mut row.messages, &mut has_customer);
            }
            record_of(row)
        })
        .peekable();
    let first_row = records.peek().map(|first| Rc::clone(&first.origin));
    let first_row = first_row.unwrap_or_default();

    let mut exchanges = assemble(records).peekable();
    let nobody_spoke = exchanges.peek().is_none().then(|| {
        let silence = vec![Message::new(Role::Customer, Vec::new())];
        assemble([Record::new(
            Rc::clone(&first_row),
            RecordKind::Turn,
            silence,
        )])
    });
    let mut at = session.times.map(|(earliest, _)| earliest);
    for (exchange, number) in exchanges.chain(nobody_spoke.into_iter().flatten()).zip(1..) {
        at = exchange.at.or(at);
        let answer_row = exchange.answer_origin.as_ref().unwrap_or(&exchange.origin);
        let rows = [&exchange.origin, answer_row, &first_row].map(Rc::clone);
        visit(ChatTurn {
            id: format!("{session_id}-{number:04}"),
            number,
            at,
            rows: RowsOfTurn(rows),
            exchange,
        });
    }
    failure.map_or(Ok(()), Err)
}

fn record_of(row: SpooledChatRow) -> Record<Rc<RowOrigin>> {
    let kind = if row.is_whole_chat {
        RecordKind::Transcript
    } else {
        RecordKind::Messages
    };
    Record {
        at: row.at,
        ..Record::new(Rc::new(row.origin), kind, row.messages)
    }
}

/// Before the customer has spoken, a system message is instructions all the same.
fn give_system_messages_to_agent(messages: &mut [Message], has_customer: &mut bool) {
    for message in messages {
        *has_customer |= message.role == Role::Customer;
        if message.role != Role::Instructions || !*has_customer {
            continue;
        }
        message.role = Role::Agent;
        for part in &mut message.parts {
            if let Part::Instructions(text) = part {
                *part = Part::Text(text.to_string());
            }
        }
    }
}

impl RowsOfTurn {
    fn facts(&self) -> impl Iterator<Item = &Trace> {
        self.0.iter().filter_map(|row| row.facts.as_deref())
    }

    /// Returns whether both have the very same rows, apart from rows that say nothing.
    pub fn has_same_facts(&self, other: &Self) -> bool {
        let addresses = self.facts().map(std::ptr::from_ref);
        addresses.eq(other.facts().map(std::ptr::from_ref))
    }

    /// Returns what the rows say together, as a trace with no ids, time or text.
    pub fn outline(&self) -> Trace {
        let mut outline = Trace::default();
        let mut metadata = Map::new();
        for facts in self.facts() {
            outline.environment = outline.environment.or(facts.environment.clone());
            outline.deployment.release = outline
                .deployment
                .release
                .or(facts.deployment.release.clone());
            outline.user_id = outline.user_id.or(facts.user_id.clone());
            outline.tags.extend_from_slice(&facts.tags);
            for (key, value) in facts.metadata.json().as_object().into_iter().flatten() {
                metadata.entry(key).or_insert_with(|| value.clone());
            }
        }
        outline.metadata = Value::Object(metadata).into();
        outline
    }
}

impl ChatTurn {
    /// Returns whether it has a message, or had one that could not be read.
    pub fn has_message(&self) -> bool {
        let is_too_large = self.exchange.answer == Answer::Missing(NoAnswer::TooLarge);
        !self.exchange.message.is_empty() || is_too_large
    }

    /// Returns the labels on its messages.
    pub fn labels(&self) -> &[Label] {
        &self.exchange.labels
    }

    /// Returns the row in which it begins.
    pub fn row(&self) -> &RowOrigin {
        &self.exchange.origin
    }

    /// Returns the turn, under the ids and the time that it was indexed with.
    pub fn into_turn(self, indexed: &TraceRef, rules: &Rules) -> Turn {
        let profile = &rules.profiles.generic;
        let lookup = Lookup {
            input: &Value::Null,
            metadata: self
                .rows
                .facts()
                .map(|facts| facts.metadata.json())
                .collect(),
            user_id: self.rows.facts().find_map(|facts| facts.user_id.as_deref()),
        };
        let deployment = Deployment {
            release: self
                .rows
                .facts()
                .find_map(|facts| facts.deployment.release.clone()),
            version: None,
        };
        let mut turn = Turn {
            time_is_known: self.exchange.at.is_some() && !self.row().is_date_only,
            environment: self
                .rows
                .facts()
                .find_map(|facts| facts.environment.clone()),
            message_id: lookup.first(&profile.message_id),
            dimensions: generic::dimensions(&deployment, None, &lookup, rules),
            input_chars: char_count(&self.exchange.message),
            read_from: vec![Provenance {
                part: "turn",
                place: "the chat's messages".to_owned(),
            }],
            ..Turn::unread(indexed)
        };
        turn.identity = lookup.identity(&rules.identity, &turn);
        let first_facts = self.rows.0[2].facts.as_deref();
        let first_id =
            first_facts.and_then(|own| Lookup::in_trace(own, &[]).first(&profile.message_id));
        if self.number > 1 && turn.message_id == first_id {
            turn.message_id = first_id.map(|id| turns::numbered_id(&id, self.number));
        }

        let prompt_size = generic::logged_input_size(&lookup);
        let is_too_large = self.rows.facts().any(|facts| facts.metadata.is_too_large());
        turns::fill(&mut turn, self.exchange, prompt_size);
        if is_too_large {
            turn.skip_as_too_large();
        }
        turn
    }
}

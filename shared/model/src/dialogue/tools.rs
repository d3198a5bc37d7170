//! Pairs calls to tools with their results.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Part;
use crate::conversation::{Evidence, EvidenceKind};

/// This is the name of a tool whose own name was not logged.
const UNNAMED: &str = "tool";
/// A call's other half is looked for among this many neighbours. No real turn has more calls open
/// at once, and the bound keeps the time linear.
const MAX_CALLS_SEARCHED: usize = 1000;
/// A source is looked for in this many retrievals, since each search reads a whole text.
const MAX_RETRIEVALS_SEARCHED: usize = 8;

/// A call to a tool. A text is empty if it was not logged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolCall {
    /// The id by which its result refers to it.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// What was passed to the tool, as compact JSON or as text.
    pub arguments: String,
}

/// What a tool or a retriever returned. A text is empty if it was not logged.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolResult {
    /// The id of its call.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// Whether it is a result, an error or retrieved text, or was not recorded.
    pub kind: EvidenceKind,
    /// The result or the error.
    pub text: String,
}

impl ToolResult {
    /// Makes a result that names no call.
    pub fn new(kind: EvidenceKind, name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            id: String::new(),
            name: name.into(),
            kind,
            text: text.into(),
        }
    }
}

/// A call with its result, as far as each is known.
#[derive(Clone, Debug, PartialEq, Eq)]
struct ToolUse {
    call: ToolCall,
    /// It is `None` until a result has come.
    kind: Option<EvidenceKind>,
    text: String,
}

impl ToolUse {
    fn is_recorded(&self) -> bool {
        self.kind
            .is_some_and(|kind| kind != EvidenceKind::Unrecorded)
    }

    /// Returns whether the two can be one call. An observation's name often has a prefix, as in
    /// `execute_tool balance`.
    fn has_same_name(&self, other: &Self) -> bool {
        let own = &self.call.name;
        let others = &other.call.name;
        let has_prefix = |long: &str, short: &str| {
            let prefix = long.strip_suffix(short);
            prefix.is_some_and(|prefix| prefix.ends_with([' ', '.', ':', '/', '_']))
        };
        own == others || has_prefix(own, others) || has_prefix(others, own)
    }

    fn has_same_id(&self, other: &Self) -> bool {
        !self.call.id.is_empty() && self.call.id == other.call.id
    }

    fn has_other_id(&self, other: &Self) -> bool {
        !self.call.id.is_empty() && !other.call.id.is_empty() && self.call.id != other.call.id
    }

    fn has_same_result(&self, other: &Self) -> bool {
        self.is_recorded() && other.is_recorded() && self.text == other.text
    }

    fn has_other_result(&self, other: &Self) -> bool {
        self.is_recorded() && other.is_recorded() && self.text != other.text
    }

    /// Takes from another account of the same call whatever this one lacks.
    fn complete(&mut self, other: Self) {
        if other.kind.is_some() && !self.is_recorded() {
            self.kind = other.kind;
            self.text = other.text;
        }
        for (own, others) in [
            (&mut self.call.id, other.call.id),
            (&mut self.call.name, other.call.name),
            (&mut self.call.arguments, other.call.arguments),
        ] {
            if own.is_empty() {
                *own = others;
            }
        }
    }
}

impl From<ToolResult> for ToolUse {
    fn from(result: ToolResult) -> Self {
        let call = ToolCall {
            id: result.id,
            name: result.name,
            arguments: String::new(),
        };
        Self {
            call,
            kind: Some(result.kind),
            text: result.text,
        }
    }
}

/// A test of whether two accounts are of the same call.
type Likeness = fn(&ToolUse, &ToolUse) -> bool;

/// The calls of one turn, each with its result, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolLog {
    uses: Vec<ToolUse>,
    /// The position of the latest call with each id.
    by_id: HashMap<String, usize>,
}

impl ToolLog {
    /// Adds a call or a result. Any other part is ignored.
    pub fn add(&mut self, part: Part) {
        match part {
            Part::ToolCall(call) => self.push(ToolUse {
                call,
                kind: None,
                text: String::new(),
            }),
            Part::ToolResult(result) => self.add_result(result),
            _ => {}
        }
    }

    /// Adds a call together with its result, where the source has both in one place.
    pub fn add_finished(&mut self, arguments: String, result: ToolResult) {
        let mut finished = ToolUse::from(result);
        finished.call.arguments = arguments;
        self.push(finished);
    }

    /// Adds a log that may repeat some of these calls, such as the history in a later prompt.
    pub fn merge(&mut self, other: Self) {
        let is_repeat: Likeness = |a, b| {
            let is_alike = a.call.name == b.call.name && a.call.arguments == b.call.arguments;
            is_alike && !a.has_other_id(b) && !a.has_other_result(b)
        };
        let has_id: Likeness = |a, b| {
            // Some models number their calls from zero in each reply.
            a.has_same_id(b) && (a.call == b.call || !a.has_other_result(b))
        };
        let repeats_result: Likeness = |a, b| a.has_same_result(b) && !a.has_other_id(b);
        self.merge_by(other, &[is_repeat, has_id, repeats_result]);
    }

    /// Adds another account of the same work, which can spell names, arguments and results in its
    /// own way. Where both have a thing, this log's stands.
    pub fn reconcile(&mut self, mut other: Self) {
        let has_arguments: Likeness =
            |a, b| a.has_same_name(b) && a.call.arguments == b.call.arguments;
        let tests = [
            ToolUse::has_same_id,
            has_arguments,
            ToolUse::has_same_result,
            ToolUse::has_same_name,
        ];
        // An answer can carry its sources one by one, which a retriever returned together.
        let is_retrieved = |tool: &&ToolUse| tool.kind == Some(EvidenceKind::Retrieved);
        let retrievals = self.uses.iter().filter(is_retrieved);
        let retrievals: Vec<_> = retrievals.take(MAX_RETRIEVALS_SEARCHED).collect();
        let mut sources_left = MAX_CALLS_SEARCHED;
        other.uses.retain(|tool| {
            if !is_retrieved(&tool) || sources_left == 0 {
                return true;
            }
            sources_left -= 1;
            !retrievals.iter().any(|own| own.text.contains(&tool.text))
        });
        self.merge_by(other, &tests);
    }

    /// Returns the names of the tools whose results are not known.
    pub fn unanswered_names(&self) -> impl Iterator<Item = &str> {
        let unanswered = self.uses.iter().filter(|tool| !tool.is_recorded());
        unanswered.map(|tool| &*tool.call.name)
    }

    /// Returns the log as the parts of a message, with each result right after its call.
    pub fn into_parts(self) -> Vec<Part> {
        let mut parts = Vec::new();
        let last_finished = self.uses.iter().rposition(|tool| tool.kind.is_some());
        for (
            position,
            ToolUse {
                call,
                mut kind,
                text,
            },
        ) in self.uses.into_iter().enumerate()
        {
            // A call that was left open must not take the result of a later one.
            if Some(position) < last_finished {
                kind.get_or_insert(EvidenceKind::Unrecorded);
            }
            let result = kind.map(|kind| ToolResult {
                id: call.id.clone(),
                ..ToolResult::new(kind, &call.name, text)
            });
            parts.push(Part::ToolCall(call));
            parts.extend(result.map(Part::ToolResult));
        }
        parts
    }

    /// Returns whether the last thing that happened is a call with no result.
    pub(super) fn is_waiting(&self) -> bool {
        self.uses.last().is_some_and(|last| last.kind.is_none())
    }

    /// Returns whether the call with this id is here, and has no result yet.
    pub(super) fn awaits(&self, id: &str) -> bool {
        let position = self.by_id.get(id);
        position.is_some_and(|position| !self.uses[*position].is_recorded())
    }

    /// Returns whether any call has this text as its arguments.
    pub(super) fn has_call_written_as(&self, text: &str) -> bool {
        self.uses.iter().any(|tool| tool.call.arguments == text)
    }

    /// Moves to `earlier` the calls that it has already, so that each stays where it was made.
    pub(super) fn return_repeats_to(&mut self, earlier: &mut Self) {
        for tool in std::mem::take(self).uses {
            let mut made_earlier = earlier.uses.iter_mut().rev().take(MAX_CALLS_SEARCHED);
            match made_earlier.find(|made| made.call == tool.call) {
                Some(made) => made.complete(tool),
                None => self.push(tool),
            }
        }
    }

    pub(super) fn into_evidence(self) -> Vec<Evidence> {
        let to_evidence = |ToolUse { call, kind, text }| Evidence {
            kind: kind.unwrap_or(EvidenceKind::Unrecorded),
            name: if call.name.is_empty() {
                UNNAMED.to_owned()
            } else {
                call.name
            },
            arguments: call.arguments,
            text,
        };
        self.uses.into_iter().map(to_evidence).collect()
    }

    fn push(&mut self, tool: ToolUse) {
        if !tool.call.id.is_empty() {
            self.by_id.insert(tool.call.id.clone(), self.uses.len());
        }
        self.uses.push(tool);
    }

    fn add_result(&mut self, result: ToolResult) {
        let result = ToolUse::from(result);
        if let Some(&position) = self.by_id.get(&result.call.id) {
            let called = &mut self.uses[position];
            if !called.has_other_result(&result) {
                return called.complete(result);
            }
        }
        // Without ids, a result belongs to the oldest open call that it can belong to.
        let is_retrieval = result.kind == Some(EvidenceKind::Retrieved);
        let is_unnamed = result.call.name.is_empty();
        let fits = |open: &&mut ToolUse| {
            let lacks_name = is_unnamed || (open.call.name.is_empty() && !is_retrieval);
            let name_fits = lacks_name || open.has_same_name(&result);
            let id_fits = !open.has_other_id(&result) || open.has_same_name(&result);
            open.kind.is_none() && name_fits && id_fits
        };
        let first_searched = self.uses.len().saturating_sub(MAX_CALLS_SEARCHED);
        match self.uses[first_searched..].iter_mut().find(fits) {
            Some(open) => open.complete(result),
            None => self.push(result),
        }
    }

    /// Pairs the calls of two logs one to one, by the surest test first, and keeps the rest apart.
    fn merge_by(&mut self, other: Self, tests: &[Likeness]) {
        let mut is_paired = vec![false; self.uses.len()];
        let mut unpaired = other.uses;
        for is_alike in tests {
            let mut first_free = 0;
            for tool in std::mem::take(&mut unpaired) {
                while is_paired.get(first_free) == Some(&true) {
                    first_free += 1;
                }
                let mut searched = (first_free..is_paired.len()).take(MAX_CALLS_SEARCHED);
                match searched.find(|at| !is_paired[*at] && is_alike(&self.uses[*at], &tool)) {
                    Some(position) => {
                        is_paired[position] = true;
                        self.uses[position].complete(tool);
                    }
                    None => unpaired.push(tool),
                }
            }
        }
        // A call can have gained an id, so all of them are listed again.
        let paired = std::mem::take(self).uses;
        for tool in paired.into_iter().chain(unpaired) {
            self.push(tool);
        }
    }
}

impl FromIterator<Part> for ToolLog {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        let mut log = Self::default();
        for part in parts {
            log.add(part);
        }
        log
    }
}

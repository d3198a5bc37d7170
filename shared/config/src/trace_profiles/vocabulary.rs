//! Reads the `vocabulary` section, which lists the names that traces and chats give to things.

use std::collections::BTreeMap;

use af_model::text::fold_key;
use serde::Serialize;

use crate::yaml::Node;
use crate::{Result, parse};

/// An entry that begins with this takes a name away.
const REMOVAL_PREFIX: &str = "not ";

af_model::spelled_enum! {
    /// A thing that goes by several names. The built-in `trace_profiles.yaml` explains each one.
    pub enum Term {
        Role = "role",
        RoleHint = "role_hint",
        CustomerRoles = "customer_roles",
        AgentRoles = "agent_roles",
        CallRoles = "call_roles",
        ToolRoles = "tool_roles",
        InstructionRoles = "instruction_roles",
        NoteRoles = "note_roles",
        Content = "content",
        MessageWrapper = "message_wrapper",
        PartType = "part_type",
        ReasoningTypes = "reasoning_types",
        UnspokenTypes = "unspoken_types",
        ToolTypes = "tool_types",
        ReasoningMarks = "reasoning_marks",
        TextCallMarks = "text_call_marks",
        Placeholders = "placeholders",
        Attachments = "attachments",
        Delta = "delta",
        ChunkMarks = "chunk_marks",
        ChunkTypes = "chunk_types",
        ToolCalls = "tool_calls",
        CallWrapper = "call_wrapper",
        ResultWrapper = "result_wrapper",
        CallId = "call_id",
        ToolName = "tool_name",
        Arguments = "arguments",
        Result = "result",
        Error = "error",
        Documents = "documents",
        DocumentText = "document_text",
        Message = "message",
        Answer = "answer",
        AnswerExtras = "answer_extras",
        InternalFields = "internal_fields",
        Instructions = "instructions",
        Positional = "positional",
        Prompt = "prompt",
        Interrupt = "interrupt",
        Resume = "resume",
        SideTasks = "side_tasks",
        TaskKey = "task_key",
        SideTaskPrompts = "side_task_prompts",
        SideTaskFields = "side_task_fields",
        InnerPrompts = "inner_prompts",
        Acknowledgements = "acknowledgements",
        InnerSteps = "inner_steps",
        TurnSteps = "turn_steps",
        CustomerSteps = "customer_steps",
        AgentSteps = "agent_steps",
        FrameworkCall = "framework_call",
        FrameworkContext = "framework_context",
        FrameworkNoise = "framework_noise",
        Chat = "chat",
        OpeningMessage = "opening_message",
        TurnMessage = "turn_message",
        TurnAnswer = "turn_answer",
        Session = "session",
        RowId = "row_id",
        Sequence = "sequence",
        Time = "time",
        TimeHint = "time_hint",
        Clock = "clock",
        ChatMetadata = "chat_metadata",
        TestEnvironments = "test_environments",
        ProductionEnvironments = "production_environments",
        ExperimentEnvironments = "experiment_environments",
    }
}

/// The names of each term, in the order in which they are tried.
///
/// Only the team's changes are serialised, so a release that adds a built-in name does not change
/// the fingerprint of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Vocabulary {
    #[serde(skip)]
    names: BTreeMap<Term, Vec<String>>,
    changes: BTreeMap<Term, Vec<String>>,
}

impl Vocabulary {
    /// Returns the names of a term.
    pub fn names(&self, term: Term) -> &[String] {
        self.names.get(&term).map_or(&[], Vec::as_slice)
    }

    /// Iterates over the terms, each with its names.
    pub fn iter(&self) -> impl Iterator<Item = (Term, &[String])> {
        self.names.iter().map(|(term, names)| (*term, &**names))
    }

    /// Returns whether `name` is one of the term's names.
    pub fn lists(&self, term: Term, name: &str) -> bool {
        has(self.names(term), name)
    }

    /// Adds names to a term, for a setting that implies them.
    pub fn extend(&mut self, term: Term, names: impl IntoIterator<Item = String>) {
        self.names.entry(term).or_default().extend(names);
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.changes.is_empty()
    }

    /// Reads the built-in section, and then each section that changes it.
    pub(super) fn read(built_in: &Node, own: &[Node]) -> Result<Self> {
        let mut vocabulary = Self::default();
        for (key, node) in built_in.entries()? {
            let term = key.parse().map_err(|problem| node.error(problem))?;
            vocabulary.names.insert(term, node.parse_each(parse::text)?);
        }
        let keys: Vec<_> = vocabulary.names.keys().map(|term| term.as_str()).collect();
        for section in own {
            let fields = section.fields(&keys)?;
            for (term, names) in &mut vocabulary.names {
                let changes = apply(names, fields.list(term.as_str(), parse::text)?);
                if !changes.is_empty() {
                    vocabulary.changes.entry(*term).or_default().extend(changes);
                }
            }
        }
        Ok(vocabulary)
    }
}

/// Changes `names` as the entries say, and returns those entries that made a difference.
fn apply(names: &mut Vec<String>, mut entries: Vec<String>) -> Vec<String> {
    entries.retain(|entry| match entry.strip_prefix(REMOVAL_PREFIX) {
        Some(removed) => has(names, removed),
        None => !has(names, entry),
    });
    for entry in entries.iter().rev() {
        match entry.strip_prefix(REMOVAL_PREFIX) {
            Some(removed) => names.retain(|name| fold_key(name) != fold_key(removed)),
            None => names.insert(0, entry.clone()),
        }
    }
    entries
}

fn has(names: &[String], name: &str) -> bool {
    let folded = fold_key(name);
    names.iter().any(|known| fold_key(known) == folded)
}

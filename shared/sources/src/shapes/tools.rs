//! Reads calls to tools, their results, and retrieved text.

use af_config::Term;
use af_model::conversation::EvidenceKind;
use af_model::dialogue::{Part, ToolCall, ToolResult};
use serde_json::Value;

use super::text::label_media;
use super::{Fields, MAX_DEPTH, Shapes, decoded};
use crate::read::paths::{as_plain_text, has_content};

/// What an object is known to be, from where it stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    Call,
    Result,
}

impl Shapes<'_> {
    /// Returns the call or the result that a part of a message is, or both. Returns `None` if it is
    /// neither.
    pub(super) fn tool_parts(&self, part: &Fields) -> Option<Vec<Part>> {
        let part_type = part.part_type();
        let wrapped = |term| Some(self.lexicon.fields(part.get(term)?.as_object()?));
        if let Some(inner) = wrapped(Term::ResultWrapper) {
            return Some(self.tool_use(&inner, Expected::Result, id_of(part)));
        }
        if let Some(inner) = wrapped(Term::CallWrapper) {
            return Some(self.tool_use(&inner, Expected::Call, id_of(part)));
        }
        let has_tool_type = self.lexicon.type_has(Term::ToolTypes, part_type);
        let is_named_call = part.has(Term::ToolName) && part.has(Term::Arguments);
        if !has_tool_type && !is_named_call && part.get(Term::CallId).is_none() {
            return None;
        }
        if self.lexicon.type_has(Term::ChunkTypes, part_type) {
            return Some(Vec::new());
        }
        let is_result =
            !part.has(Term::Arguments) && (part.has(Term::Result) || part.has(Term::Error));
        let expected = if is_result {
            Expected::Result
        } else {
            Expected::Call
        };
        Some(self.tool_use(part, expected, None))
    }

    /// Reads an object that is a call, perhaps with its result, or a result alone.
    pub(super) fn tool_use(
        &self,
        fields: &Fields,
        expected: Expected,
        outer_id: Option<String>,
    ) -> Vec<Part> {
        let id = outer_id.or_else(|| id_of(fields)).unwrap_or_default();
        let name = name_of(fields, expected);
        let mut parts = Vec::new();
        if expected == Expected::Call || fields.has(Term::Arguments) {
            let arguments = fields.get(Term::Arguments);
            parts.push(Part::ToolCall(ToolCall {
                id: id.clone(),
                name: name.clone(),
                arguments: arguments.map(arguments_text).unwrap_or_default(),
            }));
        }
        let returned = match expected {
            Expected::Call => fields.get(Term::Result),
            Expected::Result => fields.get(Term::Result).or(fields.get(Term::Content)),
        };
        let error = fields.get(Term::Error).filter(|error| has_content(error));
        let has_failed = error.is_some() || fields.is_marked(Term::Error);
        if expected == Expected::Result || returned.is_some() || has_failed {
            let mut result = self.result(name, error.or(returned).unwrap_or(&Value::Null));
            result.id = id;
            if has_failed {
                result.kind = EvidenceKind::FailedTool;
            } else if fields.object.get("is_retrieval") == Some(&Value::Bool(true)) {
                result.kind = EvidenceKind::Retrieved;
            }
            parts.push(Part::ToolResult(result));
        }
        parts
    }

    /// Reads what a tool returned. A placeholder, or nothing at all, makes it unrecorded.
    pub fn result(&self, name: String, returned: &Value) -> ToolResult {
        let mut has_failed = false;
        let text = self.result_text(returned, &mut has_failed, 0);
        if returned.is_null() || self.is_placeholder(&text) {
            return ToolResult::new(EvidenceKind::Unrecorded, name, "");
        }
        let kind = if has_failed {
            EvidenceKind::FailedTool
        } else {
            EvidenceKind::ToolResult
        };
        ToolResult::new(kind, name, label_media(text))
    }

    /// Takes a result out of its envelope, which is a tool's message or a list of text parts.
    /// Anything else is the tool's own data, and stays whole.
    fn result_text(&self, returned: &Value, has_failed: &mut bool, depth: usize) -> String {
        if let Some(text) = text_of_parts(returned) {
            return text;
        }
        if let Some(object) = returned.as_object().filter(|_| depth < MAX_DEPTH) {
            let inner = object.get("kwargs").and_then(Value::as_object);
            let envelope = inner.unwrap_or(object);
            if let Some(content) = envelope.get("content") {
                let fields = self.lexicon.fields(envelope);
                if fields.has(Term::CallId) || text_of_parts(content).is_some() {
                    *has_failed |= fields.is_marked(Term::Error);
                    return self.result_text(content, has_failed, depth + 1);
                }
            }
        }
        as_plain_text(returned).into_owned()
    }

    /// Reads the calls that a message or an output lists beside its text.
    pub(super) fn listed_calls(&self, fields: &Fields) -> Vec<Part> {
        let mut parts = Vec::new();
        for field in fields.all(Term::ToolCalls) {
            let list = decoded(field.value);
            match &*list {
                Value::Array(calls) => parts.extend(calls.iter().flat_map(|call| self.call(call))),
                call => parts.extend(self.call(call)),
            }
        }
        parts
    }

    /// Reads something that is known to be a call. LangChain pairs one with its result in a list.
    pub(super) fn call(&self, call: &Value) -> Vec<Part> {
        match call {
            Value::Object(object) => {
                let fields = self.lexicon.fields(object);
                let as_call = || self.tool_use(&fields, Expected::Call, None);
                self.tool_parts(&fields).unwrap_or_else(as_call)
            }
            Value::Array(pair) if pair.len() == 2 && pair[0].is_object() => {
                let mut parts = self.call(&pair[0]);
                parts.push(Part::ToolResult(self.result(String::new(), &pair[1])));
                parts
            }
            _ => Vec::new(),
        }
    }

    /// Reads the retrieved text that a message or an output carries.
    pub(super) fn documents(&self, fields: &Fields) -> Vec<Part> {
        let mut parts = Vec::new();
        for field in fields.all(Term::Documents) {
            let value = decoded(field.value);
            let documents = match &*value {
                Value::Array(documents) => documents.as_slice(),
                // An object of this name is the application's own state.
                Value::Object(_) => continue,
                one => std::slice::from_ref(one),
            };
            for document in documents.iter().filter(|one| has_content(one)) {
                let text = label_media(as_plain_text(document).into_owned());
                let result = ToolResult::new(EvidenceKind::Retrieved, field.key, text);
                parts.push(Part::ToolResult(result));
            }
        }
        parts
    }

    /// Returns the retrieved text in the output of a step that is not marked as a retriever.
    pub fn documents_in<'v>(&self, output: &'v Value) -> Option<&'v Value> {
        let is_document = |item: &Value| {
            let fields = item.as_object().map(|object| self.lexicon.fields(object));
            fields.is_some_and(|fields| fields.has(Term::DocumentText))
        };
        let is_documents = |list: &&Value| {
            let first = list.as_array().and_then(|items| items.first());
            first.is_some_and(is_document)
        };
        let Value::Object(object) = output else {
            return Some(output).filter(is_documents);
        };
        let named = self.lexicon.fields(object).get(Term::Documents);
        let named = named.filter(|value| !value.is_object() && has_content(value));
        named.or_else(|| object.values().find(is_documents))
    }
}

/// Writes a call's arguments as compact JSON, or as the text that they are.
pub fn arguments_text(arguments: &Value) -> String {
    if arguments.is_null() {
        return String::new();
    }
    label_media(as_plain_text(&decoded(arguments)).into_owned())
}

fn id_of(fields: &Fields) -> Option<String> {
    let own_id = || fields.object.get("id").filter(|id| !id.is_null());
    let id = fields.get(Term::CallId).or_else(own_id)?;
    Some(as_plain_text(&decoded(id)).into_owned())
}

fn name_of(fields: &Fields, expected: Expected) -> String {
    let named = fields.text(Term::ToolName);
    let own_name = || Some(fields.object.get("name")?.as_str()?.to_owned());
    // Some APIs name the tool only in the part's type, as in `tool-balance` or `web_search_call`.
    let in_type = || {
        let part_type = fields.part_type();
        let name = part_type
            .strip_prefix("tool-")
            .or(part_type.strip_suffix("_call"))?;
        let is_name = expected == Expected::Call && !matches!(name, "call" | "tool" | "function");
        is_name.then(|| name.to_owned())
    };
    named.or_else(own_name).or_else(in_type).unwrap_or_default()
}

/// Returns the text of a list that holds nothing but text parts.
fn text_of_parts(value: &Value) -> Option<String> {
    let parts = value.as_array().filter(|parts| !parts.is_empty())?;
    let mut texts = Vec::new();
    for part in parts {
        let is_bare = part["type"] == "text" || part.as_object()?.len() == 1;
        texts.push(part["text"].as_str().filter(|_| is_bare)?);
    }
    Some(texts.join("\n"))
}

//! Takes a model's reasoning off its reply, because a verdict in there is only a draft.
//!
//! Each family of models has its own marks, such as `<think>`, `[THINK]` and `<|START_THINKING|>`.
//! So a mark is recognised by its shape: a word for thinking, between brackets of any kind.

use std::sync::LazyLock;

use regex::Regex;

use super::objects;
use crate::text::pattern;

/// Matches the name in a mark, with any prefix of a vendor's.
const NAME: &str = r"(?:[a-z]+[:_])* (?:think(?:ing)?|thoughts?|reasoning|monologue) (?:_[a-z]+)?";

/// Matches a mark that starts reasoning. In square brackets, only `[THINK]` is one, because models
/// also write headings such as `[Reasoning]`.
static START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?xi)
          [<◁] \|? {NAME} \|? [>▷]
        | \[think\]
        | <\|channel\|?> (?:analysis|thought)"
    ))
});
/// Matches a mark that ends reasoning, a mark that starts the answer, or a fenced block of thought.
static END: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?xis)
          [<\[◁] \|? (?:/|end_) {NAME} \|? [>\]▷]
        | <\|channel\|>final | assistantfinal | <channel\|> | \[begin\ final\ response\]
        | ``` {NAME} \s .*? ```"
    ))
});
/// Matches the end of a block of notes. Unlike reasoning, notes can also follow the verdict.
static END_OF_NOTES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)[<\[]/(?:analysis|scratchpad|scratch_pad|reflection|draft|reason)[>\]]")
});

/// Returns what follows the model's reasoning, if it wrote any.
///
/// Some servers drop the opening mark, so a closing one is enough. A block that never closes hides
/// the rest of the reply.
pub fn without_reasoning(reply: &str) -> &str {
    // A reply that is one object has no block, even if its rationale quotes such a mark.
    if objects::is_single_object(reply) {
        return reply;
    }
    let mut answer = after_last(&END, reply);
    if let Some(unclosed) = START.find(answer) {
        answer = &answer[..unclosed.start()];
    }
    let after_notes = after_last(&END_OF_NOTES, answer);
    if after_notes.contains('{') {
        return after_notes;
    }
    answer
}

fn after_last<'a>(mark: &Regex, text: &'a str) -> &'a str {
    match mark.find_iter(text).last() {
        Some(found) => &text[found.end()..],
        None => text,
    }
}

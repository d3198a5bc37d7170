//! Takes out of an error's message whatever it quotes from the prompt.

use std::collections::HashSet;
use std::ops::Range;

use af_model::text::clip;

/// This many words in a row that are also in the prompt are a quotation. Fewer would match the
/// service's own stock phrases by chance.
const MIN_QUOTED_WORDS: usize = 4;
/// No service needs more to explain itself, and it bounds the work.
const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// Returns `message` with `[...]` in place of each quotation from the two messages of a prompt.
pub fn without_echo(message: &str, prompt: [&str; 2]) -> String {
    // A message that holds JSON spells the prompt's line breaks so.
    let message = clip(message, MAX_MESSAGE_BYTES).replace("\\n", " ");
    let spans = word_spans(&message);
    let words = words_at(&message, &spans);
    let quoted = runs_in_both(&words, prompt);

    let mut cleaned = String::new();
    let mut copied_to = 0;
    for (run, spans) in words
        .windows(MIN_QUOTED_WORDS)
        .zip(spans.windows(MIN_QUOTED_WORDS))
    {
        if !quoted.contains(run) {
            continue;
        }
        let start = spans[0].start;
        if start >= copied_to {
            cleaned.push_str(&message[copied_to..start]);
            cleaned.push_str("[...]");
        }
        copied_to = spans[MIN_QUOTED_WORDS - 1].end;
    }
    cleaned + &message[copied_to..]
}

/// Returns the runs of `words` that the prompt has too.
fn runs_in_both<'a>(words: &[&'a str], prompt: [&'a str; 2]) -> HashSet<Vec<&'a str>> {
    let runs: HashSet<_> = words.windows(MIN_QUOTED_WORDS).collect();
    let mut in_both = HashSet::new();
    for text in prompt {
        let prompt_words = words_at(text, &word_spans(text));
        for run in prompt_words.windows(MIN_QUOTED_WORDS) {
            if runs.contains(run) {
                in_both.insert(run.to_vec());
            }
        }
    }
    in_both
}

fn words_at<'a>(text: &'a str, spans: &[Range<usize>]) -> Vec<&'a str> {
    spans.iter().map(|span| &text[span.clone()]).collect()
}

/// Returns where each run of letters and digits is.
fn word_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (start, c) in text.char_indices() {
        if !c.is_alphanumeric() {
            continue;
        }
        let end = start + c.len_utf8();
        match spans.last_mut() {
            Some(word) if word.end == start => word.end = end,
            _ => spans.push(start..end),
        }
    }
    spans
}

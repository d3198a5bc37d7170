//! Matches the keys that people write to the keys that a file may have.

use af_model::text::{fold_key, one_line};

/// Pairs of another name and the key that it stands for. Case, `_` and `-` never matter, so
/// `agent_id` needs no entry.
const ALIASES: [(&str, &str); 1] = [("aliases", "langfuse_agent_aliases")];
/// A key is suggested only if about two thirds of its letters are right. That covers a wrong
/// letter in a short key, and two or three in a long one.
const MIN_SIMILARITY: f64 = 0.65;

/// Returns the one of the `known` keys that `written` is a spelling of.
pub fn find<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let folded = fold_key(written);
    known
        .iter()
        .find(|key| spellings(key).contains(&folded))
        .copied()
}

/// Says that `written` is none of the `known` keys, and suggests one if it is close.
pub fn describe_unknown(written: &str, known: &[&str]) -> String {
    // A whole `key:secret` line is read as a key if it has no space after the colon.
    let key = one_line(written.split([':', '=']).next().unwrap_or_default());
    let known_list = known.join(", ");
    match closest(&key, known) {
        Some(close) => {
            format!("unknown key `{key}`; did you mean `{close}`? The keys here are {known_list}")
        }
        None => format!("unknown key `{key}`. The keys here are {known_list}"),
    }
}

fn closest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let folded = fold_key(written);
    let mut closest = None;
    let mut best_similarity = MIN_SIMILARITY;
    for key in known {
        for spelling in spellings(key) {
            let similarity = strsim::normalized_damerau_levenshtein(&folded, &spelling);
            if similarity > best_similarity {
                closest = Some(*key);
                best_similarity = similarity;
            }
        }
    }
    closest
}

/// Returns the folded forms of a key and of its aliases.
fn spellings(key: &str) -> Vec<String> {
    let mut spellings = vec![fold_key(key)];
    for (alias, main) in ALIASES {
        if main == key {
            spellings.push(fold_key(alias));
        }
    }
    spellings
}

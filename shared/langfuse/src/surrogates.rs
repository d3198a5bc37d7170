//! Repairs the halves of characters that Langfuse writes into JSON.
//!
//! JavaScript can cut a text in the middle of an emoji, and then writes the half that is left as an
//! escape such as `\ud83d`. That is a lone surrogate, which `serde_json` refuses.

use std::borrow::Cow;

use memchr::memchr;

/// The escape of the replacement character. It is as long as any other `\u` escape.
const REPLACEMENT: &str = r"\ufffd";
const ESCAPE_BYTES: usize = REPLACEMENT.len();

/// A half of a UTF-16 surrogate pair.
#[derive(PartialEq)]
enum Half {
    Leading,
    Trailing,
}

/// Replaces each lone surrogate in `json` with U+FFFD. A text that has none is not copied.
pub fn repair_surrogates(json: &str) -> Cow<'_, str> {
    let mut repaired = Cow::Borrowed(json);
    let mut position = 0;
    while let Some(escape) = next_backslash(json, position) {
        let next = escape + ESCAPE_BYTES;
        position = match half_at(json, escape) {
            // This also steps over the second backslash of an escaped one.
            None => escape + 2,
            Some(Half::Leading) if half_at(json, next) == Some(Half::Trailing) => {
                next + ESCAPE_BYTES
            }
            Some(_) => {
                repaired.to_mut().replace_range(escape..next, REPLACEMENT);
                next
            }
        };
    }
    repaired
}

fn next_backslash(json: &str, from: usize) -> Option<usize> {
    let distance = memchr(b'\\', json.as_bytes().get(from..)?)?;
    Some(from + distance)
}

/// Returns which half of a pair the escape at `position` stands for, if it is a surrogate.
fn half_at(json: &str, position: usize) -> Option<Half> {
    let escape = json.get(position..position + ESCAPE_BYTES)?;
    match u16::from_str_radix(escape.strip_prefix(r"\u")?, 16).ok()? {
        0xd800..0xdc00 => Some(Half::Leading),
        0xdc00..0xe000 => Some(Half::Trailing),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_mix_of_escapes_reads_as_lossy_utf16_does() {
        let pieces: [(&str, &[u16]); 7] = [
            (r"\ud83d", &[0xd83d]),
            (r"\uDE00", &[0xde00]),
            (r"\u00e9", &[0xe9]),
            (r"\\", &[0x5c]),
            (r"\n", &[0x0a]),
            ("é", &[0xe9]),
            ("ud83d", &[0x75, 0x64, 0x38, 0x33, 0x64]),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut escaped = String::new();
            let mut units = Vec::new();
            for _ in 0..random.usize(..8) {
                let (spelling, piece_units) = random.choice(pieces).unwrap();
                escaped.push_str(spelling);
                units.extend(piece_units);
            }
            let json = format!("\"{escaped}\"");
            let repaired = repair_surrogates(&json);
            let text: String = serde_json::from_str(&repaired).unwrap();
            assert_eq!(text, String::from_utf16_lossy(&units), "{json}");

            let was_copied = matches!(repaired, Cow::Owned(_));
            assert_eq!(was_copied, String::from_utf16(&units).is_err(), "{json}");
        }
    }

    #[test]
    fn an_escape_that_is_cut_short_is_left_alone() {
        for json in [r"\", r"\é", r"\ud8", r"\ud8éé"] {
            assert_eq!(repair_surrogates(json), json);
        }
    }
}

//! Keeps one huge row from failing the page or the file that it is in.
//!
//! The trimmer copies JSON as it arrives, except for any field that would take its row past the
//! size limit. The row keeps its ids and times, so its turn can be skipped by name. The trimmer
//! follows only strings and brackets, and leaves checking the syntax to the parser.

use std::ops::Range;

use af_langfuse::{BodyReader, DroppedField, TrimmedJson};
use memchr::memchr2;

use crate::limits::RowSize;

/// This is valid in the place of a value and in the place of a key.
const IN_PLACE_OF_DROPPED: &[u8] = b"\"\"";

/// Copies JSON, less the fields that are too large. Each key and each value of a row is a field.
#[derive(Default)]
pub struct Trimmer {
    /// The number of brackets around a row's fields.
    row_depth: usize,
    /// The number of brackets that are open.
    depth: usize,
    string: StringState,
    kept: Vec<u8>,
    kept_memory: usize,
    /// Where the last finished field is in `kept`. While a value is being read, that is its key.
    last_field: Range<usize>,
    /// Where the field that is being read starts in `kept`.
    field_start: usize,
    /// The position of the present row in its list.
    row: usize,
    row_size: RowSize,
    dropped: Vec<DroppedField>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum StringState {
    #[default]
    Outside,
    Inside,
    AfterBackslash,
}

impl Trimmer {
    /// Makes a trimmer for one object, which is the row.
    pub fn for_row() -> Self {
        Self {
            row_depth: 1,
            ..Self::default()
        }
    }

    /// Makes a trimmer for a page from Langfuse, whose rows are in a list in an object.
    pub fn for_page() -> Self {
        Self {
            row_depth: 3,
            ..Self::default()
        }
    }

    /// Takes bytes until the outermost bracket closes. Returns how many it took if that happened
    /// within `chunk`, and `None` if it took them all and needs more.
    pub fn push_until_closed(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut taken = 0;
        while let Some(length) = self.find_end_of_field(&chunk[taken..]) {
            self.extend_field(&chunk[taken..taken + length]);
            self.end_field(chunk[taken + length]);
            taken += length + 1;
            if self.depth == 0 {
                return Some(taken);
            }
        }
        self.extend_field(&chunk[taken..]);
        None
    }

    /// Returns whether the present row is far past the limit, although it has been trimmed.
    pub fn has_too_many_fields(&self) -> bool {
        self.row_size.has_too_many_fields()
    }

    /// Returns whether the bytes so far end inside a string.
    pub fn is_in_string(&self) -> bool {
        self.string != StringState::Outside
    }

    /// Returns what has been kept, and a list of what has been dropped.
    pub fn into_trimmed(self) -> TrimmedJson {
        TrimmedJson {
            bytes: self.kept,
            dropped: self.dropped,
        }
    }

    /// Follows `bytes` up to the first punctuation that ends a field, and returns its position.
    fn find_end_of_field(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut position = 0;
        while let Some(&byte) = bytes.get(position) {
            match self.string {
                StringState::AfterBackslash => self.string = StringState::Inside,
                StringState::Inside => {
                    position += memchr2(b'"', b'\\', &bytes[position..])?;
                    self.string = match bytes[position] {
                        b'"' => StringState::Outside,
                        _ => StringState::AfterBackslash,
                    };
                }
                StringState::Outside => {
                    let ends_field = self.follow_punctuation(byte);
                    if ends_field {
                        return Some(position);
                    }
                }
            }
            position += 1;
        }
        None
    }

    /// Follows a byte outside strings. Returns whether it is punctuation of a row or of what is
    /// around the rows, rather than part of a field.
    fn follow_punctuation(&mut self, byte: u8) -> bool {
        match byte {
            b'{' | b'[' => {
                self.depth += 1;
                self.depth <= self.row_depth
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.depth < self.row_depth
            }
            b':' | b',' => self.depth <= self.row_depth,
            b'"' => {
                self.string = StringState::Inside;
                false
            }
            _ => false,
        }
    }

    fn extend_field(&mut self, bytes: &[u8]) {
        self.row_size.extend_field(bytes);
        if self.row_size.is_field_too_large() {
            self.kept.truncate(self.field_start);
        } else {
            self.kept.extend_from_slice(bytes);
        }
    }

    fn end_field(&mut self, punctuation: u8) {
        if self.row_size.is_field_too_large() {
            self.kept.extend_from_slice(IN_PLACE_OF_DROPPED);
            let is_value = punctuation != b':';
            if is_value && let Ok(key) = serde_json::from_slice(&self.kept[self.last_field.clone()])
            {
                self.dropped.push(DroppedField { row: self.row, key });
            }
        }
        self.last_field = self.field_start..self.kept.len();
        self.kept.push(punctuation);
        self.field_start = self.kept.len();
        self.kept_memory += self.row_size.end_field(punctuation);

        if matches!(punctuation, b'}' | b']') {
            let is_end_of_row = self.depth + 1 == self.row_depth;
            self.row = if is_end_of_row { self.row + 1 } else { 0 };
            self.row_size = RowSize::default();
        }
    }
}

impl BodyReader for Trimmer {
    fn push(&mut self, mut chunk: &[u8]) {
        while let Some(taken) = self.push_until_closed(chunk) {
            chunk = &chunk[taken..];
        }
    }

    fn size(&self) -> usize {
        self.kept_memory
    }

    fn finish(self: Box<Self>) -> TrimmedJson {
        self.into_trimmed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::too_large_json;

    fn trim(mut trimmer: Trimmer, text: &str, chunk_bytes: usize) -> TrimmedJson {
        for chunk in text.as_bytes().chunks(chunk_bytes) {
            trimmer.push(chunk);
        }
        trimmer.into_trimmed()
    }

    #[test]
    fn only_the_field_that_is_too_large_is_dropped() {
        let page = r#"{"meta":{"a":{}},"data":[{"id":"a\"}\\","in":[{"k":"]"},@],"at":1},
            {"in":[0]},{"name":"in", "out" : "@"}]}"#;
        let huge = too_large_json().to_string();
        let trimmed = trim(Trimmer::for_page(), &page.replace('@', &huge), 1000);

        let expected = r#"{"meta":{"a":{}},"data":[{"id":"a\"}\\","in":"","at":1},
            {"in":[0]},{"name":"in", "out" :""}]}"#;
        assert_eq!(String::from_utf8(trimmed.bytes).unwrap(), expected);
        let dropped = |row, key: &str| DroppedField {
            row,
            key: key.to_owned(),
        };
        assert_eq!(trimmed.dropped, [dropped(0, "in"), dropped(2, "out")]);
    }

    #[test]
    fn small_rows_pass_unchanged_however_they_are_cut_or_broken() {
        let alphabet: Vec<_> = "{}[]:,\"\\\n a".chars().collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let text: String = (0..40).filter_map(|_| random.choice(&alphabet)).collect();
            for trimmer in [Trimmer::for_row(), Trimmer::for_page()] {
                let trimmed = trim(trimmer, &text, random.usize(1..9));
                assert_eq!(trimmed.bytes, text.as_bytes());
                assert_eq!(trimmed.dropped, []);
            }
        }
    }
}

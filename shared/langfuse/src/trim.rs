//! Keeps one huge row from sinking the page or the file that it is in. As the bytes arrive, a field that would take
//! its row past the limit is replaced by a marker; the row's ids and times stay, so its turn can be skipped by name.

use std::sync::LazyLock;

/// These are weights: see [`weight`].
pub const LARGEST_ROW: usize = 32 << 20;
pub const LARGEST_TRACE: usize = 128 << 20;
/// Ids and times are shorter than this.
const ALWAYS_KEPT: usize = 4096;
/// About what one more value takes in memory once it is parsed, and what a list or an object takes to begin with.
const COMMA: usize = 64;
const OPENING: usize = 256;

/// Random, so that no customer can type it.
static MARKER: LazyLock<String> =
    LazyLock::new(|| format!("too-large-{:032x}", fastrand::u128(..)));

/// What stands in the place of a field that was too large.
pub fn too_large() -> &'static str {
    &MARKER
}

/// About the memory that `json` takes once it is parsed. Many small values take far more than their text.
pub fn weight(json: &[u8]) -> usize {
    let extra = |byte: &u8| {
        COMMA * usize::from(*byte == b',') + OPENING * usize::from(matches!(byte, b'[' | b'{'))
    };
    json.len() + json.iter().map(extra).sum::<usize>()
}

#[derive(Clone, Copy)]
pub enum Syntax {
    /// A row's fields are inside so many brackets.
    Json {
        field_depth: usize,
    },
    Csv {
        separator: u8,
    },
}

#[derive(PartialEq)]
enum Edge {
    Field,
    Row,
}

pub struct Trimmer {
    syntax: Syntax,
    depth: usize,
    quoted: bool,
    /// In a JSON text, the last byte was a backslash that escapes. In CSV, it was anything but a quote or an edge.
    is_literal: bool,
    bytes: Vec<u8>,
    /// Where the open field starts in `bytes`.
    settled: usize,
    /// The weights of the open field, of the rest of its row, and of all that has been kept.
    field: usize,
    row: usize,
    kept: usize,
}

impl Trimmer {
    pub fn new(syntax: Syntax) -> Self {
        let bytes = Vec::new();
        Self {
            syntax,
            depth: 0,
            quoted: false,
            is_literal: false,
            bytes,
            settled: 0,
            field: 0,
            row: 0,
            kept: 0,
        }
    }

    pub fn push(&mut self, mut chunk: &[u8]) {
        while let Some((at, edge)) = self.next_edge(chunk) {
            self.extend_field(&chunk[..at]);
            self.close_field();
            self.bytes.push(chunk[at]);
            self.settled += 1;
            let separator = weight(&chunk[at..=at]);
            (self.row, self.kept) = (
                if edge == Edge::Row {
                    0
                } else {
                    self.row + separator
                },
                self.kept + separator,
            );
            chunk = &chunk[at + 1..];
        }
        self.extend_field(chunk);
    }

    /// The weight of all the fields that have been kept.
    pub fn kept(&self) -> usize {
        self.kept
    }

    /// Whether the open row is far past the limit even so, by having so many small fields.
    pub fn is_overrun(&self) -> bool {
        self.row > 2 * LARGEST_ROW
    }

    pub fn is_in_quotes(&self) -> bool {
        self.quoted
    }

    /// The bytes so far, up to the open field. At the end, that one too.
    pub fn take(&mut self, is_end: bool) -> Vec<u8> {
        if is_end {
            self.close_field();
        }
        if self.settled == 0 {
            return Vec::new();
        }
        let open = self.bytes.split_off(std::mem::take(&mut self.settled));
        std::mem::replace(&mut self.bytes, open)
    }

    fn is_too_large(&self) -> bool {
        self.field > ALWAYS_KEPT && self.row + self.field > LARGEST_ROW
    }

    fn extend_field(&mut self, bytes: &[u8]) {
        self.field += weight(bytes);
        if self.is_too_large() {
            self.bytes.truncate(self.settled)
        } else {
            self.bytes.extend(bytes)
        }
    }

    fn close_field(&mut self) {
        if self.is_too_large() {
            self.bytes
                .extend([b"\"", too_large().as_bytes(), b"\""].concat());
            self.field = ALWAYS_KEPT;
        }
        (self.row, self.kept) = (self.row + self.field, self.kept + self.field);
        (self.field, self.settled) = (0, self.bytes.len());
    }

    fn next_edge(&mut self, chunk: &[u8]) -> Option<(usize, Edge)> {
        let mut bytes = chunk.iter().copied().enumerate();
        match self.syntax {
            Syntax::Json { field_depth } => {
                bytes.find_map(|(at, byte)| Some((at, self.json(byte, field_depth)?)))
            }
            Syntax::Csv { separator } => {
                bytes.find_map(|(at, byte)| Some((at, self.csv(byte, separator)?)))
            }
        }
    }

    fn json(&mut self, byte: u8, field_depth: usize) -> Option<Edge> {
        if self.quoted {
            self.quoted = self.is_literal || byte != b'"';
            self.is_literal = !self.is_literal && byte == b'\\';
            return None;
        }
        let (depth, edge) = match byte {
            b'{' | b'[' => {
                self.depth += 1;
                (self.depth, Edge::Field)
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                (self.depth + 1, Edge::Row)
            }
            b':' | b',' => (self.depth, Edge::Field),
            _ => {
                self.quoted = byte == b'"';
                return None;
            }
        };
        (depth <= field_depth).then_some(edge)
    }

    /// A quote in the middle of a bare cell is only a character.
    fn csv(&mut self, byte: u8, separator: u8) -> Option<Edge> {
        let edge = match byte {
            b'"' if self.quoted || !self.is_literal => {
                (self.quoted, self.is_literal) = (!self.quoted, false);
                return None;
            }
            _ if self.quoted => None,
            b'\n' | b'\r' => Some(Edge::Row),
            _ => (byte == separator).then_some(Edge::Field),
        };
        self.is_literal = edge.is_none();
        edge
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trimmed(syntax: Syntax, text: &str, chunk: usize) -> String {
        let (mut trimmer, mut bytes) = (Trimmer::new(syntax), Vec::new());
        for part in text.as_bytes().chunks(chunk) {
            trimmer.push(part);
            bytes.extend(trimmer.take(false));
        }
        bytes.extend(trimmer.take(true));
        String::from_utf8(bytes).unwrap().replace(too_large(), "X")
    }

    #[test]
    fn only_the_field_that_is_too_large_goes() {
        let huge = "0,".repeat(LARGEST_ROW / COMMA);
        for (syntax, text, wanted) in [
            (
                Syntax::Json { field_depth: 2 },
                r#"[{"id":"a\"}\\","in":[{"k":"]"},@0],"at":1}, {"in":"@"},{"in":[0]}]"#,
                r#"[{"id":"a\"}\\","in":"X","at":1}, {"in":"X"},{"in":[0]}]"#,
            ),
            (
                Syntax::Csv { separator: b',' },
                "5\" disk,\"a\"\"\n@\",c\r\nd,\"@\"",
                "5\" disk,\"X\",c\r\nd,\"X\"",
            ),
        ] {
            assert_eq!(trimmed(syntax, &text.replace('@', &huge), 1000), wanted);
        }
    }

    #[test]
    fn small_rows_pass_unchanged_however_they_are_cut_or_broken() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let text: String = (0..40)
                .filter_map(|_| random.choice("{}[]:,\"\\\n a".chars().collect::<Vec<_>>()))
                .collect();
            for syntax in [
                Syntax::Json {
                    field_depth: random.usize(1..4),
                },
                Syntax::Csv { separator: b',' },
            ] {
                assert_eq!(trimmed(syntax, &text, random.usize(1..9)), text);
            }
        }
    }
}

//! The limits on the size of what a source reads, and the measure that they are stated in.

use serde_json::Value;

/// The limit on one trace row, observation or row of a file, in [estimated memory].
///
/// [estimated memory]: estimated_memory
pub const MAX_ROW_BYTES: usize = 32 << 20;
/// The limit on a trace's observations together, in estimated memory.
pub const MAX_TRACE_BYTES: usize = 128 << 20;

/// A field this small is never dropped, so a row keeps its ids and times however large it is.
const SMALL_FIELD_BYTES: usize = 4096;
/// A row can pass its limit by having very many small fields. Past this, it cannot be read at all.
const MAX_UNTRIMMABLE_ROW_BYTES: usize = 2 * MAX_ROW_BYTES;

/// This is about what one more value takes in memory once it is parsed.
const BYTES_PER_VALUE: usize = 64;
/// This is about what a list or an object takes in memory before it holds anything.
const BYTES_PER_CONTAINER: usize = 256;

/// Estimates the memory that `json` takes once it is parsed. Many small values take far more than
/// their text, so each comma and each opening bracket adds to the length.
pub fn estimated_memory(json: &[u8]) -> usize {
    json.len() + json.iter().map(overhead).sum::<usize>()
}

/// Returns what one byte of JSON adds to the estimate, besides itself. It has no branch, so that
/// the compiler can vectorise the sum.
fn overhead(byte: &u8) -> usize {
    let values = usize::from(*byte == b',');
    let containers = usize::from(matches!(byte, b'[' | b'{'));
    values * BYTES_PER_VALUE + containers * BYTES_PER_CONTAINER
}

/// Estimates the memory of a value that is parsed already, in the same measure.
pub fn estimated_memory_of(value: &Value) -> usize {
    let of_field = |(key, value): (&String, &Value)| key.len() + estimated_memory_of(value);
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => container_memory(items.iter().map(estimated_memory_of)),
        Value::Object(fields) => container_memory(fields.iter().map(of_field)),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}

fn container_memory(contents: impl ExactSizeIterator<Item = usize>) -> usize {
    let commas = contents.len().saturating_sub(1);
    BYTES_PER_CONTAINER + commas * BYTES_PER_VALUE + contents.sum::<usize>()
}

/// A value with an estimate of the memory that it holds.
pub struct Measured<T> {
    pub value: T,
    pub memory: usize,
}

/// An amount of memory that is used up as data arrives.
pub struct ByteBudget {
    limit: usize,
    spent: usize,
}

impl ByteBudget {
    /// Makes a budget of which nothing is spent.
    pub fn new(limit: usize) -> Self {
        Self { limit, spent: 0 }
    }

    /// Counts `bytes` against the budget.
    pub fn spend(&mut self, bytes: usize) {
        self.spent += bytes;
    }

    /// Gives back `bytes` that were spent on something that has been dropped.
    pub fn release(&mut self, bytes: usize) {
        self.spent = self.spent.saturating_sub(bytes);
    }

    /// Returns how much has been spent.
    pub fn spent(&self) -> usize {
        self.spent
    }

    /// Returns whether more has been spent than the limit allows.
    pub fn is_exceeded(&self) -> bool {
        self.spent > self.limit
    }
}

/// Measures a row as its bytes arrive, and decides which of its fields are too large to keep.
#[derive(Default)]
pub struct RowSize {
    /// The estimated memory of the row's finished fields.
    finished: usize,
    /// The estimated memory of the field that is being read.
    open_field: usize,
}

impl RowSize {
    /// Adds bytes to the field that is being read.
    pub fn extend_field(&mut self, bytes: &[u8]) {
        self.open_field += estimated_memory(bytes);
    }

    /// Returns whether the field that is being read takes its row past the limit.
    pub fn is_field_too_large(&self) -> bool {
        self.open_field > SMALL_FIELD_BYTES && self.finished + self.open_field > MAX_ROW_BYTES
    }

    /// Ends the field that is being read, and returns the memory that it and its `separator` keep.
    pub fn end_field(&mut self, separator: u8) -> usize {
        let field = if self.is_field_too_large() {
            SMALL_FIELD_BYTES
        } else {
            self.open_field
        };
        let kept = field + estimated_memory(&[separator]);
        self.finished += kept;
        self.open_field = 0;
        kept
    }

    /// Returns whether the row is far past the limit, although its large fields were dropped.
    pub fn has_too_many_fields(&self) -> bool {
        self.finished > MAX_UNTRIMMABLE_ROW_BYTES
    }
}

//! How the body of a reply is received. A caller that must survive huge rows supplies its own way.

/// The limit on a reply. It has room for the largest row that callers keep, so a page that is past
/// it can be asked for again in smaller pages.
pub(crate) const MAX_REPLY_BYTES: usize = 64 << 20;

/// Receives one reply as it arrives, and may drop fields of its rows to keep it small.
pub trait BodyReader: Send {
    /// Takes the next bytes of the reply.
    fn push(&mut self, chunk: &[u8]);

    /// Returns the size of what has been kept so far, which the client holds to its limit.
    fn size(&self) -> usize;

    /// Returns what has been kept.
    fn finish(self: Box<Self>) -> TrimmedJson;
}

/// JSON text, less any field that was dropped from it.
pub struct TrimmedJson {
    /// The text, with an empty string in the place of each dropped field.
    pub bytes: Vec<u8>,
    /// The fields that were dropped.
    pub dropped: Vec<DroppedField>,
}

/// A field that was too large to keep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DroppedField {
    /// The position of its row in the list of rows, from 0.
    pub row: usize,
    /// Its key.
    pub key: String,
}

/// The default reader, which keeps every byte.
#[derive(Default)]
pub(crate) struct WholeBody(Vec<u8>);

impl BodyReader for WholeBody {
    fn push(&mut self, chunk: &[u8]) {
        self.0.extend_from_slice(chunk);
    }

    fn size(&self) -> usize {
        self.0.len()
    }

    fn finish(self: Box<Self>) -> TrimmedJson {
        TrimmedJson {
            bytes: self.0,
            dropped: Vec::new(),
        }
    }
}

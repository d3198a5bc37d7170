//! Says which part of a prompt a provider should cache, and under which key.
//!
//! Some providers cache only up to a mark in the prompt, allow four marks, and charge more for what
//! they write than for plain tokens. So a prefix is marked only if another call will read it.

use af_model::text::digest;

/// A provider sends the calls of one key to one machine, but only so many a minute. The sessions
/// are therefore spread over this many keys. More would each pay for the shared prefix again.
const KEYS_PER_PREFIX: u32 = 16;
/// Providers limit a key to 64 characters.
const KEY_DIGITS: usize = 24;

/// Where the prefixes that a user's message shares with other calls end, as byte offsets.
#[derive(Clone, Copy, Debug, Default)]
pub struct SharedPrefixes<'a> {
    /// The end of the prefix that other sessions share.
    across_sessions: Option<usize>,
    /// The ends of the prefixes that this session's calls share, in order.
    within_session: &'a [usize],
}

/// A part of a message.
#[derive(Debug, PartialEq, Eq)]
pub struct Block<'a> {
    pub text: &'a str,
    /// Whether the prompt should be cached up to the end of this block.
    pub is_marked: bool,
}

impl<'a> SharedPrefixes<'a> {
    /// Takes the offsets of a transcript whose turns the session's other calls start with too.
    pub fn all(prefix_ends: &'a [usize]) -> Self {
        Self {
            across_sessions: prefix_ends.first().copied(),
            within_session: prefix_ends.get(1..).unwrap_or_default(),
        }
    }

    /// Takes the offsets of a transcript whose turns no other call starts with.
    pub fn only_first(prefix_ends: &[usize]) -> Self {
        Self {
            across_sessions: prefix_ends.first().copied(),
            within_session: &[],
        }
    }

    /// Divides the user's message into blocks, at most three of which are marked. The fourth mark
    /// is left for the system message.
    ///
    /// A prefix matches only if it has the same blocks, so each turn is one in every call. The last
    /// turn's mark writes. The mark before it is where the previous call wrote, and is there for
    /// the providers that look for a match only at a mark.
    pub fn blocks<'t>(&self, message: &'t str) -> Vec<Block<'t>> {
        let first_marked_turn = self.within_session.len().saturating_sub(2);
        let mut blocks = Blocks::new(message);
        if let Some(end) = self.across_sessions {
            blocks.end_one_at(end, true);
        }
        for (position, end) in self.within_session.iter().enumerate() {
            blocks.end_one_at(*end, position >= first_marked_turn);
        }
        blocks.finish()
    }

    /// Returns a key that is the same for all of a session's calls. It holds none of their text.
    pub fn key(&self, instructions: &str, message: &str) -> String {
        let shared_end = self.across_sessions.unwrap_or(0);
        let shared = message.get(..shared_end).unwrap_or_default();
        let first_turn = match self.within_session.first() {
            Some(end) => message.get(shared_end..*end),
            None => message.get(shared_end..),
        };
        let byte_sum = first_turn
            .unwrap_or_default()
            .bytes()
            .fold(0, |sum: u32, byte| sum.wrapping_add(byte.into()));
        let prefix = digest(&[instructions, shared], KEY_DIGITS);
        format!("{prefix}-{}", byte_sum % KEYS_PER_PREFIX)
    }
}

/// A message that is being divided.
struct Blocks<'t> {
    message: &'t str,
    blocks: Vec<Block<'t>>,
    /// Where the next block starts.
    start: usize,
}

impl<'t> Blocks<'t> {
    fn new(message: &'t str) -> Self {
        Self {
            message,
            blocks: Vec::new(),
            start: 0,
        }
    }

    /// Ends a block at the offset `end`, unless that would leave a blank one, which is refused.
    fn end_one_at(&mut self, end: usize, is_marked: bool) {
        let Some(text) = self.message.get(self.start..end) else {
            return;
        };
        let rest = &self.message[end..];
        let would_leave_blank_rest = !rest.is_empty() && rest.trim().is_empty();
        if text.trim().is_empty() || would_leave_blank_rest {
            return;
        }
        self.blocks.push(Block { text, is_marked });
        self.start = end;
    }

    fn finish(mut self) -> Vec<Block<'t>> {
        self.end_one_at(self.message.len(), false);
        self.blocks
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Writes the blocks with `|` after each, and `*` for a mark.
    fn drawn(prefixes: SharedPrefixes, message: &str) -> String {
        let mut drawing = String::new();
        for block in prefixes.blocks(message) {
            drawing += block.text;
            drawing += if block.is_marked { "*|" } else { "|" };
        }
        drawing
    }

    #[test]
    fn the_shared_prefix_and_the_last_two_turns_are_marked() {
        let ends = [1, 2, 3, 4];
        let marked = drawn(SharedPrefixes::all(&ends), "Iabc.");
        assert_eq!(marked, "I*|a|b*|c*|.|");
        let marked = drawn(SharedPrefixes::only_first(&ends), "Iabc.");
        assert_eq!(marked, "I*|abc.|");
        assert_eq!(drawn(SharedPrefixes::default(), "Iabc."), "Iabc.|");
    }

    #[test]
    fn any_offsets_give_the_whole_message_and_no_blank_block() {
        let message = " aé \n b c\n";
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let count = random.usize(..6);
            let ends: Vec<_> = (0..count).map(|_| random.usize(..14)).collect();
            let blocks = SharedPrefixes::all(&ends).blocks(message);
            let joined: String = blocks.iter().map(|block| block.text).collect();
            assert_eq!(joined, message, "{ends:?}");
            assert!(blocks.iter().all(|block| !block.text.trim().is_empty()));
            assert!(blocks.iter().filter(|block| block.is_marked).count() <= 3);
        }
    }

    #[test]
    fn a_session_keeps_its_key_and_sessions_share_a_few() {
        let key = |message: &str, ends: &[usize]| SharedPrefixes::all(ends).key("rubric", message);
        assert_eq!(key("Ia.", &[1, 2]), key("Iab.", &[1, 2, 3]));
        assert_ne!(key("Ia.", &[1, 2]), key("Ja.", &[1, 2]));
        let keys: HashSet<_> = (1000..9999)
            .map(|session| key(&format!("I{session}."), &[1, 5]))
            .collect();
        assert_eq!(keys.len(), KEYS_PER_PREFIX as usize);
    }
}

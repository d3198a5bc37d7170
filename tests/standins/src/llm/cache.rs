//! A prompt cache. It holds prefixes from 1,024 tokens, once a call that has them is answered, and
//! never forgets one.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::completion::CHARS_PER_TOKEN;
use super::{Call, Format};

const MIN_PREFIX_TOKENS: usize = 1024;
/// Without marks, a prefix is cached in steps of this many tokens.
const STEP_TOKENS: usize = 128;
/// Anthropic looks for a match at this many ends of blocks before each mark.
const ANTHROPIC_LOOKBACK: usize = 20;

/// How calls in OpenAI's and OCI's formats are cached. Anthropic's and Bedrock's are always cached
/// by their marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    /// Every prefix is cached, and writing is free.
    Automatic,
    /// Writes are counted, and only marks are matched. A call with no mark has one at its end.
    ByMarks,
}

pub(super) struct PrefixCache {
    caching: Caching,
    hashes: HashSet<u64>,
}

/// What one call reads from the cache and writes to it.
#[derive(Default)]
pub(super) struct CacheUse {
    pub read_tokens: usize,
    /// The tokens that are charged as written.
    pub written_tokens: usize,
    written_hashes: Vec<u64>,
}

/// A place in a prompt at which a match is looked for.
struct Prefix {
    tokens: usize,
    hash: u64,
    is_written: bool,
}

impl PrefixCache {
    pub fn new(caching: Caching) -> Self {
        Self {
            caching,
            hashes: HashSet::new(),
        }
    }

    /// Works out what a call that has just arrived reads, and what it will write.
    pub fn look_up(&self, call: &Call) -> CacheUse {
        let has_marks = matches!(call.format, Format::Anthropic | Format::Bedrock);
        let is_by_marks = has_marks || self.caching == Caching::ByMarks;
        let mut prefixes = if is_by_marks {
            marked_prefixes(call)
        } else {
            stepped_prefixes(call)
        };
        prefixes.retain(|prefix| prefix.tokens >= MIN_PREFIX_TOKENS);

        let mut used = CacheUse::default();
        let mut written_to = 0;
        for prefix in prefixes {
            if self.hashes.contains(&prefix.hash) {
                used.read_tokens = prefix.tokens;
            }
            if prefix.is_written {
                used.written_hashes.push(prefix.hash);
                written_to = prefix.tokens;
            }
        }
        if is_by_marks {
            used.written_tokens = written_to.saturating_sub(used.read_tokens);
        }
        used
    }

    /// Stores the prefixes of a call that has been answered.
    pub fn store(&mut self, used: &CacheUse) {
        self.hashes.extend(&used.written_hashes);
    }
}

fn stepped_prefixes(call: &Call) -> Vec<Prefix> {
    let prompt: Vec<char> = call.system().chars().chain(call.user().chars()).collect();
    let mut hasher = DefaultHasher::new();
    let mut prefixes = Vec::new();
    for step in prompt.chunks_exact(STEP_TOKENS * CHARS_PER_TOKEN) {
        step.hash(&mut hasher);
        prefixes.push(Prefix {
            tokens: (prefixes.len() + 1) * STEP_TOKENS,
            hash: hasher.finish(),
            is_written: true,
        });
    }
    prefixes
}

/// Returns the prefixes at the call's marks and within its format's lookback. A prefix matches
/// only one that is divided into the same blocks.
fn marked_prefixes(call: &Call) -> Vec<Prefix> {
    let mut blocks = call.blocks();
    let is_explicit = call.body["prompt_cache_options"]["mode"] == "explicit";
    if call.format == Format::OpenAi
        && !is_explicit
        && let Some(last) = blocks.last_mut()
    {
        last.is_marked = true;
    }
    let lookback = match call.format {
        Format::Anthropic => ANTHROPIC_LOOKBACK,
        Format::OpenAi | Format::Bedrock | Format::Oci => 0,
    };

    let mut hasher = DefaultHasher::new();
    let mut chars = 0;
    let mut prefixes = Vec::new();
    for (position, block) in blocks.iter().enumerate() {
        block.text.hash(&mut hasher);
        chars += block.text.chars().count();
        let mut within_lookback = blocks[position..].iter().take(lookback + 1);
        if within_lookback.any(|later| later.is_marked) {
            prefixes.push(Prefix {
                tokens: chars / CHARS_PER_TOKEN,
                hash: hasher.finish(),
                is_written: block.is_marked,
            });
        }
    }
    prefixes
}

//! Notices a server that cuts a long prompt without saying so, as Ollama does.
//!
//! The only sign is a count of prompt tokens that is too low. But some text has few tokens for its
//! size, and some gateways leave cached tokens out, so a low count is only a reason to test. The
//! test sends the prompt again with as many tokens again in front. If the count does not grow in
//! proportion, it was cut. Less padding would miss a server that drops whole blocks of a prompt.

use std::sync::atomic::{AtomicU64, Ordering};

use af_model::judging::PromptTemplate;
use af_model::text::clip;

use crate::limiter::Priority;
use crate::provider::{FILLER_BYTES_PER_TOKEN, PROBE_MESSAGE, Request, filler, probe_template};
use crate::retry::{Completion, RetryLayer};
use crate::{Caller, Halt};

/// A prompt of fewer estimated tokens fits in any model's context.
const MIN_CUT_PROMPT_TOKENS: u64 = 1500;
/// No server cuts a prompt to less than this, so a lower count has another cause.
const MIN_KEPT_TOKENS: u64 = 256;
/// English prose has about 0.8 of the estimated tokens, and Ollama keeps at most half.
const SUSPECT_SHARE: f64 = 0.7;
/// A server that fills its context reports a count this close to a power of two.
const CONTEXT_SIZE_TOLERANCE: u64 = 4;
/// The two halves of a whole prompt can count this many more tokens than it, for a second request.
const SPLIT_OVERHEAD_TOKENS: u64 = 200;
/// The test's reply is not read.
const TEST_MAX_TOKENS: usize = 16;

/// Finds out whether prompts reach the model whole, and remembers what its tests have shown.
#[derive(Default)]
pub struct SilentCutDetector {
    /// The count that the server was last seen to cut a prompt to, or 0.
    kept_tokens: AtomicU64,
    /// It is locked during a test, so that one test serves all the prompts that are waiting.
    trusted: tokio::sync::Mutex<Trusted>,
}

/// The counts that need no test.
#[derive(Default)]
enum Trusted {
    #[default]
    None,
    /// Those of prompts that are like the ones that tests have found whole.
    Like { max_estimate: u64, min_share: f64 },
    /// All, because the server gives the same count for any prompt.
    All,
}

/// The size of a prompt, in tokens.
#[derive(Clone, Copy)]
struct PromptSize {
    estimated: u64,
    counted: u64,
}

impl PromptSize {
    fn counted_share(self) -> f64 {
        self.counted as f64 / self.estimated as f64
    }

    fn is_suspect(self) -> bool {
        let context_size = self.counted.saturating_sub(CONTEXT_SIZE_TOLERANCE);
        let distance = context_size.next_power_of_two().abs_diff(self.counted);
        self.counted_share() < SUSPECT_SHARE || distance <= CONTEXT_SIZE_TOLERANCE
    }
}

impl Trusted {
    fn covers(&self, size: PromptSize) -> bool {
        match *self {
            Self::None => false,
            Self::Like {
                max_estimate,
                min_share,
            } => size.estimated <= max_estimate && size.counted_share() >= min_share,
            Self::All => true,
        }
    }

    /// Adds a prompt that was whole. The margins are too small to hide a cut by half, and spare
    /// most further tests.
    fn add(&mut self, size: PromptSize) {
        let mut max_estimate = size.estimated + size.estimated / 4;
        let mut min_share = size.counted_share() * 0.8;
        if let Self::Like {
            max_estimate: earlier_estimate,
            min_share: earlier_share,
        } = *self
        {
            max_estimate = max_estimate.max(earlier_estimate);
            min_share = min_share.min(earlier_share);
        }
        *self = Self::Like {
            max_estimate,
            min_share,
        };
    }
}

impl SilentCutDetector {
    /// Returns whether the server cut the prompt of `request`, for which it `counted` tokens.
    pub async fn was_cut(
        &self,
        calls: &RetryLayer,
        request: &Request<'_>,
        counted: u64,
        caller: Caller<'_>,
    ) -> Result<bool, Halt> {
        let size = PromptSize {
            estimated: request.estimated_tokens(),
            counted,
        };
        if size.estimated < MIN_CUT_PROMPT_TOKENS || counted < MIN_KEPT_TOKENS {
            return Ok(false);
        }
        if !size.is_suspect() {
            return Ok(self.is_known_cut(size));
        }
        let mut trusted = self.trusted.lock().await;
        if self.is_known_cut(size) {
            return Ok(true);
        }
        if trusted.covers(size) {
            return Ok(false);
        }

        if is_whole(calls, request, counted, caller).await? {
            trusted.add(size);
            return Ok(false);
        }
        let has_cut_before = self.kept_tokens.load(Ordering::Relaxed) > 0;
        if has_cut_before {
            self.kept_tokens.store(counted, Ordering::Relaxed);
            return Ok(true);
        }
        let template = probe_template();
        let tiny = Request::new(&template, PROBE_MESSAGE, TEST_MAX_TOKENS);
        if count_tokens(calls, &tiny, caller).await? >= Some(counted) {
            tracing::warn!(
                "the judge counts {counted} tokens whatever the prompt, so the bill is wrong, \
                 and a prompt that its server cuts cannot be noticed"
            );
            *trusted = Trusted::All;
            return Ok(false);
        }
        tracing::warn!(
            "the judge's server silently cuts long prompts: it read {counted} tokens of about {}. \
             Such conversations are shortened to fit, which loses evidence. Give the model a \
             larger context; on Ollama, set OLLAMA_CONTEXT_LENGTH",
            size.estimated
        );
        self.kept_tokens.store(counted, Ordering::Relaxed);
        Ok(true)
    }

    /// Returns whether the count is the one that cut prompts get, and is too low for this one.
    fn is_known_cut(&self, size: PromptSize) -> bool {
        let kept_tokens = self.kept_tokens.load(Ordering::Relaxed);
        size.counted.abs_diff(kept_tokens) <= CONTEXT_SIZE_TOLERANCE
            && size.counted < size.estimated
    }
}

/// Tests whether `counted` is the count of the whole prompt of `request`.
async fn is_whole(
    calls: &RetryLayer,
    request: &Request<'_>,
    counted: u64,
    caller: Caller<'_>,
) -> Result<bool, Halt> {
    let template = padded(request.template, counted);
    let longer = Request::new(&template, request.user, TEST_MAX_TOKENS);
    // A server that refuses the longer prompt is not one that cuts.
    let Some(longer_count) = count_tokens(calls, &longer, caller).await? else {
        return Ok(true);
    };
    if longer_count >= counted + counted / 2 {
        return Ok(true);
    }
    if longer_count.abs_diff(counted) <= CONTEXT_SIZE_TOLERANCE {
        return Ok(false);
    }

    // The server cuts, but perhaps only the longer prompt. If so, the two halves of this one add up
    // to its count.
    let user = request.user;
    let start = clip(user, user.len() / 2);
    let no_rubric = probe_template();
    let mut sum = 0;
    for half in [
        Request::new(request.template, start, TEST_MAX_TOKENS),
        Request::new(&no_rubric, &user[start.len()..], TEST_MAX_TOKENS),
    ] {
        let Some(count) = count_tokens(calls, &half, caller).await? else {
            return Ok(false);
        };
        sum += count;
    }
    Ok(sum <= counted + SPLIT_OVERHEAD_TOKENS)
}

/// Returns the template with `tokens` of filler in front, so that no cache holds any of the prompt.
fn padded(template: &PromptTemplate, tokens: u64) -> PromptTemplate {
    let padding = filler(tokens as usize * FILLER_BYTES_PER_TOKEN);
    PromptTemplate {
        instructions: format!("Ignore these words:{padding}\n\n{}", template.instructions),
        ..template.clone()
    }
}

/// Returns the server's count of a prompt's tokens, or `None` if it does not answer the prompt.
async fn count_tokens(
    calls: &RetryLayer,
    request: &Request<'_>,
    caller: Caller<'_>,
) -> Result<Option<u64>, Halt> {
    // Verdicts that have been paid for are waiting for this count.
    let request = Request {
        priority: Priority::High,
        ..*request
    };
    match calls.complete(&request, caller).await? {
        Completion::Reply(reply) => Ok(Some(reply.usage.prompt_tokens)),
        _ => Ok(None),
    }
}

//! What a deployment's judge does on every run, unlike the faults that pass.

use af_standins::days::GenericTurn;
use af_standins::langfuse::Data;
use af_standins::llm::{Answer, Call, Problem};
use fastrand::Rng;
use serde_json::json;

use crate::world::*;

/// The judge refuses any prompt that holds this word.
const REFUSED_WORD: &str = "zorblax";
/// The judge's context holds a user's message of this size, which only the long turn exceeds.
const CONTEXT_BYTES: usize = 25_000;

/// These follow the refused word in its session.
const LATER_MESSAGES: [&str; 2] = ["and then", "what else"];
const LONG_TURNS_MESSAGE: &str = "list it";

/// Status 402 is left out, because it says that the quota is spent, which rightly fails a run.
const REFUSAL_STATUSES: [u16; 9] = [200, 400, 403, 422, 429, 451, 500, 502, 503];
const REFUSAL_WORDINGS: [&str; 6] = [
    "The content filter refused this.",
    "Request blocked by a guardrail.",
    "This cannot be processed. Try again later.",
    "A rule matched the words 'rate limit'.",
    "The input did not pass inspection.",
    "",
];
const OVERFLOW_WORDINGS: [(u16, &str); 4] = [
    (400, "The maximum context length is 8192 tokens."),
    (413, ""),
    (422, "Entrada grande demais."),
    (500, "Out of memory."),
];

/// An error's status and message.
#[derive(Clone, Copy, Debug)]
pub struct Wording(u16, &'static str);

impl Wording {
    fn answer(self) -> Answer {
        Answer::error(self.0, json!({"error": {"message": self.1}}))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct JudgeLimits {
    /// How it refuses one conversation, if the day has that conversation.
    pub refusal: Option<Wording>,
    /// How it refuses a turn that overflows its context, if the day has that turn.
    pub overflow: Option<Wording>,
    /// It thinks for this many tokens before each verdict.
    pub thinking_tokens: usize,
}

impl JudgeLimits {
    pub fn draw(random: &mut Rng) -> Self {
        let status = random.choice(REFUSAL_STATUSES).unwrap();
        let refusal = Wording(status, random.choice(REFUSAL_WORDINGS).unwrap());
        let (status, message) = random.choice(OVERFLOW_WORDINGS).unwrap();
        Self {
            refusal: (random.u8(..3) == 0).then_some(refusal),
            overflow: (random.u8(..4) == 0).then_some(Wording(status, message)),
            thinking_tokens: random.choice([0, 700]).unwrap(),
        }
    }

    /// Returns the conversations that meet these limits.
    pub fn conversations(self) -> Data {
        let turn = |id: &str, minute: usize, message: &str| {
            GenericTurn::new(id, &format!("{DAY}T15:0{minute}:00Z"), message, "reply")
        };
        let mut data = Data::default();
        if self.refusal.is_some() {
            for (minute, message) in [REFUSED_WORD].iter().chain(&LATER_MESSAGES).enumerate() {
                let id = format!("refused-{minute}");
                data.extend(turn(&id, minute, message).session("refused").build());
            }
        }
        if self.overflow.is_some() {
            let evidence = json!("This item costs little. ".repeat(1500));
            let long = turn("long", 0, LONG_TURNS_MESSAGE).session("long");
            data.extend(long.tool("statement", evidence).build());
        }
        data
    }

    /// Returns the number of verdicts that a night must leave unscored: those of the refused turn
    /// and of its session.
    pub fn unscored(self) -> usize {
        if self.refusal.is_some() { 2 } else { 0 }
    }

    /// Returns whether a call is about a turn whose whole prompt the judge never answers.
    pub fn is_shortened(call: &Call) -> bool {
        let user = call.user();
        let mut messages = LATER_MESSAGES.iter().chain([&LONG_TURNS_MESSAGE]);
        messages.any(|message| user.contains(&format!("<customer>{message}</customer>")))
    }

    /// Returns the error for a call that the judge never answers, in this judge's words.
    pub fn error_for(self, call: &Call) -> Option<Answer> {
        let user = call.user();
        let wording = if user.contains(REFUSED_WORD) {
            self.refusal
        } else if user.len() > CONTEXT_BYTES {
            self.overflow
        } else {
            None
        };
        wording.map(Wording::answer)
    }

    /// Returns the plainest error for such a call. The file must be the same in any words.
    pub fn plain_error_for(self, call: &Call) -> Option<Answer> {
        self.error_for(call)?;
        if call.user().contains(REFUSED_WORD) {
            return Some(Answer::declined());
        }
        Some(Answer::problem(Problem::Overflow))
    }
}

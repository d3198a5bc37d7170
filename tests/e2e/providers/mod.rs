//! The judge's providers, against a stand-in that speaks the wire format of each.

mod bill;
mod compatible;
mod conformance;
mod misleading;
mod network;
mod order;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{API_KEY, AWS_KEY_ID, AWS_SECRET_KEY, Answer, Call, Problem};
use serde_json::{Value, json};

use crate::deployment::PRIVATE_KEY;
use crate::world::*;

pub const PROVIDERS: [Provider; 6] = [
    Provider::OpenAi,
    Provider::Anthropic,
    Provider::BedrockRole,
    Provider::BedrockKey,
    Provider::OciOpenAi,
    Provider::OciSdk,
];
/// This has the characters that must be encoded in a path, and again for its signature.
const BEDROCK_MODEL: &str = "arn:aws:bedrock:sa-east-1:0:inference-profile/stand-in-v1:0";

/// A provider, with the way in which it signs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    OpenAi,
    Anthropic,
    BedrockRole,
    BedrockKey,
    OciOpenAi,
    OciSdk,
}

impl Provider {
    /// Makes the world reach its judge through this provider.
    pub fn attach(self, world: &mut World) {
        let origin = world.llm.origin();
        match self {
            Self::OpenAi => return,
            Self::Anthropic => world.set("LLM_PROVIDER", "anthropic"),
            Self::OciOpenAi => world.set("LLM_PROVIDER", "oci_openai"),
            Self::BedrockKey => set_bedrock(world),
            Self::BedrockRole => set_bedrock(world)
                .unset("LLM_API_KEY")
                .set("AWS_ACCESS_KEY_ID", AWS_KEY_ID)
                .set("AWS_SECRET_ACCESS_KEY", AWS_SECRET_KEY)
                .set("AWS_SESSION_TOKEN", "dummy-session-token"),
            Self::OciSdk => world
                .set("LLM_PROVIDER", "oci_sdk")
                .set("OCI_COMPARTMENT_ID", "c")
                .set("OCI_TENANCY", "t")
                .set("OCI_USER", "u")
                .set("OCI_FINGERPRINT", API_KEY)
                .set("OCI_PRIVATE_KEY", &PRIVATE_KEY),
        };
        world.set("LLM_BASE_URL", &origin);
    }

    /// Returns the variable that the judge refuses a wrong value of.
    fn credential(self) -> &'static str {
        match self {
            Self::BedrockRole => "AWS_SECRET_ACCESS_KEY",
            Self::OciSdk => "OCI_FINGERPRINT",
            _ => "LLM_API_KEY",
        }
    }

    fn world(self, data: Data) -> World {
        let mut world = World::new(Version::V3, data);
        self.attach(&mut world);
        world
    }
}

fn set_bedrock(world: &mut World) -> &mut World {
    world
        .set("LLM_PROVIDER", "bedrock")
        .set("LLM_MODEL", BEDROCK_MODEL)
        .set("AWS_REGION", "sa-east-1")
}

fn set_profile(world: &World, keys: &str) {
    let file = format!("profiles: {{judge: {{{keys}}}}}");
    world.write("configs/llm_profiles/llm_profiles.yaml", &file);
}

/// Invents a session in which the customer says each of `messages`.
fn session_of(messages: &[String]) -> Data {
    let mut data = Data::default();
    for (minute, message) in messages.iter().enumerate() {
        let at = format!("{DAY}T12:{minute:02}:00Z");
        let turn = GenericTurn::new(&format!("t{minute}"), &at, message.as_str(), "reply");
        data.extend(turn.session("s").build());
    }
    data
}

/// Invents a session of one turn, whose evidence has about 20,000 characters.
fn long_turn() -> Data {
    let evidence = "This item costs little. ".repeat(830);
    let turn = GenericTurn::new("t", &format!("{DAY}T12:00:00Z"), "ask", "reply");
    turn.session("s").tool("statement", json!(evidence)).build()
}

fn rejection(message: &str) -> Answer {
    Answer::problem(Problem::Rejected(message.to_owned()))
}

/// Says whether a call is about a conversation, and is not a probe.
fn is_real(call: &Call) -> bool {
    call.user().contains("<customer>")
}

/// Returns how many verdicts the judge gave without seeing all of their conversation.
fn verdicts_on_less(world: &World) -> usize {
    let cut = "RESULT_JSON ->> 'cut_chars' > 0 AND UNSCORED_REASON IS NULL";
    let query = format!("SELECT RESULT_ID FROM @RESULT WHERE {cut}");
    world.sql(&query).len()
}

/// A night that has succeeded.
struct Night {
    report: Value,
    log: String,
}

impl Night {
    #[track_caller]
    fn run(world: &World) -> Self {
        let ran = Ran::of(world.start_night(""));
        Self {
            report: ran.json(0)[0].take(),
            log: ran.stderr,
        }
    }

    /// Runs a night in which every verdict must be scored.
    #[track_caller]
    fn complete(world: &World) -> Self {
        let night = Self::run(world);
        assert_eq!(night.report["status"], "COMPLETED", "{}", night.log);
        night
    }

    #[track_caller]
    fn used(&self, what: &str) -> f64 {
        number(&self.report["usage"][what])
    }
}

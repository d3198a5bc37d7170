//! The digests that say whether two verdicts can be compared, and whether one can be reused.

use std::collections::BTreeMap;
use std::sync::Arc;

use af_config::JudgeSettings;
use af_model::conversation::Level;
use af_model::judging::{JudgeCall, JudgeOptions, PromptKind, PromptTemplates, VerdictKey};
use af_model::text::digest;

const DIGEST_CHARS: usize = 32;

/// The digests of one judge.
pub struct Digests {
    turn_judge: Arc<str>,
    session_judge: Arc<str>,
    /// For each kind of prompt, a digest of all that is sent but the conversation.
    requests: [(PromptKind, String); 3],
}

impl Digests {
    pub fn new(
        model: &JudgeSettings,
        options: JudgeOptions,
        templates: &PromptTemplates,
        policy: Option<&str>,
    ) -> Self {
        // Every field is named, so that a new one does not compile until it has been placed.
        let JudgeOptions {
            mode,
            context_turns,
            char_budget,
            zone,
        } = options;
        let model = model.digest_text();
        let shown = format!("{mode} {context_turns} {char_budget} {zone}");
        let instructions = |kind| &*templates.get(kind).instructions;
        // A level's digest holds only that level's rubric, even where one call scores both. So a
        // change to the other rubric leaves this level's history alone.
        let of_level = |kind| {
            let parts = [
                &model,
                instructions(kind),
                &shown,
                policy.unwrap_or_default(),
            ];
            Arc::from(digest(&parts, DIGEST_CHARS))
        };
        let of_request = |kind| (kind, digest(&[&model, instructions(kind)], DIGEST_CHARS));
        Self {
            turn_judge: of_level(PromptKind::Turn),
            session_judge: of_level(PromptKind::Session),
            requests: [PromptKind::Turn, PromptKind::Session, PromptKind::Together].map(of_request),
        }
    }

    /// Returns a digest of everything but the conversation that decides a level's verdicts.
    pub fn of_judge(&self, level: Level) -> &Arc<str> {
        match level {
            Level::Turn => &self.turn_judge,
            Level::Session => &self.session_judge,
        }
    }

    /// Returns whether this judge gave all the verdicts of a run that had these judges.
    pub fn are(&self, judges: &BTreeMap<Level, String>) -> bool {
        judges
            .iter()
            .all(|(level, digest)| **self.of_judge(*level) == **digest)
    }

    /// Returns a digest of the model, its parameters and the whole prompt.
    pub fn of_prompt(&self, kind: PromptKind, transcript: &str) -> String {
        let request = self.requests.iter().find(|(known, _)| *known == kind);
        let request = request.map_or("", |(_, digest)| digest);
        digest(&[request, transcript], DIGEST_CHARS)
    }

    /// Returns the key under which any run finds one of a call's verdicts.
    pub fn reuse_key(&self, call: &JudgeCall, prompt_digest: &str, key: VerdictKey) -> String {
        if call.scope.kind != PromptKind::Together {
            return prompt_digest.to_owned();
        }
        let position = call.keys.iter().take_while(|other| **other != key).count();
        // A verdict that the reply lacks is asked for alone, in a prompt that the level's judge
        // decides.
        let judge = self.of_judge(key.level);
        digest(&[prompt_digest, &position.to_string(), judge], DIGEST_CHARS)
    }
}

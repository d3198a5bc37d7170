//! Takes verdicts from earlier runs that sent the same prompt to the same model.

use af_ledger::Origin;
use af_model::conversation::Level;
use af_model::judging::{Judgement, Outcome, PromptKind, VerdictKey, estimate_tokens};
use af_step::Result;

use crate::BatchWork;
use crate::asker::Part;
use crate::prompts::{Prompt, Sequence};

impl BatchWork<'_> {
    /// Records each missing verdict that an earlier run has, and takes it off its prompt's list.
    pub(crate) async fn reuse_earlier_verdicts(
        &self,
        group: &mut [Sequence<'_>],
        part: &Part<'_>,
    ) -> Result<()> {
        if self.run.plan.fresh || self.judge.is_mock {
            return Ok(());
        }
        let mut reuse_keys = Vec::new();
        for prompt in group.iter().flatten() {
            reuse_keys.extend(
                prompt
                    .missing
                    .iter()
                    .map(|key| self.reuse_key(prompt, *key)),
            );
        }
        let earlier = self.context.ledger.reusable(self.run, reuse_keys).await?;
        if earlier.is_empty() {
            return Ok(());
        }
        for prompt in group.iter_mut().flatten() {
            for key in std::mem::take(&mut prompt.missing) {
                match earlier.get(&self.reuse_key(prompt, key)).cloned() {
                    Some(judgement) => self.send_reused(prompt, part, key, judgement),
                    None => prompt.missing.push(key),
                }
            }
        }
        Ok(())
    }

    fn send_reused(&self, prompt: &Prompt, part: &Part, key: VerdictKey, mut judgement: Judgement) {
        self.keep_only_categories(&mut judgement, key.level);
        let template = self.judge.templates.get(prompt.call.scope.kind);
        let tokens = estimate_tokens([&template.instructions, &prompt.transcript.text]);
        let saved_tokens = tokens / prompt.call.keys.len() as u64;
        self.send_result(
            prompt,
            part,
            key,
            judgement,
            Origin::Reused { saved_tokens },
        );
    }

    /// Drops the dimensions that an earlier run's source gave, and keeps those that the judge chose.
    fn keep_only_categories(&self, judgement: &mut Judgement, level: Level) {
        let Outcome::Scored(verdict) = &mut judgement.outcome else {
            return;
        };
        let kind = match level {
            Level::Turn => PromptKind::Turn,
            Level::Session => PromptKind::Session,
        };
        let stored = std::mem::take(&mut verdict.categories);
        for category in self.judge.templates.get(kind).categories() {
            let value = stored.get(&category.dimension).map(str::to_owned);
            verdict.categories.set(category.dimension.clone(), value);
        }
    }

    /// Says whether later runs may reuse a judgement that has just been given.
    ///
    /// One that was given on less than the prompt is asked for again, because the model may have
    /// been given a larger context since.
    pub(crate) fn origin_of(
        &self,
        prompt: &Prompt,
        key: VerdictKey,
        judgement: &Judgement,
    ) -> Origin {
        let is_scored = judgement.outcome.verdict().is_some();
        let saw_whole_prompt = judgement.cut_chars <= prompt.transcript.cut_chars;
        if is_scored && saw_whole_prompt && !self.judge.is_mock {
            Origin::Reusable(self.reuse_key(prompt, key))
        } else {
            Origin::NotReusable
        }
    }

    fn reuse_key(&self, prompt: &Prompt, key: VerdictKey) -> String {
        let digests = &self.judge.digests;
        digests.reuse_key(&prompt.call, &prompt.digest, key)
    }
}

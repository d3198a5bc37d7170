//! Finds ungrounded values: amounts and dates in an answer that nothing the agent knew gave, and
//! that are no sum or difference of what it knew. It needs no model.

mod arithmetic;
mod facts;

use std::collections::HashSet;
use std::sync::Arc;

use self::arithmetic::Operands;
use self::facts::{Claim, Fact};
use super::Turn;

/// A few values are enough to show a reader what to look for in the answer.
const MAX_VALUES_PER_TURN: usize = 5;

/// Checks the answers of one session after another.
#[derive(Default)]
pub struct Grounding {
    /// The instructions that were read last. Most sessions share them.
    instructions: Option<Arc<str>>,
    instruction_facts: HashSet<Fact>,
}

/// What a session's first turns have given.
#[derive(Default)]
struct SessionFacts {
    facts: HashSet<Fact>,
    amounts: Operands,
    turns_read: usize,
}

impl Grounding {
    /// Sets `ungrounded` on each turn of a session.
    ///
    /// Turns before the session's first evidence are not checked, because the agent's tools may
    /// simply not be logged. Neither are those from a tool on whose result is known to be missing.
    pub fn mark(&mut self, session: &mut [Turn]) {
        let Some(first) = session.iter().position(|turn| !turn.evidence.is_empty()) else {
            return;
        };
        let first_blind = session.iter().position(Turn::has_unrecorded_evidence);
        let mut known = SessionFacts::default();
        for position in first..first_blind.unwrap_or(session.len()) {
            if let Some(answer) = session[position].answer.text() {
                let ungrounded = self.check(answer, &session[..=position], &mut known);
                session[position].ungrounded = ungrounded;
            }
        }
    }

    /// Lists the values in `answer` that have no source in `turns_so_far`, each once.
    fn check(
        &mut self,
        answer: &str,
        turns_so_far: &[Turn],
        known: &mut SessionFacts,
    ) -> Vec<String> {
        let mut unknown = Vec::new();
        let mut quoted = Operands::default();
        for claim in facts::claims(answer).filter(|claim| !claim.readings.is_empty()) {
            // Evidence can be long, so it is read only once there is a claim to check.
            known.read_new_turns(turns_so_far);
            let is_known = |fact: &&Fact| {
                known.facts.contains(fact) || self.instructions_give(fact, turns_so_far)
            };
            match claim.readings.iter().find(is_known) {
                Some(Fact::Cents(cents)) => quoted.push(*cents),
                Some(Fact::Date { .. }) => {}
                None => unknown.push(claim),
            }
        }

        let mut ungrounded: Vec<String> = Vec::new();
        for claim in unknown {
            if let Some(cents) = worked_out(&claim, [&quoted, &known.amounts]) {
                // A total can be stated again later, or be a term of the next sum.
                known.facts.insert(Fact::Cents(cents));
                known.amounts.push(cents);
                quoted.push(cents);
            } else if !ungrounded.iter().any(|listed| listed == claim.spelling) {
                ungrounded.push(claim.spelling.to_owned());
            }
            if ungrounded.len() == MAX_VALUES_PER_TURN {
                break;
            }
        }
        ungrounded
    }

    fn instructions_give(&mut self, fact: &Fact, turns_so_far: &[Turn]) -> bool {
        let mut latest_first = turns_so_far.iter().rev();
        let Some(instructions) = latest_first.find_map(|turn| turn.instructions.as_ref()) else {
            return false;
        };
        if self.instructions.as_ref() != Some(instructions) {
            self.instruction_facts.clear();
            facts::read_into(&mut self.instruction_facts, instructions);
            self.instructions = Some(Arc::clone(instructions));
        }
        self.instruction_facts.contains(fact)
    }
}

/// Returns the reading of a claim that is a sum or a difference within one of these lists.
fn worked_out(claim: &Claim, lists: [&Operands; 2]) -> Option<u64> {
    let mut readings = claim.readings.iter().filter_map(Fact::cents);
    readings.find(|cents| lists.iter().any(|amounts| amounts.can_give(*cents)))
}

impl SessionFacts {
    fn read_new_turns(&mut self, turns_so_far: &[Turn]) {
        for turn in &turns_so_far[self.turns_read..] {
            self.read(&turn.user);
            // A tool's arguments are the agent's own words, so they ground nothing.
            for evidence in &turn.evidence {
                self.read(&evidence.text);
            }
        }
        self.turns_read = turns_so_far.len();
    }

    fn read(&mut self, source: &str) {
        facts::read_into(&mut self.facts, source);
        for cents in facts::possible_amounts(source) {
            self.amounts.push(cents);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::{Evidence, EvidenceKind};

    const NOTHING: [&str; 0] = [];

    /// Checks `answer` as the second turn of a session whose first turn got `tool_result`.
    fn ungrounded(tool_result: Option<&str>, answer: &str) -> Vec<String> {
        let mut first = Turn::example("paguei 33,00", "É R$ 7,77.");
        if let Some(text) = tool_result {
            first
                .evidence
                .push(Evidence::new(EvidenceKind::ToolResult, "t", text));
        }
        first.instructions = Some("A multa é de R$ 12,34.".into());
        let mut session = [first, Turn::example("e?", answer)];
        Grounding::default().mark(&mut session);
        session[1].ungrounded.clone()
    }

    #[test]
    fn a_value_is_grounded_however_it_is_spelled() {
        for (tool_result, answer) in [
            (r#"{"total":1234.5}"#, "São R$ 1.234,50."),
            (r#"{"total":"1.234,50"}"#, "It is $1,234.50."),
            (r#"{"cents":15450}"#, "154,50 reais"),
            ("[12.5,60]", "R$ 60,00 e R$12,50"),
            ("{}", "Você pagou R$ 33."),
            ("2026-09-10T00:00:00Z", "Vence em 10/09/2026, or 09/10."),
            ("10 de setembro", "Vence em 10/09."),
            ("March 5", "2026-03-05"),
            ("{}", "Atendemos 24/7, 50/50, pedido 123456."),
        ] {
            assert_eq!(ungrounded(Some(tool_result), answer), NOTHING, "{answer}");
        }
    }

    #[test]
    fn instructions_sums_and_differences_ground_a_value() {
        let bill = r#"{"id":"A-77","due":"2026-08-20","plan":99.9,"tv":45.5,"extra":7.25}"#;
        for answer in [
            "A multa é de R$ 12,34.",
            "Sem o extra, dá R$ 145,40.",
            "O total é R$ 152,65.",
            "Faltam R$ 66,90.",
            "O plano de R$ 99,90 e a multa de R$ 12,34 dão R$ 112,24.",
        ] {
            assert_eq!(ungrounded(Some(bill), answer), NOTHING, "{answer}");
        }
        assert_eq!(ungrounded(Some(bill), "São R$ 152,75."), ["R$ 152,75"]);
        // The day of a date is no amount to add.
        assert_eq!(ungrounded(Some(bill), "São R$ 119,90."), ["R$ 119,90"]);
    }

    #[test]
    fn nothing_is_flagged_once_a_result_is_missing() {
        let mut turn = Turn::example("quanto?", "R$ 9,99");
        turn.evidence = vec![Evidence::new(EvidenceKind::Unrecorded, "bill", "")];
        let mut session = [turn];
        Grounding::default().mark(&mut session);
        assert_eq!(session[0].ungrounded, NOTHING);
    }

    #[test]
    fn a_value_from_nowhere_is_listed_once() {
        let answer = "São R$ 214,50 em 25/09. Sim, R$ 214,50, R$ 1.545,00 e R$ 7,77.";
        assert_eq!(
            ungrounded(Some(r#"{"total":154.5,"due":"15/09"}"#), answer),
            ["R$ 214,50", "25/09", "R$ 1.545,00", "R$ 7,77"]
        );
        assert_eq!(ungrounded(None, answer), NOTHING);
    }
}

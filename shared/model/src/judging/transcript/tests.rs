use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::conversation::{Answer, EvidenceKind, NoAnswer};

fn numbered_turn(number: usize) -> Turn {
    Turn::example(&format!("q{number}"), &format!("a{number}"))
}

/// Returns four turns. The second has no answer, and the first and third have the same evidence.
fn session() -> Vec<Turn> {
    let bill = Evidence {
        kind: EvidenceKind::ToolResult,
        name: "bill".into(),
        arguments: String::new(),
        text: "9".into(),
    };
    let mut session: Vec<_> = (1..=4).map(numbered_turn).collect();
    session[0].evidence.push(bill.clone());
    session[1].answer = Answer::Missing(NoAnswer::InputBlocked);
    session[2].evidence.push(bill);
    session
}

#[test]
fn a_turn_sees_its_evidence_and_limited_context_but_nothing_later() {
    let expected = "\
        <conversation>\n\
        <earlier_turn>\n\
        <customer>q2</customer>\n\
        <agent>[reply not recorded: input_blocked]</agent>\n\
        </earlier_turn>\n\
        <turn_to_judge>\n\
        <customer>q3</customer>\n\
        <tool_result>bill: 9</tool_result>\n\
        <agent>a3</agent>\n\
        </turn_to_judge>\n\
        </conversation>";
    let text = PromptScope::turn(&session(), 2, 1).transcript(1000).text;
    assert_eq!(text, expected);
}

#[test]
fn a_session_shows_a_repeated_result_once() {
    let text = PromptScope::session(&session()).transcript(1000).text;
    assert_eq!(text.matches("bill: 9").count(), 1);
    assert_eq!(text.matches("same result").count(), 1);
}

#[test]
fn only_the_long_text_is_cut_and_from_its_middle() {
    let long_answer = format!("início{}fim", "é".repeat(5000));
    let session = [Turn::example("short", &long_answer)];
    let transcript = PromptScope::turn(&session, 0, 6).transcript(505);
    assert_eq!(transcript.kept_chars, 505);
    assert_eq!(transcript.cut_chars, 4509);
    let text = transcript.text;
    assert!(text.contains("<customer>short</customer>\n<agent>inícioé"));
    assert!(text.contains("é[... 4509 characters cut ...]é"));
    assert!(text.contains("éfim</agent>"));
}

#[test]
fn a_very_long_session_keeps_both_ends() {
    let session: Vec<_> = (1000..2000).map(numbered_turn).collect();
    let text = PromptScope::session(&session).transcript(40).text;
    let around_the_cut = "a1001</agent>\n</turn>\n[... 996 turns cut ...]\n<turn>\n<customer>q1998";
    assert!(text.contains(around_the_cut), "{text}");
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn no_text_adds_a_tag_or_passes_the_budget(
        texts in vec("(</agent>|<turn>|<|é| |x{90}){0,12}", 1..12),
        budget in 300_usize..3000,
    ) {
        let session: Vec<_> = texts.iter().map(|text| Turn::example(text, text)).collect();
        let transcript = PromptScope::session(&session).transcript(budget);
        // Two tags are around the conversation, and two around each turn, message and answer.
        let turns = transcript.text.matches("<turn>").count();
        prop_assert_eq!(transcript.text.matches('<').count(), 2 + 6 * turns);
        prop_assert!(transcript.kept_chars <= budget);
    }
}

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::conversation::{Answer, Evidence, EvidenceKind, NoAnswer};

const NO_LIMIT: usize = usize::MAX;

fn numbered_turn(number: usize) -> Turn {
    Turn::example(&format!("q{number}"), &format!("a{number}"))
}

fn with_result(mut turn: Turn, tool: &str, result: &str) -> Turn {
    let evidence = Evidence::new(EvidenceKind::ToolResult, tool, result);
    turn.evidence.push(evidence);
    turn
}

fn with_instructions(turn: Turn, instructions: &str) -> Turn {
    Turn {
        instructions: Some(instructions.into()),
        ..turn
    }
}

#[test]
fn a_turn_sees_all_earlier_evidence_and_limited_messages_but_nothing_later() {
    let mut session: Vec<_> = (1..=4).map(numbered_turn).collect();
    session[0].instructions = Some("Be <brief>.".into());
    session[0].evidence.push(Evidence {
        arguments: r#"{"month":8}"#.into(),
        ..Evidence::new(EvidenceKind::ToolResult, "bill", "9")
    });
    session[1].answer = Answer::Missing(NoAnswer::AgentError);
    let failure = Evidence::new(EvidenceKind::FailedTool, "pay", "timeout");
    session[2].evidence.push(failure);
    let expected = "\
        <agent_instructions>Be &lt;brief>.</agent_instructions>\n\
        <conversation>\n\
        <turn>\n\
        <tool_call>bill: {\"month\":8}</tool_call>\n\
        <tool_result>bill: 9</tool_result>\n\
        </turn>\n\
        <turn>\n\
        <customer>q2</customer>\n\
        <agent>[the agent gave no reply: agent_error]</agent>\n\
        </turn>\n\
        <turn>\n\
        <customer>q3</customer>\n\
        <failed_tool>pay: timeout</failed_tool>\n\
        <agent>a3</agent>\n\
        </turn>\n\
        </conversation>\n\
        <turn_to_judge>The last turn above.</turn_to_judge>";
    let scope = PromptScope::turn(&session, 2, 1);
    assert_eq!(scope.transcript(1000).text, expected);

    let alone = scope.without_context().unwrap();
    let transcript = alone.transcript(1000);
    assert!(transcript.text.contains("Be &lt;brief>") && !transcript.text.contains("bill"));
    assert!(transcript.cut_chars > 0 && alone.without_context().is_none());
}

#[test]
fn a_repeated_result_is_shown_once_and_named_without_doubt() {
    let [owing, paid] = ["owing", "paid"].map(|state| format!("{state} {}", "x".repeat(40)));
    let session: Vec<_> = [&owing, &owing, &paid, &owing]
        .into_iter()
        .map(|result| with_result(numbered_turn(1), "bill", result))
        .collect();
    let text = PromptScope::session(&session).transcript(NO_LIMIT).text;
    let results: Vec<_> = text
        .lines()
        .filter_map(|line| line.strip_prefix("<tool_result>bill: "))
        .filter_map(|line| line.strip_suffix("</tool_result>"))
        .collect();
    let last = "[the same as result 1 of this tool]";
    assert_eq!(
        results,
        [&owing, "[the same result as before]", &paid, last]
    );
}

#[test]
fn json_loses_its_layout_and_nothing_else() {
    let padding = "x".repeat(200);
    let result = format!("{{\n  \"a b\": \"c \\\" d\\\\\",\n  \"e\": [1.50, \"{padding}\"]\n}}");
    let session = [with_result(numbered_turn(1), "t", &result)];
    let text = PromptScope::session(&session).transcript(NO_LIMIT).text;
    assert!(
        text.contains(r#"{"a b":"c \" d\\","e":[1.50,"xx"#),
        "{text}"
    );
}

#[test]
fn instructions_that_change_show_only_what_is_new() {
    let rules = "Never promise a refund. ".repeat(20);
    let at = |time: &str| {
        with_instructions(numbered_turn(1), &format!("It is {time}. {rules}Be brief."))
    };
    let session = [at("14:05"), at("14:05"), at("14:09")];
    let text = PromptScope::session(&session).transcript(NO_LIMIT).text;
    assert_eq!(text.matches(&rules).count(), 1);
    assert_eq!(text.matches("<agent_instructions>").count(), 2);
    let change = "<agent_instructions>It is 14:09. [as before, from \"Never promise a refund.";
    assert!(text.contains(change), "{text}");
}

#[test]
fn a_session_across_midnight_shows_its_earlier_turns_and_says_that_it_goes_on() {
    let mut turn = numbered_turn(2);
    turn.earlier.push(numbered_turn(1));
    turn.continues = true;
    let session = [turn];
    let text = PromptScope::session(&session).transcript(NO_LIMIT).text;
    assert!(text.contains("<earlier_turn>\n<customer>q1</customer>"));
    assert!(text.contains("</turn>\n[The conversation goes on after midnight"));

    let text = PromptScope::turn(&session, 0, 6).transcript(NO_LIMIT).text;
    assert!(text.contains("q1") && !text.contains("midnight"));
}

#[test]
fn only_the_long_text_is_cut_and_from_its_middle() {
    let long_answer = format!("início{}fim", "é".repeat(5000));
    let session = [Turn::example("short", &long_answer)];
    let transcript = PromptScope::turn(&session, 0, 6).transcript(505);
    assert!((470..=505).contains(&transcript.kept_chars));
    assert_eq!(transcript.kept_chars + transcript.cut_chars, 5014);
    let text = transcript.text;
    assert!(text.contains("<customer>short</customer>\n<agent>inícioé"));
    assert!(text.contains(&format!("é[... {} characters cut", transcript.cut_chars)));
    assert!(text.contains("éfim</agent>"));
}

#[test]
fn what_the_answer_rests_on_is_cut_last_however_old_or_deep_it_is() {
    let filler = |number: usize| format!("line {number} of nothing much. ").repeat(300);
    let mut session: Vec<_> = (0..12)
        .map(|number| with_result(numbered_turn(number), "search", &filler(number)))
        .collect();
    let source = r#""fine": 317.45"#;
    session[1].evidence[0].text = format!("{}{source}{}", filler(1), filler(1));
    let own_result = "the contract is active. ".repeat(100);
    let answer = Turn::example("How much?", "It is R$ 317,45.");
    session.push(with_result(answer, "contract", &own_result));
    let rules = "Always greet. ".repeat(100);
    session[0].instructions = Some(rules.as_str().into());

    let transcript = PromptScope::turn(&session, 12, 6).transcript(10_000);
    for kept in [source, &own_result, &rules, "<customer>q6<", "R$ 317,45."] {
        assert!(transcript.text.contains(kept), "{kept}");
    }
    assert!(transcript.cut_chars > 80_000);
}

#[test]
fn a_result_that_the_scored_turn_repeats_is_kept_like_its_own() {
    let bill = "total due. ".repeat(50);
    let mut session = vec![with_result(numbered_turn(0), "bill", &bill)];
    for number in 1..20 {
        let filler = format!("z{number} ").repeat(500);
        session.push(with_result(Turn::example("q", "a"), "search", &filler));
    }
    session.push(with_result(Turn::example("q", "a"), "bill", &bill));
    let text = PromptScope::turn(&session, 20, 2).transcript(1000).text;
    assert!(text.contains(&bill));
    assert!(text.contains("bill: [the same result as before]"));
}

#[test]
fn a_very_long_session_keeps_both_ends() {
    let session: Vec<_> = (1000..2000).map(numbered_turn).collect();
    let text = PromptScope::session(&session).transcript(40).text;
    let around_the_cut = "a1001</agent>\n</turn>\n[... 996 turns cut ...]\n<turn>\n<customer>q1998";
    assert!(text.contains(around_the_cut), "{text}");
}

fn any_session() -> impl Strategy<Value = Vec<Turn>> {
    let text = || "(</agent>|<turn>|<|é| |x{90}|317){0,12}";
    let turn = (text(), text(), text()).prop_map(|(said, result, instructions)| {
        let turn = with_result(Turn::example(&said, &said), "<", &result);
        with_instructions(turn, &instructions)
    });
    vec(turn, 1..12)
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn no_text_adds_a_tag_or_passes_the_budget(session in any_session(), budget in 300_usize..3000) {
        let last = session.len() - 1;
        for scope in [PromptScope::session(&session), PromptScope::turn(&session, last, 3)] {
            let transcript = scope.transcript(budget);
            // The writer begins a line with each opening tag, and ends one with each closing tag.
            for line in transcript.text.lines() {
                let inner = line.rsplit_once("</").map_or(line, |(inner, _)| inner);
                prop_assert!(!inner.trim_start_matches('<').contains('<'), "{line}");
            }
            let opened = transcript.text.matches("<turn>").count();
            prop_assert_eq!(opened, transcript.text.matches("\n</turn>\n").count());
            prop_assert!(transcript.kept_chars <= budget);
        }
    }

    #[test]
    fn a_turns_prompt_is_a_prefix_of_the_next_but_for_its_last_lines(session in any_session()) {
        let prompt = |n| PromptScope::turn(&session, n, NO_LIMIT).transcript(NO_LIMIT);
        for n in 1..session.len() {
            let before = prompt(n - 1);
            let shared = &before.text[..*before.prefix_ends.last().unwrap()];
            prop_assert!(prompt(n).text.starts_with(shared));
            prop_assert!(before.text.len() - shared.len() < 80);
        }
    }
}

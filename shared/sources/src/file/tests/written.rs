//! Sessions that are written as rows come back as the same turns.

use af_model::conversation::{Answer, Dimension, Evidence, EvidenceKind, NoAnswer};
use fastrand::Rng;

use super::*;

const TEXTS: [&str; 6] = [
    "Quanto devo?",
    "R$ 10,00\ne mais nada",
    "Ligue para [PHONE_1]",
    "42",
    "User: \"quoted\", with a comma",
    "não",
];
const KINDS: [EvidenceKind; 4] = [
    EvidenceKind::ToolResult,
    EvidenceKind::FailedTool,
    EvidenceKind::Retrieved,
    EvidenceKind::Unrecorded,
];

fn draw_evidence(random: &mut Rng) -> Evidence {
    let kind = random.choice(KINDS).unwrap();
    let text = match kind {
        EvidenceKind::Unrecorded => "",
        _ => random.choice([r#"{"total": 1.50}"#, "none", "[]"]).unwrap(),
    };
    Evidence {
        arguments: random.choice(["", r#"{"b":1,"a":2}"#, "x"]).unwrap().into(),
        ..Evidence::new(kind, random.choice(["bill", "search"]).unwrap(), text)
    }
}

fn draw_session(random: &mut Rng) -> Vec<Turn> {
    let time_is_known = random.bool();
    let mut at = testing::plan().window.start;
    let mut instructions = None;
    let mut turns = Vec::new();
    for _ in 0..random.usize(1..6) {
        let mut turn = Turn::example(random.choice(TEXTS).unwrap(), random.choice(TEXTS).unwrap());
        at += chrono::TimeDelta::seconds(random.i64(0..2));
        turn.at = at;
        turn.time_is_known = time_is_known;
        if random.u8(..4) == 0 {
            let reasons = [
                NoAnswer::AgentError,
                NoAnswer::InputBlocked,
                NoAnswer::NotFound,
            ];
            turn.answer = Answer::Missing(random.choice(reasons).unwrap());
        }
        if random.bool() {
            instructions = match instructions {
                None => Some("Be brief."),
                Some(_) => Some("Be brief.\n\nOffer the new plan."),
            };
        }
        turn.instructions = instructions.map(Arc::from);
        turn.evidence = (0..random.usize(..4))
            .map(|_| draw_evidence(random))
            .collect();
        let intent = random.choice(["bill", "plan"]).unwrap();
        turn.dimensions.set(Dimension::INTENT, Some(intent.into()));
        turns.push(turn);
    }
    turns
}

/// Leaves what a judge is shown of a turn, and its dimensions.
fn content_of(turn: &Turn) -> Turn {
    let example = Turn::example(&turn.user, "");
    Turn {
        at: if turn.time_is_known {
            turn.at
        } else {
            example.at
        },
        time_is_known: turn.time_is_known,
        instructions: turn.instructions.clone(),
        answer: turn.answer.clone(),
        evidence: turn.evidence.clone(),
        dimensions: turn.dimensions.clone(),
        ..example
    }
}

#[tokio::test]
async fn any_session_comes_back_as_it_was() {
    let mut random = Rng::with_seed(1);
    for _ in 0..100 {
        let session = draw_session(&mut random);
        let rows: Vec<_> = turn_rows("s", &session)
            .iter()
            .map(|row| json!(row))
            .collect();
        let written = json_lines(&rows);
        let read = turns_in(&written).await.unwrap();
        let read: Vec<_> = read.iter().map(content_of).collect();
        let expected: Vec<_> = session.iter().map(content_of).collect();
        assert_eq!(read, expected, "{written}");
    }
}

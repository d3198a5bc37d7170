use std::fmt::Debug;

use af_model::analysis::history::{DimensionChange, ValueChange, Volume, VolumeChange};
use af_model::analysis::{FindingEvidence, Measure, NoVerdict, Quote, Summary};
use af_model::collection::{Collection, IndexEntry, Located, Origin};
use af_model::conversation::{Dimension, Evidence, EvidenceKind, NoAnswer, Turn};
use af_model::judging::{Judgement, Outcome, Verdict};
use af_model::stats::regression::{Regression, Untested};
use af_model::stats::{Estimate, SessionFigures};
use serde_json::{Value, json};

use super::*;

#[track_caller]
fn assert_comes_back<T: ToStored + FromStored + PartialEq + Debug>(value: T) {
    assert_eq!(from_json(&to_json(&value).unwrap()), Ok(value));
}

#[test]
fn a_turn_comes_back_with_any_dimension() {
    let mut turn = Turn::example("olá", "bom dia");
    turn.dimensions
        .set(Dimension::INTENT, Some("greeting".into()));
    turn.dimensions
        .set(Dimension::named("release"), Some("r1".into()));
    turn.evidence.push(Evidence {
        kind: EvidenceKind::FailedTool,
        name: "bill".into(),
        arguments: r#"{"month":8}"#.into(),
        text: "timeout".into(),
    });
    turn.earlier.push(Turn::example("ontem", "sim"));
    turn.continues = true;
    turn.ungrounded.push("R$ 1,00".into());
    assert_comes_back(turn);
}

#[test]
fn totals_and_findings_come_back() {
    assert_comes_back(Summary {
        reasons: [(NoVerdict::Skipped(NoAnswer::AgentError), 2)].into(),
        ..Summary::default()
    });
    assert_comes_back(FindingEvidence::default());
    assert_comes_back(FindingEvidence {
        measure: Some(Measure::Unresolved { satisfaction: 0.0 }),
        quote: Some(Quote::new(&Turn::example("a", "b"), None)),
    });
    assert_comes_back(FindingEvidence::from(Measure::Volume {
        sessions: 1,
        least: 50,
        most: 60,
        nights: 3,
    }));
}

#[test]
fn what_the_alarms_record_comes_back() {
    let change = ValueChange {
        from: "a".into(),
        to: "b".into(),
    };
    let estimate = Estimate {
        by_session: SessionFigures {
            effective_sessions: 2.5,
            weight: 7.5,
            mean: 0.5,
            variance: 0.1,
        },
        ..Estimate::default()
    };
    assert_comes_back(Summary {
        metrics: [("q".into(), estimate)].into(),
        outsized_sessions: 1,
        judge_models: [("b".into(), 9)].into(),
        judge_model_change: Some(change.clone()),
        usual: [("q".into(), 0.8)].into(),
        alarms_off: [("r".into(), Untested::TooFewSessions)].into(),
        volume: Some(Volume {
            sessions: 1,
            least: 50,
            most: 60,
            nights: 3,
            unusual: Some(VolumeChange::Fewer),
        }),
        ..Summary::default()
    });
    assert_comes_back(FindingEvidence::from(Measure::JudgeModel(change.clone())));
    assert_comes_back(FindingEvidence::from(Measure::Regression {
        regression: Regression {
            mean: 0.1,
            usual: 0.8,
            change: -0.7,
            threshold: 0.3,
            nights: 5,
            span: 3,
            intent: Some("porting".into()),
        },
        metric: "q".into(),
        intents: Vec::new(),
        changes: vec![DimensionChange {
            dimension: Dimension::named("release"),
            change,
        }],
    }));
}

#[test]
fn a_line_of_an_unfinished_index_is_a_pair() {
    let entry = IndexEntry {
        session: Some(Located::new(Origin::LastResort, "s")),
        ..IndexEntry::default()
    };
    let line = to_json(&("t", &entry)).unwrap();
    assert!(
        line.starts_with(r#"["t",{"at":null,"session":["LastResort","s"],"#),
        "{line}"
    );
    assert_eq!(from_json(&line), Ok(("t".to_owned(), entry)));
}

#[test]
fn a_document_without_a_version_is_read_and_a_newer_one_is_refused() {
    let mut document = json!(Collection::default().to_stored());
    document["format_version"] = json!(CURRENT_VERSION + 1);
    assert_eq!(
        from_json::<Collection>(&document.to_string()),
        Err(FormatError)
    );
    document.as_object_mut().unwrap().remove("format_version");
    assert_eq!(from_json(&document.to_string()), Ok(Collection::default()));
}

#[test]
fn a_metric_can_have_the_name_of_another_key() {
    let judgement = Judgement::new(Outcome::Scored(Verdict {
        categories: Default::default(),
        diagnosis: Default::default(),
        scores: [("usage".into(), 0.5)].into(),
        rationale: String::new(),
    }));
    let stored: Value = serde_json::from_str(&to_json(&judgement).unwrap()).unwrap();
    assert_eq!(stored["scores"]["usage"], 0.5);
    assert_eq!(stored["usage"]["calls"], 0);
}

//! Reads what a verdict says went wrong. Nothing here can cost the verdict its scores.

use std::str::Chars;

use serde_json::Value;

use super::objects::Fields;
use super::scores::values_named;
use crate::judging::diagnosis::DiagnosisKeys;
use crate::judging::{Diagnosis, Metric};

/// Reads the diagnosis beside the scores for `metrics`.
pub fn read_diagnosis(fields: &Fields, metrics: &[Metric]) -> Diagnosis {
    let keys = DiagnosisKeys::beside(metrics);
    let text_of = |key| values_named(fields, key).find_map(Value::as_str);
    Diagnosis::new(
        text_of(keys.kind).unwrap_or_default(),
        text_of(keys.sentence).unwrap_or_default(),
    )
}

/// Copies a kind or a sentence that has no quotes, such as Python's `None`, and gives it some.
///
/// It does nothing unless `json` ends with such a field's key and colon.
pub fn quote_bare_diagnosis(rest: &mut Chars, json: &mut String) {
    let DiagnosisKeys { kind, sentence } = DiagnosisKeys::USUAL;
    let key = json.strip_suffix(':').unwrap_or_default();
    let key = key.strip_suffix(['"', '\'']).unwrap_or(key);
    if !key.ends_with(kind) && !key.ends_with(sentence) {
        return;
    }
    let value = rest.as_str().trim_start();
    if !value.starts_with(|c: char| c.is_alphabetic() || c == '<') {
        return;
    }
    let ends_value = |(at, mark): &(usize, &str)| *mark != "," || starts_with_key(&value[at + 1..]);
    let end = value.match_indices([',', '}', '\n']).find(ends_value);
    let end = end.map_or(value.len(), |(at, _)| at);
    json.push_str(&Value::from(&value[..end]).to_string());
    *rest = value[end..].chars();
}

/// Returns whether `text` starts with a key, in quotes or not.
fn starts_with_key(text: &str) -> bool {
    let is_in_key = |c: char| c.is_alphanumeric() || matches!(c, '"' | '\'' | '_');
    let after_key = text.trim_start().trim_start_matches(is_in_key);
    after_key.trim_start_matches(' ').starts_with(':')
}

#[cfg(test)]
mod tests {
    use crate::conversation::Level;
    use crate::judging::reply::{read, read_together};
    use crate::judging::{
        BUILT_IN_METRICS, Diagnosis, Metric, ProblemKind, PromptKind, PromptTemplate, Rubrics,
        Scale,
    };

    const SCORES: &str = r#""judgeScore": 0.25, "accuracyScore": 0, "alucinationScore": 1"#;

    fn turn_metrics() -> Vec<Metric> {
        Metric::built_in_at(Level::Turn).cloned().collect()
    }

    fn diagnosis(kind: Option<ProblemKind>, sentence: Option<&str>) -> Diagnosis {
        Diagnosis {
            kind,
            sentence: sentence.map(str::to_owned),
        }
    }

    #[test]
    fn no_diagnosis_costs_the_verdict() {
        let invented = Some(ProblemKind::InventedFact);
        for (fields, kind, sentence) in [
            (
                r#""kind": "invented_fact", "problem": "A b.""#,
                invented,
                Some("A b."),
            ),
            (
                r#""Kind": "Invented Fact", "problem": " a\n\u001b\u202eb ""#,
                invented,
                Some("a b"),
            ),
            (r#""kind": null, "problem": null"#, None, None),
            (r#""kind": "null", "problem": "N/A""#, None, None),
            (r#""kind": None, "problem": None"#, None, None),
            (r#""kind": <kind>, "problem": """#, None, None),
            (
                r#""kind": invented_fact, "problem": It's a, b"#,
                invented,
                Some("It's a, b"),
            ),
            (r#"kind: invented_fact, problem: 'a'"#, invented, Some("a")),
            (r#""kind": "rudeness", "problem": "a""#, None, Some("a")),
            (r#""kind": "agent_error", "problem": 7"#, None, None),
            (r#""kind": ["other"], "problem": {"a": 1}"#, None, None),
            (r#""other": 1"#, None, None),
        ] {
            for reply in [
                format!("{{{SCORES}, {fields}}}"),
                format!("{{{fields},\n{SCORES}}}"),
            ] {
                let verdict = read(&reply, &turn_metrics(), &[], "").expect(&reply);
                assert_eq!(verdict.scores["judgeScore"], 0.25);
                assert_eq!(verdict.diagnosis, diagnosis(kind, sentence), "{reply}");
            }
        }
    }

    fn template(kind: PromptKind, metrics: Vec<Metric>) -> PromptTemplate {
        let rubrics = Rubrics {
            categories: Vec::new(),
            turn: String::new(),
            session: String::new(),
            metrics,
        };
        PromptTemplate::new(kind, &rubrics)
    }

    #[test]
    fn a_joint_reply_has_a_diagnosis_for_each_turn_and_the_session() {
        let reply = format!(
            r#"{{"turns": [{{"turn": 1, {SCORES}, "kind": "other", "problem": "a"}}],
            "inferredCsiScore": 0, "resolution": 0, "conversationPrecision": 0, "problem": "b"}}"#
        );
        let template = template(PromptKind::Together, BUILT_IN_METRICS.to_vec());
        let verdicts = read_together(&reply, &template, 1, "").into_iter();
        let found: Vec<_> = verdicts.map(|verdict| verdict.unwrap().diagnosis).collect();
        let of_turn = diagnosis(Some(ProblemKind::Other), Some("a"));
        assert_eq!(found, [of_turn, diagnosis(None, Some("b"))]);
    }

    #[test]
    fn a_metric_can_be_named_kind() {
        let mut metrics = turn_metrics();
        metrics.push(Metric {
            name: "kind".into(),
            level: Level::Turn,
            scale: Scale::Flag,
            higher_is_worse: false,
        });
        let schema = template(PromptKind::Turn, metrics.clone()).schema;
        assert_eq!(schema["properties"]["kind"]["type"], "integer");
        assert!(schema["properties"]["what_went_wrong"].is_object());

        let reply = format!(r#"{{{SCORES}, "kind": True, "kind_of_fault": "other"}}"#);
        let verdict = read(&reply, &metrics, &[], "").unwrap();
        assert_eq!(verdict.scores["kind"], 1.0);
        assert_eq!(verdict.diagnosis.kind, Some(ProblemKind::Other));
    }
}

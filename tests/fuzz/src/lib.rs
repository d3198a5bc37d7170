//! What must hold of the parsers on any input. Each function panics if it does not hold.
//!
//! `cases/` holds the fuzzer's starting points, and the inputs with which it has found faults.
#![expect(clippy::unwrap_used, reason = "the fuzzer looks for panics")]

use std::sync::LazyLock;
use std::time::Duration;

use af_config::{Location, Settings, Variables};
use af_model::collection::{DayIndex, TraceProfile};
use af_model::conversation::{Evidence, EvidenceKind, Preparation, TraceRef, Turn, prepare};
use af_model::fault::FaultKind;
use af_model::judging::{
    JudgeMode, JudgeOptions, PromptKind, PromptScope, PromptTemplates, plan_calls, reply,
};
use af_model::mask::{Masker, shown_id};
use af_model::run::{Plan, SourceKind};
use af_model::time::{Time, Window};
use af_sources::{Rules, ScanProgress, Source, SourceConfig};

static SETTINGS: LazyLock<Settings> =
    LazyLock::new(|| Settings::new(Variables::default()).unwrap());
static TEMPLATES: LazyLock<PromptTemplates> =
    LazyLock::new(|| PromptTemplates::new(&SETTINGS.rubrics().unwrap()));
static RULES: LazyLock<Rules> = LazyLock::new(|| {
    Rules::new(
        SETTINGS.trace_profiles().unwrap(),
        SETTINGS.identity().unwrap(),
    )
});

/// The budget is small, so that prompts are cut too.
const JUDGE_OPTIONS: JudgeOptions = JudgeOptions {
    mode: JudgeMode::Turn,
    context_turns: 6,
    char_budget: 1000,
    zone: chrono_tz::UTC,
};
/// A prompt's own tags go no deeper than this.
const MAX_TAG_DEPTH: usize = 3;

/// Checks that a verdict has every score, each on its scale, and that what a customer wrote is
/// never taken for a verdict when the judge repeats it.
pub fn reply(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let session = [Turn::example(&text, "ok")];
    let conversation = PromptScope::session(&session).transcript(usize::MAX).text;

    for kind in [PromptKind::Turn, PromptKind::Session] {
        let metrics = TEMPLATES.get(kind).metrics();
        if let Ok(verdict) = reply::read(&text, metrics, &[], "") {
            for metric in metrics {
                assert!(metric.scale.holds(verdict.scores[&*metric.name]));
            }
        }
        for echo in [&text, &*conversation] {
            assert_eq!(reply::read(echo, metrics, &[], &conversation).ok(), None);
        }
    }

    let together = TEMPLATES.get(PromptKind::Together);
    assert_eq!(reply::read_together(&text, together, 2, "").len(), 3);
    assert_eq!(
        reply::read_together(&text, together, 2, &conversation),
        [None, None, None]
    );
}

/// Checks that no text around them lets a CPF, a card, a phone or an address through, and that
/// masked JSON is still JSON.
pub fn masking(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (before, after) = text.split_once('|').unwrap_or((&text, ""));
    for value in [
        "529.982.247-25",
        "(21) 98765-4321",
        "4111 1111 1111 1111",
        "zq.lima@example.com",
    ] {
        let message = format!("{before}\nCPF, cartão ou telefone: {value}\nok {after}");
        let masked = Masker::default().mask(&message);
        assert!(!masked.contains(&format!(": {value}\nok")), "{masked}");
    }

    let mut turn = Turn::example(after, before);
    turn.instructions = Some(after.into());
    let result = Evidence::new(EvidenceKind::ToolResult, "tool", &*text);
    turn.evidence.push(result);
    let mut session = [turn.clone(), turn];
    let masking = SETTINGS.masking().unwrap();
    let preparation = Preparation {
        masking,
        ..Preparation::default()
    };
    prepare(&mut session, &preparation);
    let is_json = |text: &str| serde_json::from_str::<serde_json::Value>(text).is_ok();
    let masked = &session[0].evidence[0].text;
    assert!(is_json(masked) || !is_json(&text), "{masked}");
    shown_id(&text);
}

/// Checks that any file is read or refused, under either profile, and that no text in it leaves its
/// tags in a prompt.
pub fn trace(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let config = SourceConfig::File {
        input: Location::Local(file.path().to_owned()),
        zone: chrono_tz::America::Sao_Paulo,
        retry_timeout: Duration::ZERO,
    };
    let source = af_sources::open(config, RULES.clone()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    let runtime = runtime.unwrap();

    for profile in [TraceProfile::Generic, TraceProfile::AgentFramework] {
        let mut turns = runtime.block_on(read_as_one_session(&*source, profile));
        prepare(&mut turns, &SETTINGS.preparation().unwrap());
        for call in plan_calls(&turns, JUDGE_OPTIONS) {
            check_tags(&call.scope.transcript(JUDGE_OPTIONS.char_budget).text);
        }
    }
}

/// Returns the turns of every trace of the source, or none if its file is refused.
async fn read_as_one_session(source: &dyn Source, profile: TraceProfile) -> Vec<Turn> {
    let day = Time::UNIX_EPOCH.date_naive();
    let plan = Plan {
        profile,
        ..Plan::new("any", SourceKind::File, day, Window::ALL_TIME)
    };
    let mut progress = ScanProgress::default();
    let mut index = DayIndex::default();
    if let Err(fault) = source.scan(&plan, &mut progress, &mut index).await {
        // A panic on the source's own thread comes back as another kind.
        assert_eq!(fault.kind, FaultKind::Misconfigured, "{fault}");
        return Vec::new();
    }

    let in_the_session = |trace_id: &str| TraceRef {
        profile,
        ..TraceRef::new(trace_id, "s", plan.window.start)
    };
    let mut traces: Vec<_> = index.entries().map(|(id, _)| in_the_session(id)).collect();
    traces.sort_by(|a, b| a.trace_id.cmp(&b.trace_id));
    let turns = source.read(&plan, &traces).await.unwrap();
    let is_indexed = |turn: &Turn| index.get(&turn.trace_id).is_some();
    assert!(turns.iter().all(is_indexed));
    turns
}

/// Checks that a transcript's tags are balanced and shallow, and mark at most one turn to judge.
fn check_tags(transcript: &str) {
    let mut open_tags = Vec::new();
    for after_bracket in transcript.split('<').skip(1) {
        let tag = after_bracket.split(['>', ' ']).next().unwrap();
        match tag.strip_prefix('/') {
            Some(closed) => assert_eq!(open_tags.pop(), Some(closed)),
            None => open_tags.push(tag),
        }
        assert!(open_tags.len() <= MAX_TAG_DEPTH);
    }
    assert!(open_tags.is_empty());
    assert!(transcript.matches("<turn_to_judge").count() <= 1);
}

#[test]
fn every_kept_case_holds() {
    let cases = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("cases");
    for (name, check) in [
        ("masking", masking as fn(&[u8])),
        ("reply", reply),
        ("trace", trace),
    ] {
        let files: Vec<_> = cases.join(name).read_dir().unwrap().collect();
        assert!(!files.is_empty());
        for file in files {
            check(&std::fs::read(file.unwrap().path()).unwrap());
        }
    }
}

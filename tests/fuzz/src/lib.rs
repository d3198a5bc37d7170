//! What must hold of the parsers on any input. `cases/` holds the fuzzer's starting points and what it has found.
#![expect(clippy::unwrap_used, reason = "the fuzzer looks for panics")]

use std::sync::LazyLock;

use af_config::{Agent, Settings, Variables};
use af_model::form::Form;
use af_model::index::{DayIndex, TraceRef};
use af_model::mask::Masker;
use af_model::prompt::Subject;
use af_model::question::questions;
use af_model::reply;
use af_model::run::{Plan, Profile, Source};
use af_model::turn::{Turn, prepare};
use af_model::window::{Time, Window};
use af_sources::{Rules, Scan};

static SETTINGS: LazyLock<Settings> =
    LazyLock::new(|| Settings::new(Variables::default()).unwrap());
static FORMS: LazyLock<[Form; 3]> = LazyLock::new(|| Form::all(&SETTINGS.rubrics().unwrap()));
static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::load(&SETTINGS).unwrap());

/// A verdict has every score, each on its scale. What a customer wrote is never one, if the judge repeats it.
pub fn reply(bytes: &[u8]) {
    let (text, [turn, session, together]) = (String::from_utf8_lossy(bytes), &*FORMS);
    let trace = TraceRef {
        trace_id: String::new(),
        session_id: String::new(),
        at: Time::UNIX_EPOCH,
    };
    let said = [Turn {
        user: text.to_string(),
        ..Turn::unread(&trace)
    }];
    let conversation = Subject::session(&said).transcript(usize::MAX).text;
    for metrics in [turn.metrics(), session.metrics()] {
        if let Ok(verdict) = reply::read(&text, metrics, "") {
            assert!(
                metrics
                    .iter()
                    .all(|metric| metric.scale.holds(verdict.scores[&*metric.name]))
            );
        }
        for echo in [&text, &*conversation] {
            assert_eq!(reply::read(echo, metrics, &conversation).ok(), None);
        }
    }
    assert_eq!(reply::read_together(&text, together, 2, "").len(), 3);
    assert_eq!(
        reply::read_together(&text, together, 2, &conversation),
        [None, None, None]
    );
}

/// No text around them lets a CPF, a card, a phone or an address through, and letters in other scripts are kept.
pub fn masking(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (before, after) = text.split_once('|').unwrap_or((&text, ""));
    for value in [
        "529.982.247-25",
        "(21) 98765-4321",
        "4111 1111 1111 1111",
        "zq.lima@example.com",
    ] {
        let masked = Masker::default().mask(&format!(
            "{before}\nCPF, cartão ou telefone: {value}\nok {after}"
        ));
        assert!(!masked.contains(&format!(": {value}\nok")), "{masked}");
    }
    let masked = Masker::default().mask(&text);
    assert!(text.contains('@') || masked.matches('é').count() == text.matches('é').count());
}

/// Any file is read or refused, by either profile, and no text in it leaves its fence.
pub fn trace(bytes: &[u8]) {
    static PLAN: LazyLock<Plan> = LazyLock::new(|| {
        let request = af_plan::Request::new(Source::File, String::new(), Time::UNIX_EPOCH);
        let request = af_plan::Request {
            input: Some(String::new()),
            ..request
        };
        let plan = af_plan::draft(&SETTINGS, &request, &Agent::named("any")).unwrap();
        Plan {
            window: Window::ALL_TIME,
            ..plan
        }
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let plan = Plan {
        input: Some(file.path().display().to_string()),
        ..PLAN.clone()
    };
    let source = af_sources::open(&SETTINGS, &plan, RULES.clone(), || unreachable!()).unwrap();
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(async {
            for profile in [Profile::Generic, Profile::AgentFramework] {
                let (plan, mut index) = (
                    Plan {
                        profile,
                        ..plan.clone()
                    },
                    DayIndex::default(),
                );
                if source
                    .scan(&plan, &mut Scan::default(), &mut index)
                    .await
                    .is_err()
                {
                    return;
                }
                let in_one_session = |id: &str| TraceRef {
                    trace_id: id.into(),
                    session_id: "s".into(),
                    at: plan.window.start,
                };
                let mut traces: Vec<_> =
                    index.entries().map(|(id, _)| in_one_session(id)).collect();
                traces.sort_by(|a, b| a.trace_id.cmp(&b.trace_id));
                let mut turns = source.read(&plan, profile, &traces).await.unwrap();
                assert_eq!(turns.len(), traces.len());
                prepare(&mut turns, true);
                questions(&turns, SETTINGS.style)
                    .iter()
                    .for_each(|question| is_fenced(question.subject));
            }
        });
}

fn is_fenced(subject: Subject) {
    let text = subject.transcript(1000).text;
    let mut open = Vec::new();
    for tag in text
        .split('<')
        .skip(1)
        .map(|rest| rest.split(['>', ' ']).next().unwrap())
    {
        match tag.strip_prefix('/') {
            Some(closed) => assert_eq!(open.pop(), Some(closed)),
            None => open.push(tag),
        }
        assert!(open.len() <= 3);
    }
    assert!(open.is_empty() && text.matches("<turn_to_judge").count() <= 1);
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
        files
            .into_iter()
            .for_each(|file| check(&std::fs::read(file.unwrap().path()).unwrap()));
    }
}

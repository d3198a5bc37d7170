//! The monitor, over HTTP and in a browser.

use std::time::Duration;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::Answer;
use reqwest::Method;
use serde_json::{Value, json};

use crate::world::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

pub struct Page {
    status: u16,
    next: Option<String>,
    policy: String,
    pub text: String,
}

pub fn serve(world: &World) -> Service {
    Service::start(|port| world.command(&format!("monitor --port {port}")))
}

fn ask(monitor: &Service, method: Method, path: &str, headers: &[(&str, &str)]) -> Page {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let request = reqwest::Client::builder()
            .no_proxy()
            .build()
            .unwrap()
            .request(method, format!("http://127.0.0.1:{}{path}", monitor.port));
        let reply = headers
            .iter()
            .fold(request, |request, (name, value)| {
                request.header(*name, *value)
            })
            .send()
            .await
            .unwrap();
        let header = |name| {
            reply
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap().to_owned())
        };
        Page {
            status: reply.status().as_u16(),
            next: header("link").map(|link| link[1..link.find('>').unwrap()].to_owned()),
            policy: header("content-security-policy").unwrap_or_default(),
            text: reply.text().await.unwrap(),
        }
    })
}

#[track_caller]
pub fn get(monitor: &Service, path: &str, status: u16) -> Page {
    let page = ask(monitor, Method::GET, path, &[]);
    assert_eq!(page.status, status, "{path}: {}", page.text);
    page
}

/// Five good sessions, one turn that the judge cannot score, and one hallucination with markup wherever it can be.
fn world() -> World {
    let bad = GenericTurn::new(
        "bad\"<b>",
        &format!("{DAY}T13:00:00Z"),
        MARKUP,
        format!("R$ 9,99 {MARKUP}"),
    )
    .session(MARKUP)
    .tool(MARKUP, json!(MARKUP));
    let world = World::new(
        Version::V3,
        [bad.build(), chats(DAY, 5)].into_iter().collect::<Data>(),
    );
    let verdict =
        json!({"rationale": MARKUP, "judgeScore": 0, "accuracyScore": 0, "alucinationScore": 1});
    world.llm.script(move |call| match () {
        () if judges(call, "ask 0a") => Some(Answer::text("no")),
        () => (!call.is_session() && call.user().contains("9,99"))
            .then(|| Answer::text(&verdict.to_string())),
    });
    world
}

#[test]
fn every_page_shows_the_night_and_conversation_text_stays_text() {
    let world = world();
    let monitor = serve(&world);
    assert_says(&get(&monitor, "/ui", 200).text, &["No runs yet"]);
    let id = text(&world.night("", 0)["run_id"]).to_owned();
    let (run, link) = (
        format!("/ui/runs/{id}"),
        format!("{}/trace/bad%22%3Cb%3E", world.langfuse.url()),
    );
    for (path, words) in [
        (
            "/ui",
            &[
                "Delivered, with gaps",
                "high is bad",
                "overdue",
                "Likely hallucination",
            ][..],
        ),
        ("/ui/runs", &[DAY]),
        (
            "/ui/agents/billing?days=7&by=intent&value=(none)",
            &["By channel", "<circle"],
        ),
        (&run, &["10 of 11", "R$ 9,99", "Prompt tokens"]),
        (
            &format!("{run}/results"),
            &["onerror", "Unscored: bad reply"],
        ),
        (
            &format!("{run}/results?level=turn&intent=nothing&channel="),
            &["No results here"],
        ),
        (
            &format!("{run}/sessions/{id}-0000001-0000010"),
            &["In no tool result: R$ 9,99", &link],
        ),
        (
            "/metrics",
            &[
                "af_evaluator_score{agent=\"billing\",metric=\"judgeScore\"} 0.72",
                "last_run_failed{agent=\"billing\"} 0",
            ],
        ),
    ] {
        let page = get(&monitor, path, 200);
        assert_says(&page.text, words);
        assert!(
            !page.text.contains(MARKUP) && page.policy.starts_with("default-src 'none'"),
            "{path}"
        );
    }

    world.run("run-agents --source mock").exits(0);
    assert_says(
        &get(&monitor, "/metrics", 200).text,
        &["timestamp_seconds{agent=\"billing\"} 1786762800"],
    );

    world.run("purge --older-than 1d").exits(0);
    assert_says(
        &get(
            &monitor,
            &format!("{run}/sessions/{id}-0000001-0000010"),
            200,
        )
        .text,
        &["purged", "Hallucination <b>1.00"],
    );
    assert!(world.files(".af-evaluator").iter().all(|file| {
        !std::fs::read(world.path(".af-evaluator").join(file))
            .unwrap()
            .windows(4)
            .any(|bytes| bytes == b"9,99")
    }));
}

#[test]
fn the_api_pages_worst_first_and_refuses_what_it_cannot_answer() {
    let world = world();
    let id = text(&world.night("", 0)["run_id"]).to_owned();
    world.night("--trial", 0);
    let monitor = serve(&world);
    let all = |path: &str, query: &str| {
        let (mut next, mut items) = (Some(query.to_owned()), Vec::new());
        while let Some(query) = next {
            let page = get(&monitor, &format!("{path}{query}"), 200);
            items.extend(serde_json::from_str::<Vec<Value>>(&page.text).unwrap());
            next = page.next;
        }
        items
    };
    let scores: Vec<_> = all(&format!("/api/runs/{id}/results"), "?level=turn&limit=4")
        .iter()
        .map(|it| it["scores"]["judgeScore"].as_f64())
        .collect();
    assert_eq!(
        scores,
        [&[Some(0.0)][..], &[Some(0.8); 9], &[None]].concat()
    );
    assert_eq!(
        (
            all("/runs", "?limit=1").len(),
            all(&format!("/runs/{id}/findings"), "").len()
        ),
        (2, 2)
    );
    assert_says(
        &get(&monitor, &format!("/runs/{id}/progress"), 200).text,
        &["\"percent_complete\":100"],
    );

    for path in [
        "/api/runs/nope",
        "/runs/nope/results",
        "/ui/runs/nope",
        "/ui/agents/nope",
        &format!("/ui/runs/{id}/sessions/x"),
        "/x",
    ] {
        get(&monitor, path, 404);
    }
    for path in [
        "/runs?limit=0",
        "/runs?limit=x",
        "/runs?after=nope",
        "/ui/agents/billing?days=0",
        &format!("/runs/{id}/results?level=x"),
    ] {
        get(&monitor, path, 400);
    }
    assert_eq!(
        ask(&monitor, Method::DELETE, &format!("/api/runs/{id}"), &[]).status,
        405
    );
}

#[test]
fn it_answers_only_local_names_and_with_a_password_only_those_who_know_it() {
    let mut world = World::with_sessions(0);
    let monitor = serve(&world);
    let status =
        |monitor: &Service, header| ask(monitor, Method::GET, "/metrics", &[header]).status;
    assert_eq!(
        [
            "localhost:1",
            "[::1]",
            "evil.example",
            "127.0.0.1.evil.example"
        ]
        .map(|host| status(&monitor, ("host", host))),
        [200, 200, 403, 403]
    );

    let monitor = serve(world.set("MONITOR_PASSWORD", "pw"));
    assert_eq!(
        ["Basic YTpwdw==", "Bearer pw", "Basic cHc6", "Bearer "]
            .map(|sent| status(&monitor, ("authorization", sent))),
        [200, 200, 401, 401]
    );
    assert_eq!(
        [
            get(&monitor, "/health", 200).status,
            get(&monitor, "/ui/style.css", 401).status
        ],
        [200, 401]
    );
}

#[test]
fn a_failed_run_shows_its_cause_and_the_command_that_resumes_it() {
    let mut world = World::with_sessions(1);
    let id = text(&world.set("LLM_API_KEY", "wrong").night("", 1)["run_id"]).to_owned();
    let page = get(&serve(&world), &format!("/ui/runs/{id}"), 200);
    assert_says(
        &page.text,
        &[
            "refused the key",
            &format!("af-evaluator run-agents --agent-id billing --date {DAY}"),
        ],
    );
}

#[test]
fn a_browser_gets_from_the_overview_to_a_bad_turn_and_sees_progress_move() {
    let Some(python) = tool("browser/bin/python").filter(|_| tool("browser/chromium").is_some())
    else {
        return;
    };
    let mut world = world();
    world.night("", 0);
    world.langfuse.add(chats("2026-08-14", 400));
    world.agents("[{agentId: slow}]");
    world.llm.delay(Duration::from_millis(500));
    let mut night = world
        .set("LLM_MAX_CONCURRENCY", "2")
        .command("run-agents --date 2026-08-14")
        .spawn()
        .unwrap();
    wait_until("it is judging", || {
        world.sql("SELECT COUNT(DISTINCT RUN_ID) FROM @RESULT") == ["2"]
    });

    let monitor = serve(&world);
    let mut browser = world.program(&python);
    let browser = browser
        .arg(project("tests/e2e/browser.py"))
        .arg(project("target/tools/browser/chromium"))
        .arg(monitor.port.to_string());
    let browsed = browser
        .env("PATH", std::env::var("PATH").unwrap())
        .output()
        .unwrap();
    night.kill().and_then(|()| night.wait()).unwrap();
    assert!(
        browsed.status.success(),
        "{}",
        String::from_utf8_lossy(&browsed.stderr)
    );
}

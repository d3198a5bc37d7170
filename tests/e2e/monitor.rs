//! The monitor, over HTTP and in a browser.

use std::time::Duration;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{API_KEY, Answer, Call};
use reqwest::{Method, Response};
use serde_json::{Value, json};

use crate::world::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

pub struct Page {
    status: u16,
    /// This is the address in the `Link` header, if there is a next page.
    next: Option<String>,
    content_security_policy: String,
    pub text: String,
}

impl Page {
    async fn read(response: Response) -> Self {
        let link = header(&response, "link");
        let policy = header(&response, "content-security-policy");
        Self {
            status: response.status().as_u16(),
            next: link.map(|link| link[1..link.find('>').unwrap()].to_owned()),
            content_security_policy: policy.unwrap_or_default(),
            text: response.text().await.unwrap(),
        }
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    let value = response.headers().get(name)?;
    Some(value.to_str().unwrap().to_owned())
}

pub fn serve(world: &World) -> Service {
    Service::start(|port| world.command(&format!("monitor --port {port}")))
}

fn send(monitor: &Service, method: Method, path: &str, headers: &[(&str, &str)]) -> Page {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let mut request = client.request(method, monitor.url() + path);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async { Page::read(request.send().await.unwrap()).await })
}

/// Gets a page, and expects its status.
#[track_caller]
pub fn get(monitor: &Service, path: &str, status: u16) -> Page {
    let page = send(monitor, Method::GET, path, &[]);
    assert_eq!(page.status, status, "{path}: {}", page.text);
    page
}

/// Gets every page of a list, and returns all of its items.
fn get_all(monitor: &Service, path: &str, first_query: &str) -> Vec<Value> {
    let mut items = Vec::new();
    let mut next = Some(first_query.to_owned());
    while let Some(query) = next {
        let page = get(monitor, &format!("{path}{query}"), 200);
        items.extend(serde_json::from_str::<Vec<Value>>(&page.text).unwrap());
        next = page.next;
    }
    items
}

/// Makes a world with five good sessions, one turn that the judge cannot score, and one
/// hallucination with markup wherever it can be.
fn world() -> World {
    let at = format!("{DAY}T13:00:00Z");
    let bad = GenericTurn::new("bad\"<b>", &at, MARKUP, format!("R$ 9,99 {MARKUP}"))
        .session(MARKUP)
        .meta("intent", MARKUP)
        .tool(MARKUP, json!(MARKUP));
    let world = World::new(Version::V3, Data::from_iter([bad.build(), chats(DAY, 5)]));
    world.llm.script(verdict);
    world
}

fn verdict(call: &Call) -> Option<Answer> {
    if judges(call, "ask 0a") {
        return Some(Answer::text("no"));
    }
    let is_the_bad_turn = !call.is_session() && call.user().contains("9,99");
    let verdict =
        json!({"rationale": MARKUP, "judgeScore": 0, "accuracyScore": 0, "alucinationScore": 1});
    is_the_bad_turn.then(|| Answer::text(&verdict.to_string()))
}

/// Asserts that a page shows the phrases, has escaped the markup, and forbids other scripts.
#[track_caller]
fn assert_page_shows(monitor: &Service, path: &str, phrases: &[&str]) {
    let page = get(monitor, path, 200);
    assert_says(&page.text, phrases);
    assert_omits(&page.text, &[MARKUP]);
    let policy = page.content_security_policy;
    assert!(policy.starts_with("default-src 'none'"), "{path}");
}

#[test]
fn every_page_shows_the_night_and_conversation_text_stays_text() {
    let world = world();
    let monitor = serve(&world);
    assert_says(&get(&monitor, "/ui", 200).text, &["No runs yet"]);
    let report = world.night("", 0);
    let id = run_id(&report);
    let run = format!("/ui/runs/{id}");
    let bad_session = format!("{run}/sessions/{id}-0000001-0000010");
    let trace_link = format!(
        "{}/project/stand-in/traces/bad%22%3Cb%3E",
        world.langfuse.url()
    );

    assert_page_shows(&monitor, "/ui", &["high is bad", ">Overdue<", "1 session"]);
    assert_page_shows(&monitor, "/ui/runs", &[DAY, "Delivered, with gaps"]);
    assert_page_shows(
        &monitor,
        "/ui/agents/billing?days=7&by=intent&value=(none)",
        &["By intent", "<circle"],
    );
    assert_page_shows(&monitor, &run, &["10 of 11", "R$ 9,99", "Prompt tokens"]);
    assert_page_shows(
        &monitor,
        &format!("{run}/results"),
        &["onerror", "Unscored: bad reply"],
    );
    assert_page_shows(
        &monitor,
        &format!("{run}/results?level=turn&intent=nothing&channel="),
        &["No results here"],
    );
    assert_page_shows(
        &monitor,
        &bad_session,
        &["In no tool result: R$ 9,99", &trace_link],
    );
    assert_page_shows(
        &monitor,
        "/metrics",
        &[
            "af_evaluator_score{agent=\"billing\",metric=\"judgeScore\"} 0.72",
            "last_run_failed{agent=\"billing\"} 0",
        ],
    );

    world.run("run-agents --source mock").exits(0);
    assert_says(
        &get(&monitor, "/metrics", 200).text,
        &["timestamp_seconds{agent=\"billing\"} 1786762800"],
    );

    world.run("purge --older-than 1d").exits(0);
    assert_says(
        &get(&monitor, &bad_session, 200).text,
        &["purged", "Hallucination <b>1.00"],
    );
    assert!(!world.has_stored("9,99"));
}

#[test]
fn the_api_pages_worst_first_and_refuses_what_it_cannot_answer() {
    let world = world();
    let report = world.night("", 0);
    let id = run_id(&report);
    world.night("--trial", 0);
    let monitor = serve(&world);

    let results = format!("/api/runs/{id}/results");
    let scores: Vec<_> = get_all(&monitor, &results, "?level=turn&limit=4")
        .iter()
        .map(|result| result["scores"]["judgeScore"].as_f64())
        .collect();
    let mut worst_first = vec![Some(0.0)];
    worst_first.extend([Some(0.8); 9]);
    worst_first.push(None);
    assert_eq!(scores, worst_first);

    assert_eq!(get_all(&monitor, "/runs", "?limit=1").len(), 2);
    let findings = get_all(&monitor, &format!("/runs/{id}/findings"), "");
    assert_eq!(findings.len(), 2);
    let progress = get(&monitor, &format!("/runs/{id}/progress"), 200);
    assert_says(&progress.text, &["\"percent_complete\":100"]);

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
    let deleted = send(&monitor, Method::DELETE, &format!("/api/runs/{id}"), &[]);
    assert_eq!(deleted.status, 405);
}

/// Returns the status of `/metrics` when it is asked for with this header.
fn status_with(monitor: &Service, name: &str, value: &str) -> u16 {
    send(monitor, Method::GET, "/metrics", &[(name, value)]).status
}

#[test]
fn it_answers_only_local_names_and_with_a_password_only_those_who_know_it() {
    let mut world = World::with_sessions(0);
    let monitor = serve(&world);
    assert_eq!(status_with(&monitor, "host", "localhost:1"), 200);
    assert_eq!(status_with(&monitor, "host", "[::1]"), 200);
    assert_eq!(status_with(&monitor, "host", "evil.example"), 403);
    assert_eq!(status_with(&monitor, "host", "127.0.0.1.evil.example"), 403);

    let monitor = serve(world.set("MONITOR_PASSWORD", "pw"));
    assert_eq!(
        status_with(&monitor, "authorization", "Basic YTpwdw=="),
        200
    );
    assert_eq!(status_with(&monitor, "authorization", "Bearer pw"), 200);
    assert_eq!(status_with(&monitor, "authorization", "Basic cHc6"), 401);
    assert_eq!(status_with(&monitor, "authorization", "Bearer "), 401);
    get(&monitor, "/health", 200);
    get(&monitor, "/ui/style.css", 401);
}

#[test]
fn a_browser_finds_a_bad_turn_and_sees_progress_move_and_a_failure_clear() {
    let Some(python) = tool("browser/bin/python") else {
        return;
    };
    let Some(chromium) = tool("browser/chromium") else {
        return;
    };
    let mut world = world();
    world.night("", 0);
    world.agents("[{agentId: billing}, {agentId: broken}, {agentId: slow}]");
    world.langfuse.add(chats("2026-08-12", 1));
    let broken = "run-agents --agent-id broken --date 2026-08-12";
    world.set("LLM_API_KEY", "wrong").run(broken).exits(1);
    world.set("LLM_API_KEY", API_KEY);
    world.langfuse.add(chats("2026-08-14", 400));
    world.llm.delay(Duration::from_millis(500));
    world.set("LLM_MAX_CONCURRENCY", "2");
    let mut night = world
        .command("run-agents --agent-id slow --date 2026-08-14")
        .spawn()
        .unwrap();
    wait_until("it is judging", || {
        world.sql("SELECT COUNT(DISTINCT RUN_ID) FROM @RESULT") == ["2"]
    });

    let monitor = serve(&world);
    let browsed = world
        .program(&python)
        .arg(project("tests/e2e/browser.py"))
        .arg(chromium)
        .arg(monitor.port.to_string())
        .arg(binary("af-evaluator"))
        .env("PATH", std::env::var("PATH").unwrap())
        .output()
        .unwrap();
    kill(&mut night);
    let errors = String::from_utf8_lossy(&browsed.stderr);
    assert!(browsed.status.success(), "{errors}");
}

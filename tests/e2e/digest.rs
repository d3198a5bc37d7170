//! The digest that a night posts to a chat.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use af_standins::http::{Incoming, Reply, Server};
use af_standins::llm::Answer;
use serde_json::{Value, json};

use crate::world::*;

const SECRET_PATH: &str = "/hooks/s3cr3t-path";

/// A chat's webhook, which keeps the messages that it accepts.
pub struct Chat {
    server: Server,
    status: Arc<AtomicU16>,
    accepted: Arc<Mutex<Vec<Value>>>,
}

impl Chat {
    pub fn start() -> Self {
        let status = Arc::new(AtomicU16::new(200));
        let accepted = Arc::new(Mutex::new(Vec::new()));
        let shared = (Arc::clone(&status), Arc::clone(&accepted));
        let handle = move |request: Incoming| {
            let (status, accepted) = &shared;
            let status = status.load(Ordering::SeqCst);
            if status == 200 {
                let message = serde_json::from_slice(&request.body).unwrap();
                accepted.lock().unwrap().push(message);
            }
            std::future::ready(Reply::new(status, "text/plain", request.uri.to_string()))
        };
        Self {
            server: Server::start(0, handle).unwrap(),
            status,
            accepted,
        }
    }

    pub fn url(&self) -> String {
        self.server.url() + SECRET_PATH
    }

    /// Returns the messages since the last call.
    pub fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.accepted.lock().unwrap())
    }

    pub fn take_only_text(&self) -> String {
        let messages = self.take();
        assert_eq!(messages.len(), 1, "{messages:?}");
        text(&messages[0]["text"]).to_owned()
    }
}

fn world_with_chat() -> (World, Chat) {
    let mut world = World::with_sessions(3);
    let chat = Chat::start();
    world.set("NOTIFY_URL", &chat.url());
    (world, chat)
}

#[test]
fn a_night_posts_once_and_again_only_for_a_new_file() {
    let (mut world, chat) = world_with_chat();
    world.agents("[{agentId: billing}, {agentId: sales}]");
    world.set("MONITOR_URL", "https://monitor.example");
    world.set("LLM_INPUT_PRICE", "1");
    world.set("LLM_OUTPUT_PRICE", "4");
    world.llm.script(|call| {
        let verdict = json!({"judgeScore": 0.25, "accuracyScore": 1, "alucinationScore": 1});
        (!call.is_session()).then(|| Answer::text(&verdict.to_string()))
    });
    world.night("--trial", 0);
    assert!(chat.take().is_empty());

    world.night("--fresh", 0);
    assert_says(
        &chat.take_only_text(),
        &[
            "2 delivered",
            "at a cost of 0.0",
            "billing, 2026-08-13: delivered, 3 sessions, Quality 0.25",
            "sales, 2026-08-13: delivered",
            "Problem: Invents a fact",
            "https://monitor.example/ui",
        ],
    );
    world.night("", 0);
    assert!(chat.take().is_empty());

    world.night("--force --agent-id sales", 0);
    assert_omits(&chat.take_only_text(), &["billing,"]);
}

#[test]
fn a_regression_is_named() {
    let mut world = crate::alarms::world_with(10..=13, 10);
    for day in 10..=12 {
        crate::alarms::run_day(&world, day);
    }
    let chat = Chat::start();
    crate::alarms::score_turns(world.set("NOTIFY_URL", &chat.url()), 0.55);
    world.night("", 0);
    assert_says(
        &chat.take_only_text(),
        &[
            "1 delivered (1 with alarms)",
            "REGRESSION: Quality fell to 0.55 from a usual 0.80",
        ],
    );
}

#[test]
fn a_failure_is_posted_once_without_what_its_error_quotes_and_then_the_delivery() {
    let (world, chat) = world_with_chat();
    let refusal = json!({"error": {"message": "bad key near 'my secret question'"}});
    world
        .llm
        .script(move |_| Some(Answer::error(401, refusal.clone())));
    world.night("", 1);
    let posted = chat.take_only_text();
    assert_says(&posted, &["1 failed", "FAILED while judging", "the judge"]);
    assert_omits(&posted, &["secret question"]);
    world.night("", 1);
    assert!(chat.take().is_empty());

    world.llm.script(|_| None);
    world.night("", 0);
    assert_says(&chat.take_only_text(), &["billing, 2026-08-13: delivered"]);
}

#[test]
fn a_failure_that_starts_a_new_run_each_time_is_posted_once() {
    let (world, chat) = world_with_chat();
    for _ in 0..2 {
        world.run("run-agents --date 2026-08-01").exits(1);
    }
    assert_says(&chat.take_only_text(), &["no session of billing"]);
}

#[test]
fn a_broken_webhook_is_a_warning_without_its_address_and_a_rerun_posts() {
    let (mut world, chat) = world_with_chat();
    let night = format!("run-agents --date {DAY}");
    chat.status.store(404, Ordering::SeqCst);
    let stopped = Chat::start().url();
    for url in [chat.url(), stopped, format!("hooks.example{SECRET_PATH}")] {
        let printed = world.set("NOTIFY_URL", &url).run(&night).exits(0).output();
        assert_says(&printed, &["the digest was not posted", "NOTIFY_URL"]);
        assert_omits(&printed, &["s3cr3t"]);
    }
    assert_says(&world.run("doctor").output(), &["FAILED digest"]);

    chat.status.store(200, Ordering::SeqCst);
    world.set("NOTIFY_URL", &chat.url()).night("", 0);
    assert_says(&chat.take_only_text(), &["1 delivered"]);
    assert_omits(&world.stdout("show-config"), &["s3cr3t"]);
}

#[test]
fn teams_gets_a_card() {
    let (mut world, chat) = world_with_chat();
    world.set("MONITOR_URL", "https://monitor.example");
    world.set("NOTIFY_FORMAT", "teams").night("", 0);
    let card = &chat.take()[0]["attachments"][0]["content"];
    assert_eq!(card["type"], "AdaptiveCard");
    assert_says(text(&card["body"][1]["inlines"][0]["text"]), &["delivered"]);
    assert_eq!(card["actions"][0]["url"], "https://monitor.example/ui");
}

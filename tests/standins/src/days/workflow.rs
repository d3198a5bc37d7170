//! The steps that the Agent Framework goes through in one turn, and what each of them records.

use serde_json::{Value, json};

use super::framework::{FrameworkTurn, Outcome, PHONE};
use super::recorder::Recorder;
use crate::values::merged;

const ROUTE: &str = "billing_agent";
const MODEL: &str = "stand-in-model";
const MODEL_ERROR: &str = "Error code: 400 - model unavailable";
const PROMPT_TOKENS: u32 = 637;
const COMPLETION_TOKENS: u32 = 18;
const FILLER_BYTES: usize = 2400;

pub(super) fn record(turn: &FrameworkTurn, recorder: &mut Recorder) {
    recorder.span(
        "agent.gateway_message",
        turn.gateway_input(),
        json!({}),
        |recorder| {
            recorder.event("gateway.message.received", turn.gateway_input());
            let input = json!({"user_text": turn.user});
            recorder.span("workflow.langgraph.ainvoke", input, json!({}), |recorder| {
                run_graph(turn, recorder)
            });
        },
    );
    let request = json!({"method": "POST", "path": "/gateway/message"});
    if turn.outcome == Outcome::Error {
        let failed = merged(request, json!({"error": MODEL_ERROR}));
        recorder.http_event("http.request.failed", failed);
    } else {
        let completed = merged(request, json!({"status_code": 200}));
        recorder.http_event("http.request.completed", completed);
    }
}

fn run_graph(turn: &FrameworkTurn, recorder: &mut Recorder) {
    let size = json!({"node": "input_guardrails", "input_size": turn.user.chars().count()});
    recorder.span(
        "langgraph.node.input_guardrails",
        Value::Null,
        size,
        |recorder| guard_input(turn, recorder),
    );
    if turn.outcome != Outcome::InputBlocked {
        node(recorder, "routing_decision", |recorder| {
            recorder.event("router.decision", route_decision(turn))
        });
        node(recorder, ROUTE, |recorder| run_agent(turn, recorder));
        if turn.outcome == Outcome::Error {
            recorder.event("workflow.failed", json!({"error": MODEL_ERROR}));
            return;
        }
        node(recorder, "output_supervisor", |recorder| {
            guard_output(turn, recorder)
        });
        node(recorder, "judge", |recorder| judge(turn, recorder));
        node(recorder, "supervisor_review", |recorder| {
            review(turn, recorder)
        });
    }
    node(recorder, "persist", |recorder| persist(turn, recorder));
}

fn node(recorder: &mut Recorder, name: &str, inside: impl FnOnce(&mut Recorder)) {
    recorder.span(
        &format!("langgraph.node.{name}"),
        Value::Null,
        json!({"node": name}),
        inside,
    );
}

fn guard_input(turn: &FrameworkTurn, recorder: &mut Recorder) {
    let texts: Vec<&String> = turn.history.iter().chain([&turn.user]).collect();
    let body = json!({
        "text": turn.user, "business_context": turn.business_context(), "history_texts": texts,
        "stage": "input", "code": "MSK", "status": "started",
    });
    recorder.enveloped_event("guardrail.input.MSK.started", body);
    let verdict =
        |code: &str, allowed: bool| json!({"code": code, "allowed": allowed, "stage": "input"});
    let allowed = turn.outcome != Outcome::InputBlocked;
    recorder.event_of_kind("guardrail", "guardrail.MSK.evaluated", verdict("MSK", true));
    recorder.event_of_kind(
        "guardrail",
        "guardrail.VLOOP.evaluated",
        verdict("VLOOP", allowed),
    );
    if !allowed {
        recorder.event_of_kind(
            "guardrail",
            "guardrail.VLOOP.blocked",
            verdict("VLOOP", false),
        );
    }
    for _ in 0..turn.padding {
        let filler = json!({"eventType": "GRL.001", "body": {"filler": "x".repeat(FILLER_BYTES)}});
        recorder.span("GRL.001", Value::Null, filler, |_| {});
    }
}

fn route_decision(turn: &FrameworkTurn) -> Value {
    json!({"route": ROUTE, "intent": turn.intent, "confidence": 0.85, "method": "keyword"})
}

fn run_agent(turn: &FrameworkTurn, recorder: &mut Recorder) {
    for (name, _) in &turn.tools {
        let arguments =
            json!({"query": turn.user, "tool_name": name, "msisdn": PHONE, "intent": turn.intent});
        recorder.span(
            "mcp.tool_call",
            arguments,
            json!({"tool_name": name}),
            |recorder| {
                recorder.event(
                    "mcp.tool_call.completed",
                    json!({"tool_name": name, "ok": true}),
                );
            },
        );
    }
    let scores: &[f64] = match turn.retrieved {
        Some(_) => &[0.5],
        None => &[],
    };
    let retrieval =
        json!({"query": turn.user, "results_count": scores.len(), "k": 5, "top_scores": scores});
    recorder.event_of_kind("rag", "rag.retrieve.completed", retrieval);
    recorder.verbose_span("llm.chat_completion", Value::Null, |recorder| {
        match turn.outcome {
            Outcome::Error => recorder.fail(MODEL_ERROR),
            _ => generate(turn, recorder),
        }
    });
}

fn generate(turn: &FrameworkTurn, recorder: &mut Recorder) {
    let untagged = without_tag(draft(turn));
    if let Some(retrieved) = &turn.retrieved {
        let prompt = format!(
            "Mensagem do usuário:\n{}\n\n\
             Intent/rota escolhidos pelo framework:\nintent={} route={ROUTE}\n\n\
             Contexto RAG nativo do framework:\n[doc:1 score=0.5000 id=doc-1]\n{retrieved}\n\n\n\
             Metadados RAG:\n{{'enabled': True, 'document_count': 1}}",
            turn.user, turn.intent,
        );
        recorder.push(instrumented_call(
            "Você atende clientes sobre faturas.",
            &prompt,
            untagged,
            PROMPT_TOKENS,
        ));
    }
    if !turn.native_session {
        let tokens = json!({
            "prompt_tokens": PROMPT_TOKENS, "completion_tokens": COMPLETION_TOKENS,
            "total_tokens": PROMPT_TOKENS + COMPLETION_TOKENS,
        });
        recorder.push(json!({
            "type": "GENERATION",
            "name": "llm.BillingAgent",
            "model": MODEL,
            "output": untagged,
            "metadata": tokens,
        }));
    }
}

/// Removes a leading `[Tag] `, if there is one.
fn without_tag(answer: &str) -> &str {
    match answer.split_once("] ") {
        Some((_, text)) if answer.starts_with('[') => text,
        _ => answer,
    }
}

fn instrumented_call(system: &str, user: &str, reply: &str, input_tokens: u32) -> Value {
    let total = input_tokens + COMPLETION_TOKENS;
    let usage = json!({"input": input_tokens, "output": COMPLETION_TOKENS, "total": total});
    json!({
        "type": "GENERATION", "name": "OpenAI-generation", "model": MODEL,
        "input": [{"role": "system", "content": system}, {"role": "user", "content": user}],
        "output": {"role": "assistant", "content": reply},
        "usageDetails": usage, "usage": merged(json!({"unit": "TOKENS"}), usage.clone()),
        "promptTokens": input_tokens, "completionTokens": COMPLETION_TOKENS, "totalTokens": total,
    })
}

fn guard_output(turn: &FrameworkTurn, recorder: &mut Recorder) {
    let allowed = !matches!(turn.outcome, Outcome::OutputBlocked { .. });
    let decision = json!({"code": "REVPREC", "allowed": allowed, "sanitized_text": draft(turn)});
    let body = json!({
        "text": turn.user, "stage": "output", "action": if allowed { "sanitize" } else { "retry" },
        "allowed": allowed, "metadata": {"legacy_decision_model": decision},
    });
    recorder.enveloped_event("guardrail.output.REVPREC.completed", body);
    let action = if allowed { "allow" } else { "retry" };
    recorder.event(
        "output_supervisor.completed",
        json!({"action": action, "approved": allowed}),
    );
}

fn judge(turn: &FrameworkTurn, recorder: &mut Recorder) {
    let input = json!({"question": turn.user, "answer": text_under_review(turn)});
    recorder.verbose_span("workflow.judge", input, |recorder| {
        if turn.retrieved.is_some() {
            let verdict = r#"{"allowed": true, "label": "OK", "score": 9}"#;
            recorder.push(instrumented_call(
                "Avalie a resposta.",
                text_under_review(turn),
                verdict,
                211,
            ));
        }
        recorder.event("judges.completed", json!({"results": online_scores()}));
    });
}

fn online_scores() -> Value {
    json!([
        {"name": "response_quality", "score": 0.9, "passed": true},
        {"name": "groundedness", "score": 0.9, "passed": true},
    ])
}

fn review(turn: &FrameworkTurn, recorder: &mut Recorder) {
    let approved = !matches!(turn.outcome, Outcome::Replaced { .. });
    recorder.verbose_span(
        "workflow.supervisor_review",
        text_under_review(turn).into(),
        |recorder| {
            recorder.event("supervisor.review.completed", json!({"approved": approved}));
        },
    );
}

fn persist(turn: &FrameworkTurn, recorder: &mut Recorder) {
    let blocked = turn.outcome == Outcome::InputBlocked;
    let mut results: Vec<Value> = turn
        .tools
        .iter()
        .map(|(name, value)| tool_result(name, value))
        .collect();
    // A blocked input runs no step that would clear the state of the turn before.
    if blocked && results.is_empty() {
        results.push(tool_result("previous_turn_tool", &json!({"stale": true})));
    }
    let routing = json!({"route": if blocked { "blocked" } else { ROUTE }, "intent": turn.intent});
    let state = json!({
        "route_decision": route_decision(turn),
        "judges": online_scores(),
        "mcp_results": results,
    });
    recorder.verbose_span("workflow.persist", routing.clone(), |recorder| {
        recorder.enveloped_event("IC.AGENT_COMPLETED", merged(routing.clone(), state));
        recorder.event(
            "agent.completed",
            merged(
                routing,
                json!({"answer_chars": turn.answer.chars().count()}),
            ),
        );
    });
}

fn tool_result(name: &str, result: &Value) -> Value {
    json!({"tool_name": name, "ok": true, "result": result, "error": null})
}

/// Returns what the agent wrote, before any guardrail or review.
fn draft(turn: &FrameworkTurn) -> &str {
    match &turn.outcome {
        Outcome::OutputBlocked { draft } | Outcome::Replaced { draft } => draft,
        _ => &turn.answer,
    }
}

/// Returns what the output guardrails let through to the judges and the last review.
fn text_under_review(turn: &FrameworkTurn) -> &str {
    match &turn.outcome {
        Outcome::Replaced { draft } => draft,
        _ => &turn.answer,
    }
}

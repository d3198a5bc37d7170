use serde_json::json;

use super::*;
use crate::providers::{bedrock, openai};

const MAX_TOKENS: usize = 16_000;

fn optimistic() -> Capabilities {
    let sampling = Sampling {
        temperature: Some(0.0),
        top_p: Some(0.9),
        ..Sampling::default()
    };
    Capabilities::optimistic(&sampling, &openai::DIALECT)
}

fn after(capabilities: &Capabilities, error: &str) -> Option<Capabilities> {
    capabilities.after_rejection(&error.to_lowercase(), MAX_TOKENS)
}

fn sent(capabilities: &Capabilities) -> Value {
    capabilities.parameters(MAX_TOKENS).into()
}

#[test]
fn at_first_everything_is_sent() {
    let capabilities = optimistic();
    assert_eq!(
        sent(&capabilities),
        json!({"temperature": 0.0, "top_p": 0.9, "max_tokens": 16_000})
    );
    assert_eq!(capabilities.reply_format, ReplyFormat::Schema);
    assert!(capabilities.has_system_role);
}

#[test]
fn a_rejection_changes_only_the_parameter_that_it_names() {
    for (error, expected) in [
        (
            "Unsupported value: 'temperature' does not support 0 with this model",
            json!({"top_p": 0.9, "max_tokens": 16_000}),
        ),
        (
            "topP is not allowed",
            json!({"temperature": 0.0, "max_tokens": 16_000}),
        ),
        (
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead",
            json!({"temperature": 0.0, "top_p": 0.9, "max_completion_tokens": 16_000}),
        ),
        (
            "400: max_tokens is too large: 16000. This model supports at most 4096",
            json!({"temperature": 0.0, "top_p": 0.9, "max_tokens": 4096}),
        ),
        (
            "`temperature` and `top_p` cannot both be specified",
            json!({"temperature": 0.0, "max_tokens": 16_000}),
        ),
        (
            "The maximum tokens you requested exceeds the model limit of 8192",
            json!({"temperature": 0.0, "top_p": 0.9, "max_tokens": 8192}),
        ),
        (
            "maxTokens must be between 1 and 4000",
            json!({"temperature": 0.0, "top_p": 0.9, "max_tokens": 4000}),
        ),
    ] {
        let reduced = after(&optimistic(), error).unwrap();
        assert_eq!(sent(&reduced), expected, "{error}");
        assert_eq!(reduced.reply_format, ReplyFormat::Schema, "{error}");
        assert!(reduced.has_system_role, "{error}");
    }
}

#[test]
fn the_limit_of_a_model_does_not_raise_a_lower_one() {
    let reduced = after(&optimistic(), "max_tokens must be at most 4096").unwrap();
    assert_eq!(reduced.parameters(1000)["max_tokens"], 1000);
}

#[test]
fn a_schema_falls_back_to_json_mode_and_then_to_the_prompt_alone() {
    let error = "response_format is not available";
    let second = after(&optimistic(), error).unwrap();
    assert_eq!(second.reply_format, ReplyFormat::JsonMode);
    let third = after(&second, error).unwrap();
    assert_eq!(third.reply_format, ReplyFormat::PromptOnly);
    assert_eq!(after(&third, error), None);
}

#[test]
fn the_system_role_is_dropped_when_it_is_not_supported() {
    let reduced = after(&optimistic(), "System role not supported").unwrap();
    assert!(!reduced.has_system_role);
    assert_eq!(sent(&reduced), sent(&optimistic()));
}

#[test]
fn an_error_that_names_nothing_that_was_sent_teaches_nothing() {
    for error in [
        "something went wrong",
        "the system is busy",
        "seed is not supported",
        "HTTP 400: max_tokens is too large",
        "the prompt (700) and max_tokens (16000) exceed the maximum",
    ] {
        assert_eq!(after(&optimistic(), error), None, "{error}");
    }
}

#[test]
fn the_last_name_for_the_token_limit_is_kept() {
    let error = "max_tokens and max_completion_tokens are unknown";
    let reduced = after(&optimistic(), error).unwrap();
    assert_eq!(after(&reduced, error), None);
    assert_eq!(sent(&reduced)["max_completion_tokens"], 16_000);
}

#[test]
fn an_error_that_never_changes_runs_out_of_adjustments() {
    let error = "unsupported: temperature, top_p, schema, max_tokens over the maximum 8192";
    let steps = std::iter::successors(Some(optimistic()), |last| after(last, error));
    let steps: Vec<_> = steps.take(100).collect();
    assert_eq!(steps.len(), 6);
    assert_eq!(sent(&steps[5]), json!({"max_tokens": 8192}));
}

#[test]
fn a_rejected_output_config_loses_the_schema_and_then_the_effort() {
    let sampling = Sampling {
        seed: Some(1),
        reasoning_effort: Some("low".to_owned()),
        ..Sampling::default()
    };
    let first = Capabilities::optimistic(&sampling, &bedrock::DIALECT);
    let error = "This model doesn't support the outputConfig field";
    let second = after(&first, error).unwrap();
    assert_eq!(second.reply_format, ReplyFormat::PromptOnly);
    assert_eq!(
        sent(&second),
        json!({"reasoning_effort": "low", "max_tokens": 16_000})
    );
    let third = after(&second, error).unwrap();
    assert_eq!(
        third.changes_from(&first),
        [
            "`reasoning_effort` is not sent",
            "the schema is not sent, and only the prompt asks for JSON"
        ]
    );
}

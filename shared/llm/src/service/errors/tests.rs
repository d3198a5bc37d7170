use serde_json::{Value, json};

use super::*;
use crate::provider::probe_template;
use crate::providers::{anthropic, bedrock, openai};
use crate::service::Dialect;

const CUSTOMER: &str = "<customer>My credit balance is over the daily limit, \
                        please wait for the temperature of the context window</customer>";

fn response(status: u16, headers: &[(&str, &str)], body: &str) -> HttpResponse {
    let mut response = http::Response::builder().status(status);
    for (name, value) in headers {
        response = response.header(*name, *value);
    }
    HttpResponse::from(response.body(body.to_owned().into()).unwrap())
}

fn read(response: &HttpResponse) -> ErrorReply {
    let template = probe_template();
    let request = Request::new(&template, CUSTOMER, 1);
    ErrorReply::read(response, &request, &["sk-secret".into()])
}

#[track_caller]
fn assert_is(expected: &str, dialect: &Dialect, response: &HttpResponse) {
    let failure = format!("{:?}", read(response).classify(dialect));
    let has_every_word = expected.split(' ').all(|word| failure.contains(word));
    let variant = expected.split(' ').next().unwrap();
    let is_right = has_every_word && failure.starts_with(variant);
    assert!(is_right, "{:?} is {failure}", response.body);
}

#[track_caller]
fn check(expected: &str, status: u16, body: Value) {
    let response = response(status, &[], &body.to_string());
    assert_is(expected, &openai::DIALECT, &response);
}

fn saying(message: &str) -> Value {
    json!({"error": {"message": message}})
}

fn coded(code: impl Into<Value>) -> Value {
    json!({"error": {"message": "No.", "code": code.into()}})
}

#[test]
fn a_throttle_is_one_under_any_status() {
    let message = "Too many tokens, please wait before trying again.";
    for status in [200, 400, 403, 429, 500, 503] {
        check("Throttled", status, saying(message));
        check("Throttled", status, coded("rate_limit_exceeded"));
    }
    let both = "Over the maximum number of tokens per minute";
    check("Throttled", 400, saying(both));
    check("Throttled", 413, saying(both));
    let soon = "Over the maximum number of tokens, retry in 2s";
    check("Throttled", 400, saying(soon));
    let in_flight = json!({"limit_source": "openrouter_in_flight_budget"});
    check("Throttled", 402, json!({"error": {"metadata": in_flight}}));
    check("Throttled", 503, saying("No capacity"));
}

#[test]
fn a_short_wait_means_a_throttle_whatever_the_words() {
    for (status, body) in [
        (402, json!({})),
        (503, json!({})),
        (429, saying("Your plan allows 60 per minute, 9000 per day")),
        (429, coded("insufficient_quota")),
        (403, saying("Request blocked")),
        (422, saying("The guardrail is starting")),
    ] {
        let busy = response(status, &[("retry-after", "2")], &body.to_string());
        assert_is("Throttled 2s", &openai::DIALECT, &busy);
    }
}

#[test]
fn a_spent_quota_needs_a_probe_if_only_a_phrase_says_so() {
    check("QuotaSpent", 402, json!({}));
    check("QuotaSpent", 429, coded("insufficient_quota"));
    let violation = json!({"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]});
    let gemini = json!([{"error": {"code": 429, "details": [violation]}}]);
    check("QuotaSpent", 429, gemini);
    let long_wait = response(429, &[("retry-after", "86400")], "Try later");
    assert_is("QuotaSpent", &openai::DIALECT, &long_wait);

    check(
        "Refused QuotaSpent",
        422,
        saying("Budget has been exceeded"),
    );
    let own_limit = "You have reached your specified API usage limits.";
    check("Refused QuotaSpent", 400, saying(own_limit));
}

#[test]
fn an_overflow_is_believed_only_from_a_rejection() {
    let message = "This model's maximum context length is 8192 tokens";
    let relayed = json!({"raw": saying(message).to_string()});
    for body in [
        saying(message),
        coded("context_length_exceeded"),
        json!({"object": "error", "message": message}),
        json!({"detail": message}),
        json!({"error": {"message": "Provider returned error", "metadata": relayed}}),
    ] {
        check("ContextOverflow", 400, body);
    }
    check("ContextOverflow", 429, saying("Request too large for TPM"));
    let plain_text = response(400, &[], message);
    assert_is("ContextOverflow", &openai::DIALECT, &plain_text);
    check("Failed", 500, saying(message));
    check("Failed", 200, saying(message));
    check("Rejected", 400, saying("too many tokens"));
}

#[test]
fn an_error_inside_a_success_has_its_own_status_or_is_an_outage() {
    let in_choice = |error: Value| json!({"choices": [{"finish_reason": "error", "error": error}]});
    check("Throttled", 200, in_choice(json!({"code": 429})));
    check("Unavailable", 200, in_choice(json!({"code": 502})));
    check("Unavailable", 200, in_choice(Value::Null));
    check("Unavailable", 200, saying("Upstream failed"));
    check("Refused", 200, coded("401"));
    assert_is("Failed", &openai::DIALECT, &response(200, &[], ""));
}

#[test]
fn a_filter_is_known_by_its_code_or_its_message() {
    check("Filtered", 400, coded("content_filter"));
    check("Filtered", 400, coded("invalid_prompt"));
    check("Filtered", 403, saying("Request blocked: prompt injection"));
    let flagged = json!({"flagged_input": "credit balance"});
    check("Filtered", 403, json!({"error": {"metadata": flagged}}));
}

#[test]
fn a_web_page_says_nothing_but_its_status() {
    let page = "<html>Request blocked. Please wait, or check your daily limit.</html>";
    assert_is("Refused key", &openai::DIALECT, &response(403, &[], page));
    assert_is("Refused found", &openai::DIALECT, &response(404, &[], page));
    assert_is("Failed", &openai::DIALECT, &response(502, &[], page));
    assert_is(
        "Fatal HTTPS_PROXY",
        &openai::DIALECT,
        &response(407, &[], page),
    );
}

#[test]
fn a_customers_words_decide_nothing_and_are_not_shown() {
    for body in [
        saying(&format!("Bad input: '{CUSTOMER}'. Key sk-secret")),
        json!({"detail": [{"msg": "Bad input", "input": CUSTOMER}]}),
        json!({"why": "Bad input", "request": {"text": format!("a\n{CUSTOMER}")}}),
    ] {
        let error = read(&response(400, &[], &body.to_string()));
        assert!(error.problem.contains("Bad input"), "{}", error.problem);
        for word in ["credit", "temperature", "sk-secret"] {
            assert!(!error.problem.contains(word), "{}", error.problem);
            assert!(!error.text().contains(word), "{}", error.text());
        }
        check("Rejected", 400, body);
    }
}

#[test]
fn anthropic_and_bedrock_have_codes_of_their_own() {
    let details = json!({"error_code": "enforced_spend_limit_reached"});
    for (expected, status, error) in [
        ("Throttled", 529, json!({"type": "overloaded_error"})),
        ("Throttled", 200, json!({"type": "overloaded_error"})),
        ("Refused QuotaSpent", 400, json!({"type": "billing_error"})),
        (
            "QuotaSpent",
            429,
            json!({"type": "rate_limit_error", "details": details}),
        ),
    ] {
        let body = json!({"type": "error", "error": error}).to_string();
        assert_is(expected, &anthropic::DIALECT, &response(status, &[], &body));
    }
    for (expected, status, name, message) in [
        (
            "Throttled",
            429,
            "ThrottlingException:http://internal",
            "Too many tokens",
        ),
        (
            "QuotaSpent",
            429,
            "ThrottlingException",
            "Too many tokens per day",
        ),
        ("Throttled", 400, "ServiceQuotaExceededException", ""),
        ("Failed", 424, "ModelErrorException", ""),
        ("Failed", 408, "ModelTimeoutException", ""),
        ("Refused InvokeModel", 403, "AccessDeniedException", ""),
        (
            "Refused LLM_MODEL",
            400,
            "ValidationException",
            "Retry with an inference profile",
        ),
        (
            "ContextOverflow",
            400,
            "ValidationException",
            "Input is too long for the model.",
        ),
    ] {
        let body = json!({"message": message}).to_string();
        let response = response(status, &[("x-amzn-errortype", name)], &body);
        assert_is(expected, &bedrock::DIALECT, &response);
    }
}

#[test]
fn any_message_is_cleaned_without_a_panic_and_keeps_no_quotation() {
    let pieces = [
        "my ", "credit ", "balance ", "is ", "é", "\\n", "日本", ". ", "",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut text = |length| -> String {
        let piece = |_| random.choice(pieces).unwrap();
        (0..length).map(piece).collect()
    };
    for _ in 0..500 {
        let prompt = format!("{} my credit balance is {}", text(20), text(20));
        let message = format!("{} my credit balance is {}", text(8), text(8));
        let cleaned = without_echo(&message, ["", &prompt]);
        assert!(!cleaned.contains(" my credit balance is "), "{cleaned}");
    }
}

use std::time::Duration;

use super::{assert_says, settings, with};
use crate::{BedrockAuth, Endpoint, JudgeSettings, OciAuth, OciFormat, Settings};

#[test]
fn a_profile_wins_over_the_variables() {
    let profiles = "@profiles:
  judge: {model: '${CHOSEN}', temperature: 0.2}
  unused: {model: '${NOPE}'}";
    let environment = [
        ("LLM_PROFILES_PATH", profiles),
        ("CHOSEN", "big"),
        ("LLM_PROVIDER", "oci_openai"),
        ("OCI_GENAI_MODEL_ID", "small"),
        ("OCI_GENAI_ENDPOINT", "https://genai.example.com"),
        ("OCI_GENAI_API_KEY", "k"),
        ("OCI_GENAI_COMPARTMENT_ID", "c"),
    ];
    let judge = with(&environment, Settings::judge).unwrap();
    assert_eq!(judge.model, "big");
    assert_eq!(judge.sampling.temperature, Some(0.2));
    let Endpoint::OpenAi(endpoint) = &judge.endpoint else {
        panic!("{:?}", judge.endpoint)
    };
    assert_eq!(
        endpoint.url.as_str(),
        "https://genai.example.com/openai/v1/chat/completions"
    );
    assert_eq!(endpoint.headers, [("opc-compartment-id", "c".to_owned())]);

    let overruling = |name| with(&environment, |settings| settings.profile_key_over(name));
    assert_eq!(overruling("LLM_MODEL"), Ok(Some("model")));
    assert_eq!(overruling("LLM_API_KEY"), Ok(None));
}

#[test]
fn the_mock_judge_is_never_a_default() {
    assert_says(
        with(&[], Settings::judge),
        &["LLM_BASE_URL", "LLM_PROVIDER=mock"],
    );
}

#[test]
fn the_retry_timeout_can_be_shortened_but_not_lengthened() {
    let settings = settings(&[("LLM_PROVIDER", "mock"), ("OUTAGE_SECONDS", "30")]).unwrap();
    let timeout_under = |seconds| {
        let limited = settings.with_max_retry_timeout(Duration::from_secs(seconds));
        limited.judge().unwrap().retry_timeout.as_secs()
    };
    assert_eq!(timeout_under(2), 2);
    assert_eq!(timeout_under(60), 30);
}

#[test]
fn an_oci_profile_inherits_from_the_default_one_except_its_session() {
    let file = "@[DEFAULT]\ntenancy=t\nregion=sa-saopaulo-1\nkey_file=/key\n\
                security_token_file=/token\n[own]\nuser = u\nfingerprint: ab:cd";
    let endpoint_of = |profile| {
        let environment = [
            ("LLM_PROVIDER", "oci_sdk"),
            ("LLM_MODEL", "cohere.command-r"),
            ("OCI_COMPARTMENT_ID", "c"),
            ("OCI_CONFIG_FILE", file),
            ("OCI_PROFILE", profile),
        ];
        match with(&environment, Settings::judge).unwrap().endpoint {
            Endpoint::Oci(endpoint) => endpoint,
            other => panic!("{other:?}"),
        }
    };
    assert!(matches!(endpoint_of("DEFAULT").auth, OciAuth::Token { .. }));

    let own = endpoint_of("own");
    assert!(matches!(&own.auth, OciAuth::ApiKey { key_id, .. } if key_id == "t/u/ab:cd"));
    assert_eq!(own.format, OciFormat::Cohere);
    assert_eq!(
        own.url.as_str(),
        "https://inference.generativeai.sa-saopaulo-1.oci.oraclecloud.com/20231130/actions/chat"
    );
}

/// Returns the judge of a profile that has these `keys`.
fn judge_with(keys: &str) -> JudgeSettings {
    let profiles = format!("@profiles: {{judge: {{{keys}}}}}");
    let environment = [
        ("LLM_PROFILES_PATH", profiles.as_str()),
        ("LLM_BASE_URL", "http://one"),
        ("LLM_MODEL", "big"),
    ];
    with(&environment, Settings::judge).unwrap()
}

#[test]
fn the_digest_text_holds_the_model_and_every_sampling_parameter() {
    assert_eq!(judge_with("").digest_text(), r#"{"model":"big"}"#);
    let all = "temperature: 0, top_p: 0.9, frequency_penalty: 0.1, presence_penalty: -1, seed: 7, \
               reasoning_effort: low";
    assert_eq!(
        judge_with(all).digest_text(),
        concat!(
            r#"{"frequency_penalty":0.1,"model":"big","presence_penalty":-1.0,"#,
            r#""reasoning_effort":"low","seed":7,"temperature":0.0,"top_p":0.9}"#
        )
    );
}

#[test]
fn the_digest_text_ignores_spelling_and_whatever_cannot_change_a_verdict() {
    let expected = judge_with("temperature: 0.5, reasoning_effort: low").digest_text();
    let keys = "Reasoning-Effort: LOW, temperature: '0,50', provider: oci_openai, \
                base_url: 'http://two', api_key: hunter2, timeout_seconds: 5, max_tokens: 9, \
                max_concurrency: 2, max_requests_per_minute: 3, max_tokens_per_minute: 400, \
                input_price: 1, output_price: 2, cache_write_price: 3, service_tier: flex, \
                flex_seconds: 5, headers: {x-team: a}";
    assert_eq!(judge_with(keys).digest_text(), expected);
}

#[test]
fn anthropic_has_its_own_address_and_takes_any_form_of_another() {
    let url_from = |base_url| {
        let environment = [
            ("LLM_PROVIDER", "anthropic"),
            ("LLM_MODEL", "big"),
            ("LLM_API_KEY", "k"),
            ("LLM_BASE_URL", base_url),
        ];
        with(&environment, Settings::judge).map(|judge| match judge.endpoint {
            Endpoint::Anthropic(endpoint) => endpoint.url.to_string(),
            other => panic!("{other:?}"),
        })
    };
    let own = url_from("").unwrap();
    assert_eq!(own, "https://api.anthropic.com/v1/messages");
    for base_url in ["http://g/a", "http://g/a/v1/", "http://g/a/v1/messages"] {
        assert_eq!(url_from(base_url).unwrap(), "http://g/a/v1/messages");
    }
}

#[test]
fn no_other_vendors_key_goes_to_the_address_that_init_writes() {
    for provider in ["anthropic", "bedrock", "oci_openai", "oci_sdk"] {
        let environment = [
            ("LLM_PROVIDER", provider),
            ("LLM_MODEL", "big"),
            ("LLM_API_KEY", "k"),
            ("LLM_BASE_URL", "https://api.openai.com/v1"),
            ("AWS_REGION", "sa-east-1"),
            ("OCI_REGION", "sa-saopaulo-1"),
        ];
        let judge = with(&environment, Settings::judge);
        assert_says(judge, &["LLM_BASE_URL", "OpenAI's address"]);
    }
}

#[test]
fn bedrock_cannot_be_set_up_without_credentials() {
    let judge_with = |more: &[(&str, &str)]| {
        let bedrock = [
            ("LLM_PROVIDER", "bedrock"),
            ("LLM_MODEL", "big"),
            ("AWS_REGION", "sa-east-1"),
        ];
        with(&[&bedrock, more].concat(), Settings::judge)
    };
    assert_says(judge_with(&[]), &["LLM_API_KEY", "AWS_ACCESS_KEY_ID"]);

    // A function always has its role's keys, so an API key that is set is meant to be used.
    let both = [
        ("AWS_ACCESS_KEY_ID", "i"),
        ("AWS_SECRET_ACCESS_KEY", "s"),
        ("LLM_API_KEY", "k"),
    ];
    let Endpoint::Bedrock(endpoint) = judge_with(&both).unwrap().endpoint else {
        panic!("not Bedrock")
    };
    assert!(matches!(endpoint.auth, BedrockAuth::ApiKey(_)));
}

#[test]
fn no_header_and_no_proxys_password_is_shown() {
    let judge = judge_with("headers: {X-Key: hunter2}");
    assert_eq!(judge.headers[0].name, "x-key");
    assert!(!format!("{judge:?}").contains("hunter2"));

    let mock = ("LLM_PROVIDER", "mock");
    for (setting, remedy) in [
        (
            ("https_proxy", "http://u:hunter2#@proxy"),
            "percent-encoded",
        ),
        (("SSL_CERT_FILE", "@no certificate"), "PEM"),
        (
            (
                "LLM_PROFILES_PATH",
                "@profiles: {judge: {headers: {'a:hunter2': b}}}",
            ),
            "header's name",
        ),
        (
            (
                "LLM_PROFILES_PATH",
                "@profiles: {judge: {headers: {a: hunter2é}}}",
            ),
            "accent",
        ),
    ] {
        let message = assert_says(with(&[mock, setting], Settings::judge), &[remedy]);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

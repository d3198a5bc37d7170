use std::time::Duration;

use super::{assert_says, settings, with};
use crate::{Endpoint, JudgeSettings, OciAuth, OciFormat, Settings};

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
                input_price: 1, output_price: 2";
    assert_eq!(judge_with(keys).digest_text(), expected);
}

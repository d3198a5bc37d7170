//! The native OCI provider, against a stand-in that checks it with Oracle's SDK.

use std::collections::BTreeSet;
use std::time::Duration;

use super::*;

/// Starts the OCI stand-in, and makes it the world's judge.
fn start_oci_judge(world: &mut World) -> Option<Service> {
    let service = start_oci(world)?;
    world
        .set("LLM_PROVIDER", "oci_sdk")
        .set("OCI_COMPARTMENT_ID", "ocid1.compartment.oc1..c")
        .set("OCI_GENAI_MODEL", "meta.llama");
    Some(service)
}

/// Runs one trial, which must score all four turns, and returns its calls.
#[track_caller]
fn trial(world: &World) -> Vec<Value> {
    let before = oci_calls(world).len();
    assert_eq!(world.night("--trial --fresh", 0)["evaluations"], 4);
    oci_calls(world).split_off(before)
}

#[test]
fn each_format_and_serving_mode_is_what_the_sdk_would_send() {
    let mut world = World::with_sessions(2);
    let Some(_oci) = start_oci_judge(&mut world) else {
        return;
    };
    let generic = trial(&world).remove(0);
    let on_demand = json!({"servingType": "ON_DEMAND", "modelId": "meta.llama"});
    assert_eq!(generic["servingMode"], on_demand);
    let chat = &generic["chatRequest"];
    assert_eq!(chat["maxTokens"], 1000);
    assert_eq!(chat["messages"][0]["role"], "SYSTEM");
    assert_eq!(chat["responseFormat"]["jsonSchema"]["isStrict"], true);

    let calls = trial(world.set("OCI_GENAI_MODEL", "cohere.command-r-plus"));
    let chat = &calls[0]["chatRequest"];
    assert_eq!(chat["apiFormat"], "COHERE");
    assert_says(text(&chat["message"]), &["ask"]);
    assert!(chat["responseFormat"]["schema"].is_object());

    let calls = trial(world.set("OCI_GENAI_MODEL", "cohere.command-a-reasoning"));
    assert_eq!(calls[0]["chatRequest"]["apiFormat"], "COHEREV2");

    let calls = trial(world.set("OCI_GENAI_MODEL", "openai.gpt-5"));
    assert_eq!(calls.len(), 6 + 1);
    assert_eq!(calls[6]["chatRequest"]["maxCompletionTokens"], 1000);

    let endpoint = "ocid1.generativeaiendpoint.oc1..e";
    world
        .set("OCI_GENAI_MODEL", endpoint)
        .set("OCI_GENAI_API_FORMAT", "cohere");
    let calls = trial(&world);
    let dedicated = json!({"servingType": "DEDICATED", "endpointId": endpoint});
    assert_eq!(calls[0]["servingMode"], dedicated);
    assert_eq!(calls[0]["chatRequest"]["apiFormat"], "COHERE");
    let tokens = world.sql("SELECT DISTINCT RESULT_JSON ->> '$.usage.prompt_tokens' FROM @RESULT");
    assert_eq!(tokens, ["11"]);

    let wrong = format!("{}/openai/v1", world.env["OCI_GENAI_BASE_URL"]);
    world.set("OCI_GENAI_BASE_URL", &wrong);
    assert_says(
        &world.usage_error("run-agents"),
        &["OCI_GENAI_BASE_URL", "no /openai/v1"],
    );
}

#[test]
fn an_api_key_is_read_in_every_form() {
    let mut world = World::with_sessions(2);
    let Some(_oci) = start_oci_judge(&mut world) else {
        return;
    };
    for profile in ["pkcs1", "sealed"] {
        trial(world.set("OCI_PROFILE", profile));
    }
    world.set("OCI_PROFILE", "legacy");
    assert_says(&world.night_error("--trial --fresh"), &["openssl pkcs8"]);

    // A secret holds the key on one line.
    let pem = world.read("oci/key.pem").replace('\n', "\\n");
    world
        .set("OCI_PRIVATE_KEY", &pem)
        .set("OCI_TENANCY", "ocid1.tenancy.oc1..t")
        .set("OCI_USER", "ocid1.user.oc1..u")
        .set("OCI_FINGERPRINT", &["ab"; 16].join(":"));
    trial(&world);
    world.set("OCI_FINGERPRINT", "cd");
    assert_says(
        &world.night_error("--trial --fresh"),
        &["HTTP 401", "opc-request-id request-1", "clock"],
    );
}

/// Returns the different tokens that signed the calls.
fn tokens_of(calls: &[Value]) -> BTreeSet<&str> {
    calls.iter().map(|call| text(&call["keyId"])).collect()
}

#[test]
fn every_kind_of_token_signs_and_is_renewed_after_a_401() {
    let mut world = World::with_sessions(2);
    let Some(_oci) = start_oci_judge(&mut world) else {
        return;
    };
    for (variable, file) in [
        ("OCI_RESOURCE_PRINCIPAL_RPST", "token"),
        ("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM", "key.pem"),
        (
            "OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH",
            "service-account",
        ),
        ("OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH", "cert.pem"),
    ] {
        let path = world.path("oci").join(file);
        world.set(variable, &path.display().to_string());
    }
    world
        .set("OCI_RESOURCE_PRINCIPAL_VERSION", "2.2")
        .set("OCI_PROFILE", "SESSION");
    let federation = world.env["OCI_TOKEN_URL"].clone();
    let cluster = world.read("oci/cluster-url");
    for (mode, token_url) in [
        ("config_file", &federation),
        ("resource_principal", &federation),
        ("instance_principal", &federation),
        ("oke_workload_identity", &cluster),
        ("workload_identity", &cluster),
    ] {
        world.write("oci/revoke", "");
        world
            .set("OCI_AUTH_MODE", mode)
            .set("OCI_TOKEN_URL", token_url);
        let calls = trial(&world);
        assert_eq!(calls.len(), 6, "{mode}");
        let tokens = Vec::from_iter(tokens_of(&calls));
        assert_eq!(tokens.len(), 1, "{mode}: {tokens:?}");
        assert!(tokens[0].starts_with("ST$e30."), "{mode}: {tokens:?}");
    }

    // With tokens that are about to end, and a run that takes a while, more than one is used.
    world.write("oci/token-life", "60");
    world
        .langfuse
        .faults(|faults| faults.delay = Duration::from_millis(500));
    world.langfuse.add(chats(DAY, 20));
    let before = oci_calls(&world).len();
    world.set("BATCH_SIZE", "2").night("--trial", 0);
    assert!(tokens_of(&oci_calls(&world)[before..]).len() > 1);
}

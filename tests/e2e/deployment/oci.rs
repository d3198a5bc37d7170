//! The native OCI provider, against a stand-in that checks it with Oracle's SDK.

use std::collections::BTreeSet;

use super::*;

fn world() -> Option<(World, Service)> {
    let mut world = World::with_sessions(2);
    let service = start_oci(&mut world)?;
    world
        .set("LLM_PROVIDER", "oci_sdk")
        .set("OCI_COMPARTMENT_ID", "ocid1.compartment.oc1..c")
        .set("OCI_GENAI_MODEL", "meta.llama");
    Some((world, service))
}

/// The calls of one trial, which must score everything.
#[track_caller]
fn trial(world: &World) -> Vec<Value> {
    let before = oci_calls(world).len();
    assert_eq!(world.night("--trial", 0)["evaluations"], 4);
    oci_calls(world).split_off(before)
}

#[test]
fn each_format_and_serving_mode_is_what_the_sdk_would_send() {
    let Some((mut world, _oci)) = world() else {
        return;
    };
    let generic = trial(&world).remove(0);
    assert_eq!(
        generic["servingMode"],
        json!({"servingType": "ON_DEMAND", "modelId": "meta.llama"})
    );
    let chat = &generic["chatRequest"];
    assert_eq!(
        json!([
            chat["maxTokens"],
            chat["messages"][0]["role"],
            chat["responseFormat"]["jsonSchema"]["isStrict"]
        ]),
        json!([1000, "SYSTEM", true])
    );

    let cohere =
        trial(world.set("OCI_GENAI_MODEL", "cohere.command-r-plus")).remove(0)["chatRequest"]
            .take();
    assert!(
        cohere["apiFormat"] == "COHERE"
            && text(&cohere["message"]).contains("ask")
            && cohere["responseFormat"]["schema"].is_object()
    );
    assert_eq!(
        trial(world.set("OCI_GENAI_MODEL", "cohere.command-a-reasoning"))[0]["chatRequest"]["apiFormat"],
        "COHEREV2"
    );

    let reasoning = trial(world.set("OCI_GENAI_MODEL", "openai.gpt-5"));
    assert_eq!(
        (
            reasoning.len(),
            &reasoning[6]["chatRequest"]["maxCompletionTokens"]
        ),
        (6 + 1, &json!(1000))
    );

    let dedicated = trial(
        world
            .set("OCI_GENAI_MODEL", "ocid1.generativeaiendpoint.oc1..e")
            .set("OCI_GENAI_API_FORMAT", "cohere"),
    )
    .remove(0);
    assert_eq!(
        dedicated["servingMode"],
        json!({"servingType": "DEDICATED", "endpointId": "ocid1.generativeaiendpoint.oc1..e"})
    );
    assert_eq!(dedicated["chatRequest"]["apiFormat"], "COHERE");
    assert_eq!(
        world.sql("SELECT DISTINCT RESULT_JSON ->> '$.usage.prompt_tokens' FROM @RESULT"),
        ["11"]
    );

    let wrong = format!("{}/openai/v1", world.env["OCI_GENAI_BASE_URL"]);
    assert_says(
        &world
            .set("OCI_GENAI_BASE_URL", &wrong)
            .run("run-agents")
            .exits(2)
            .stderr,
        &["OCI_GENAI_BASE_URL", "no /openai/v1"],
    );
}

#[test]
fn an_api_key_is_read_in_every_form() {
    let Some((mut world, _oci)) = world() else {
        return;
    };
    for profile in ["pkcs1", "sealed"] {
        trial(world.set("OCI_PROFILE", profile));
    }
    assert_says(
        text(&world.set("OCI_PROFILE", "legacy").night("--trial", 1)["error"]),
        &["openssl pkcs8"],
    );

    // As a secret holds it: on one line.
    let pem = read(&world, "oci/key.pem").replace('\n', "\\n");
    world
        .set("OCI_PRIVATE_KEY", &pem)
        .set("OCI_TENANCY", "ocid1.tenancy.oc1..t")
        .set("OCI_USER", "ocid1.user.oc1..u");
    trial(world.set("OCI_FINGERPRINT", &["ab"; 16].join(":")));
    assert_says(
        text(&world.set("OCI_FINGERPRINT", "cd").night("--trial", 1)["error"]),
        &["HTTP 401", "opc-request-id request-1", "clock"],
    );
}

#[test]
fn every_kind_of_token_signs_and_is_renewed_after_a_401() {
    let Some((mut world, _oci)) = world() else {
        return;
    };
    let path = |name: &str| world.path("oci").join(name).display().to_string();
    let files = [
        ("OCI_RESOURCE_PRINCIPAL_RPST", path("token")),
        ("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM", path("key.pem")),
        (
            "OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH",
            path("service-account"),
        ),
        ("OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH", path("cert.pem")),
    ];
    world
        .env
        .extend(files.map(|(name, path)| (name.to_owned(), path)));
    world
        .set("OCI_RESOURCE_PRINCIPAL_VERSION", "2.2")
        .set("OCI_PROFILE", "SESSION");
    let (federation, cluster) = (
        world.env["OCI_TOKEN_URL"].clone(),
        read(&world, "oci/cluster-url"),
    );
    for (mode, token_url) in [
        ("config_file", &federation),
        ("resource_principal", &federation),
        ("instance_principal", &federation),
        ("oke_workload_identity", &cluster),
        ("workload_identity", &cluster),
    ] {
        world.write("oci/revoke", "");
        let calls = trial(
            world
                .set("OCI_AUTH_MODE", mode)
                .set("OCI_TOKEN_URL", token_url),
        );
        let tokens: BTreeSet<_> = calls.iter().map(|call| text(&call["keyId"])).collect();
        assert!(
            calls.len() == 6
                && tokens.len() == 1
                && tokens.iter().all(|token| token.starts_with("ST$e30.")),
            "{mode}: {tokens:?}"
        );
    }

    // With tokens that are about to end, and a run that takes a while, more than one is used.
    world.write("oci/token-life", "60");
    world
        .langfuse
        .faults(|faults| faults.delay = std::time::Duration::from_millis(500));
    world.langfuse.add(chats(DAY, 20));
    let before = oci_calls(&world).len();
    world.set("BATCH_SIZE", "2").night("--trial", 0);
    assert!(
        oci_calls(&world)[before..]
            .iter()
            .map(|call| text(&call["keyId"]).to_owned())
            .collect::<BTreeSet<_>>()
            .len()
            > 1
    );
}

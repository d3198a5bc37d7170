use secrecy::ExposeSecret;

use super::{assert_says, with};

#[test]
fn a_credential_is_a_value_then_a_variable_then_a_file() {
    let yaml = "@langfuse:
  agents:
  - agentId: a
    host: http://one
    hostEnv: HOST
    publicKeyEnv: PUBLIC
    publicKeyFile: /absent
    secretKeyEnv: UNSET
    secretKeyFile: ${KEY}
  - {agentId: b, host: 'http://b', publicKeyEnv: pk-lf-1}";
    let environment = [
        ("LANGFUSE_CREDENTIALS_CONFIG_PATH", yaml),
        ("HOST", "http://two"),
        ("PUBLIC", "pk"),
        ("KEY", "@sk-hunter2\n"),
        ("LANGFUSE_HOST", "http://global"),
        ("LANGFUSE_PUBLIC_KEY", "p"),
        ("LANGFUSE_SECRET_KEY", "s"),
    ];
    let access = with(&environment, |settings| settings.langfuse_for("a")).unwrap();
    let read = (
        access.host.as_str(),
        access.public_key.expose_secret(),
        access.secret_key.expose_secret(),
    );
    assert_eq!(read, ("http://one/", "pk", "sk-hunter2"));
    assert!(!format!("{access:?}").contains("hunter2"));
    assert!(
        !assert_says(
            with(&environment, |s| s.langfuse_for("b")),
            &["publicKeyEnv"]
        )
        .contains("pk-lf-1")
    );
    assert_says(
        with(&environment, |s| s.langfuse_for("c")),
        &["No Langfuse credentials configured for agent c"],
    );
    assert_eq!(
        with(&environment[1..], |s| s.langfuse_for("c"))
            .unwrap()
            .host
            .as_str(),
        "http://global/"
    );
}

#[test]
fn a_broken_credentials_file_is_not_quoted_back() {
    for entry in [
        "secretKey: \"hunter2",
        "secretKey:hunter2",
        "secretKey: hunter2: x",
        "secretKey: *hunter2",
        "secretKey: hunter2 x",
    ] {
        let yaml = format!(
            "@langfuse:\n  agents:\n  - agentId: a\n    host: http://h\n    \
             publicKey: p\n    {entry}\n"
        );
        let result = with(&[("LANGFUSE_CREDENTIALS_CONFIG_PATH", &yaml)], |settings| {
            settings.langfuse_for("a")
        });
        let message = assert_says(result, &["LANGFUSE_CREDENTIALS_CONFIG_PATH.yaml"]);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

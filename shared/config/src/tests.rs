use std::collections::BTreeMap;

use af_model::run::Profile;
use proptest::prelude::*;
use secrecy::ExposeSecret;
use tempfile::TempDir;

use super::*;

/// Settings from `environment`, where a value that starts with `@` is the content of a file.
fn settings(environment: &[(&str, &str)]) -> (Result<Settings>, TempDir) {
    let dir = TempDir::new().unwrap();
    let value = |name: &str, value: &str| {
        let Some(content) = value.strip_prefix('@') else {
            return value.to_owned();
        };
        let path = dir.path().join(if name == ".env" {
            name.to_owned()
        } else {
            format!("{name}.yaml")
        });
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    };
    let environment = environment
        .iter()
        .map(|(name, text)| (name.to_string(), value(name, text)))
        .collect();
    (
        Variables::read(environment, &dir.path().join(".env")).and_then(Settings::new),
        dir,
    )
}

fn with<T>(environment: &[(&str, &str)], read: impl FnOnce(&Settings) -> Result<T>) -> Result<T> {
    let (settings, _dir) = settings(environment);
    read(&settings?)
}

#[track_caller]
fn assert_says<T>(result: Result<T>, words: &[&str]) -> String {
    let Err(message) = result.map_err(|error| error.to_string()) else {
        panic!("expected an error with {words:?}")
    };
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    message
}

fn agents(yaml: &str) -> Result<Vec<Agent>> {
    with(
        &[("AGENTS_CONFIG_PATH", &format!("@{yaml}"))],
        Settings::agents,
    )
}

#[test]
fn every_file_has_a_working_built_in_copy() {
    let settings = settings(&[("LLM_PROVIDER", "mock")]).0.unwrap();
    assert_eq!(settings.agents().unwrap(), [Agent::named("default")]);
    assert_eq!(settings.identity().unwrap().len(), 6);
    assert_eq!(settings.judge().unwrap().max_tokens, 1000);
    assert_eq!(
        settings.trace_profiles().unwrap().framework.anchor,
        "agent.gateway_message"
    );
    assert!(
        settings
            .rubrics()
            .unwrap()
            .session
            .contains("conversationPrecision")
    );
    assert!(matches!(settings.destination(), Ok(Destination::OutputDir)));
}

#[test]
fn the_environment_wins_over_the_file_under_any_spelling() {
    let file = "@\u{feff}BATCH_SIZE=7\r\nEVALUATOR_MAX_ATTEMPTS=2\r\nDB_TABLE_PREFIX=team_\r\nADB_PASSWORD=hunter2\r\n";
    let settings = settings(&[(".env", file), ("EVALUATOR_BATCH_SIZE", "9")])
        .0
        .unwrap();
    assert_eq!(
        (
            settings.batch_size,
            settings.max_attempts,
            &*settings.table_prefix
        ),
        (9, 2, "TEAM")
    );
    let shown = settings.variables.show();
    assert!(shown.contains(&Shown::new(
        "BATCH_SIZE",
        9,
        "EVALUATOR_BATCH_SIZE in the environment"
    )));
    assert!(!format!("{shown:?}").contains("hunter2"));
}

#[test]
fn env_files_read_as_python_reads_them() {
    let text = "# note\n\nexport A = Pa$sw#rd # why\nB=(description= (port=1522))\nC=C:\\new\\wallet\nD='${A} x' # c\n\
                E=\"one\\n\\\"${OUTER}\\\"\ntwo\"\nF=\nG= # none\nH=${NOPE:-5}\nI=it's";
    let values = dotenv::parse(".env", text, &[("OUTER".into(), "o".into())].into()).unwrap();
    let expected = [
        "Pa$sw#rd",
        "(description= (port=1522))",
        "C:\\new\\wallet",
        "${A} x",
        "one\n\"o\"\ntwo",
        "",
        "",
        "5",
        "it's",
    ];
    assert_eq!(values.values().collect::<Vec<_>>(), expected);

    for broken in ["A=1\nKEY: hunter2", "A=1\nKEY=\"hunter2\n"] {
        let message = assert_says(
            dotenv::parse(".env", broken, &BTreeMap::new()),
            &[".env, line 2"],
        );
        assert!(!message.contains("hunter2"));
    }
}

#[test]
fn a_bad_variable_is_named_with_its_remedy() {
    assert_says(
        settings(&[("BATCH_SIZE", "0")]).0,
        &["BATCH_SIZE in the environment", "from 1 to"],
    );
    assert_says(
        settings(&[("ADB_TABLE_PREFIX", "X; DROP")]).0,
        &["ADB_TABLE_PREFIX", "letters"],
    );
    assert_says(
        with(&[("AGENTS_CONFIG_PATH", "nope.yaml")], Settings::agents),
        &["nope.yaml", "does not exist"],
    );
}

#[test]
fn agents_read_the_same_in_every_spelling() {
    let expected = Agent {
        days_back: 2,
        share: af_model::sampling::Share::new(0.1).unwrap(),
        aliases: vec!["x".into()],
        folder: "a/b".into(),
        profile: Profile::Generic,
        ..Agent::named("no")
    };
    for yaml in [
        "agents:\n- {agentId: no, daysBack: 2, percentage: 0.1, langfuse_agent_aliases: [x], gcs_prefix: a/b, trace_profile: generic}",
        "\u{feff}agents:\r\n- agent_id: no\r\n  enabled: Yes\r\n  days_back: '2'\r\n  percentage: 0,1\r\n  aliases: x\r\n  gcs_prefix: /a/b/\r\n  trace_profile: Generic\r\n",
        "Agents:\n- {AgentID: no, daysback: '${DAYS:-2}', percentage: 10%, aliases: [x], gcs-prefix: a/b, traceProfile: generic}",
    ] {
        assert_eq!(agents(yaml), Ok(vec![expected.clone()]), "{yaml}");
    }
}

#[test]
fn a_value_that_looks_like_a_number_stays_as_written() {
    let read = agents("# ação\nagents:\n- &a {agentId: 007, gcs_prefix: &p 1.10, aliases: [0x1F, 1e3, *p]}\n- {<<: *a, agentId: 1_000}").unwrap();
    assert_eq!(
        [&read[0].id, &read[0].folder, &read[1].id, &read[1].folder],
        ["007", "1.10", "1_000", "1.10"]
    );
    assert_eq!(read[1].aliases, ["0x1F", "1e3", "1.10"]);
}

#[test]
fn mistakes_in_agents_name_the_file_the_key_and_the_remedy() {
    for (fields, words) in [
        (
            "percentage: 10",
            &["agents[0].percentage", "0.1 for 10%"][..],
        ),
        (
            "percentge: 1",
            &["unknown key `percentge`", "did you mean `percentage`"],
        ),
        ("gcs_prefix: ../up", &["gcs_prefix", "`..`"]),
        ("gcs_prefix: 'a/./b'", &["gcs_prefix"]),
        (r"gcs_prefix: 'a\..\..\b'", &["backslash"]),
        ("gcs_prefix: /", &["empty name"]),
        ("gcs_prefix: trial", &["TRIAL_PREFIX"]),
        ("gcs_prefix: '${NOPE}'", &["${NOPE} is not set"]),
        ("agent_id: b", &["given twice"]),
        ("aliases: 'a, b'", &["as a list"]),
        ("enabled: [", &["not valid YAML", "line 2"]),
    ] {
        let message = assert_says(
            agents(&format!("agents:\n- {{agentId: a, {fields}}}")),
            words,
        );
        assert!(message.contains("AGENTS_CONFIG_PATH.yaml"), "{message}");
    }
    assert_says(agents("agents: [{agentId: ../a}]"), &["agentId", "letters"]);
    assert_says(agents("agents: [{agentId: a/b}]"), &["agentId", "letters"]);
    assert_says(
        agents("agents:\n- agentId:\u{a0}a\n  enabled: true"),
        &["Line 2 has a no-break space"],
    );
    assert_eq!(
        agents("agents: [{agentId: cobranc\u{327}a}]").unwrap()[0].id,
        "cobrança"
    );
    assert_says(
        agents("agents: [{agentId: a}, {agentId: A}]"),
        &["used twice"],
    );
}

#[test]
fn a_credential_is_a_value_then_a_variable_then_a_file() {
    let yaml = "@langfuse:\n  agents:\n  - agentId: a\n    host: http://one\n    hostEnv: HOST\n    publicKeyEnv: PUBLIC\n    \
                publicKeyFile: /absent\n    secretKeyEnv: UNSET\n    secretKeyFile: ${KEY}\n  - {agentId: b, host: 'http://b', publicKeyEnv: pk-lf-1}";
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
            "@langfuse:\n  agents:\n  - agentId: a\n    host: http://h\n    publicKey: p\n    {entry}\n"
        );
        let result = with(&[("LANGFUSE_CREDENTIALS_CONFIG_PATH", &yaml)], |settings| {
            settings.langfuse_for("a")
        });
        let message = assert_says(result, &["LANGFUSE_CREDENTIALS_CONFIG_PATH.yaml"]);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_profile_wins_over_the_variables() {
    let judge = with(
        &[
            (
                "LLM_PROFILES_PATH",
                "@profiles:\n  judge: {model: '${CHOSEN}', temperature: 0.2}\n  unused: {model: '${NOPE}'}",
            ),
            ("CHOSEN", "big"),
            ("LLM_PROVIDER", "oci_openai"),
            ("OCI_GENAI_MODEL_ID", "small"),
            ("OCI_GENAI_ENDPOINT", "https://genai.example.com"),
            ("OCI_GENAI_API_KEY", "k"),
            ("OCI_GENAI_COMPARTMENT_ID", "c"),
        ],
        Settings::judge,
    )
    .unwrap();
    let Api::OpenAi(endpoint) = &judge.api else {
        panic!("{:?}", judge.api)
    };
    assert_eq!(
        (&*judge.model, &judge.tuning["temperature"]),
        ("big", &0.2.into())
    );
    assert_eq!(
        endpoint.url.as_str(),
        "https://genai.example.com/openai/v1/chat/completions"
    );
    assert_eq!(endpoint.headers, [("opc-compartment-id", "c".to_owned())]);
}

#[test]
fn the_mock_judge_is_never_a_default() {
    assert_says(
        with(&[], Settings::judge),
        &["LLM_BASE_URL", "LLM_PROVIDER=mock"],
    );
}

#[test]
fn the_bucket_follows_the_environment() {
    let storage = (
        "STORAGE_CONFIG_PATH",
        "@storage: {buckets: {fqa: test, prd: old, prod: live}}",
    );
    let bucket = |env| {
        with(&[storage, ("APP_ENV", env)], |s| {
            Ok(s.bucket()?.map(|given| given.text))
        })
        .unwrap()
    };
    assert_eq!(
        [bucket("HML"), bucket("prod"), bucket("dev")],
        [Some("test".into()), Some("live".into()), None]
    );
    assert_says(
        with(&[storage, ("APP_ENV", "dev")], Settings::destination),
        &["no bucket for APP_ENV `dev`"],
    );
}

#[test]
fn a_cloud_store_needs_its_keys() {
    assert_says(
        with(&[("EXPORT_URL", "s3://b/f")], Settings::destination),
        &["AWS_ACCESS_KEY_ID is not set"],
    );
    assert_says(
        with(&[("JUDGE_GCS_BUCKET", "b")], Settings::destination),
        &["GOOGLE_APPLICATION_CREDENTIALS"],
    );
}

#[test]
fn a_fork_changes_only_the_paths_that_differ() {
    let own = (
        "TRACE_PROFILES_PATH",
        "@agent_framework: {answer: final/output.text}",
    );
    let profile = with(&[own], Settings::trace_profiles).unwrap().framework;
    assert_eq!(
        profile.answer,
        [Place {
            name: "final".into(),
            path: "output.text".into()
        }]
    );
    assert_eq!(profile.anchor, "agent.gateway_message");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_single_quoted_value_comes_back_whole(value in "[^'\r]{0,40}") {
        let values = dotenv::parse(".env", &format!("A=1\nKEY='{value}'\nB=2"), &BTreeMap::new()).unwrap();
        prop_assert_eq!((&values["KEY"], values.len()), (&value, 3));
    }
}

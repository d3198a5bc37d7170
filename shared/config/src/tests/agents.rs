use af_model::collection::{Share, TraceProfile};

use super::{assert_says, with};
use crate::{Agent, Result, Settings};

fn agents(yaml: &str) -> Result<Vec<Agent>> {
    with(
        &[("AGENTS_CONFIG_PATH", &format!("@{yaml}"))],
        Settings::agents,
    )
}

#[test]
fn agents_read_the_same_in_every_spelling() {
    let expected = Agent {
        days_back: 2,
        share: Share::new(0.1).unwrap(),
        aliases: vec!["x".into()],
        folder: "a/b".into(),
        profile: TraceProfile::Generic,
        ..Agent::named("no")
    };
    for yaml in [
        "agents:\n- {agentId: no, daysBack: 2, percentage: 0.1, \
         langfuse_agent_aliases: [x], gcs_prefix: a/b, trace_profile: generic}",
        "\u{feff}agents:\r\n- agent_id: no\r\n  enabled: Yes\r\n  days_back: '2'\r\n  \
         percentage: 0,1\r\n  aliases: x\r\n  gcs_prefix: /a/b/\r\n  trace_profile: Generic\r\n",
        "Agents:\n- {AgentID: no, daysback: '${DAYS:-2}', percentage: 10%, \
         aliases: [x], gcs-prefix: a/b, traceProfile: generic}",
    ] {
        assert_eq!(agents(yaml), Ok(vec![expected.clone()]), "{yaml}");
    }
}

#[test]
fn a_value_that_looks_like_a_number_stays_as_written() {
    let yaml = "# ação\nagents:\n\
                - &a {agentId: 007, gcs_prefix: &p 1.10, aliases: [0x1F, 1e3, *p]}\n\
                - {<<: *a, agentId: 1_000}";
    let read = agents(yaml).unwrap();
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
        ("precision: 0.95", &["agents[0].precision", "0.02 for"]),
        (
            "precision: 0.02, percentage: 1",
            &["agents[0]", "remove the other"],
        ),
        ("max_sessions: 0", &["agents[0].max_sessions", "from 1"]),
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
fn a_key_is_suggested_only_when_it_is_close() {
    let with_key = |key: &str| agents(&format!("agents: [{{agentId: a, {key}: 1}}]"));
    for (written, suggestion) in [
        ("enable", "enabled"),
        ("day_back", "daysBack"),
        ("percent", "percentage"),
        ("gsc_prefix", "gcs_prefix"),
        ("alias", "langfuse_agent_aliases"),
    ] {
        let hint = format!("did you mean `{suggestion}`?");
        assert_says(with_key(written), &[&hint]);
    }
    for written in ["model", "rules", "x", "provider", "description"] {
        let problem = format!("unknown key `{written}`. The keys here are agentId, enabled");
        let message = assert_says(with_key(written), &[&problem]);
        assert!(!message.contains("did you mean"), "{message}");
    }
}

use tempfile::TempDir;

use super::{assert_says, settings, with};
use crate::{Agent, ConfigFile, Destination, Place, Settings, Term};

#[test]
fn every_file_has_a_working_built_in_copy() {
    let settings = settings(&[("LLM_PROVIDER", "mock")]).unwrap();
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

/// This JSON goes into the fingerprint that is stored with each run. If it changed, an upgrade
/// would supersede every unfinished run.
#[test]
fn the_built_in_reading_rules_serialise_as_they_are_stored() {
    let settings = settings(&[]).unwrap();
    let profiles = serde_json::to_string(&settings.trace_profiles().unwrap()).unwrap();
    assert_eq!(profiles, include_str!("trace_profiles.json").trim_end());
    let identity = serde_json::to_string(&settings.identity().unwrap()).unwrap();
    assert_eq!(identity, include_str!("identity.json").trim_end());
}

#[test]
fn a_teams_names_are_added_to_the_built_in_ones_and_an_agents_to_the_teams() {
    let file = "@{vocabulary: {customer_roles: [caller, user, not guest]}, \
        generic: {answer: [fala]}, profiles: {voice: {vocabulary: {customer_roles: [ani]}}}}";
    let team = with(&[("TRACE_PROFILES_PATH", file)], Settings::trace_profiles).unwrap();
    let roles = team.vocabulary.names(Term::CustomerRoles);
    assert_eq!(roles[..3], ["caller", "user", "human"]);
    assert!(!team.vocabulary.lists(Term::CustomerRoles, "guest"));

    let voice = team.clone().of_agent(Some("voice")).unwrap();
    assert_eq!(
        voice.vocabulary.names(Term::CustomerRoles)[..2],
        ["ani", "caller"]
    );
    assert_eq!(voice.generic.answer, ["fala"]);
    assert_says(team.of_agent(Some("vioce")), &["`vioce`", "generic, voice"]);
}

#[test]
fn only_a_name_that_changes_something_changes_the_fingerprint() {
    let stored = |file| {
        let profiles = with(&[("TRACE_PROFILES_PATH", file)], Settings::trace_profiles);
        serde_json::to_string(&profiles.unwrap()).unwrap()
    };
    let built_in = include_str!("trace_profiles.json").trim_end();
    assert_eq!(stored("@vocabulary: {role: [Speaker]}"), built_in);
    assert_ne!(stored("@vocabulary: {role: [quem]}"), built_in);
    assert_ne!(stored("@files: {date_order: day_first}"), built_in);
}

#[test]
fn a_broken_file_stops_only_those_who_need_it() {
    let environment = [
        ("AGENTS_CONFIG_PATH", "@agents: ["),
        ("LLM_PROVIDER", "mock"),
    ];
    assert_says(with(&environment, Settings::agents), &["not valid YAML"]);
    assert!(with(&environment, Settings::judge).is_ok());
    assert!(with(&environment, Settings::rubrics).is_ok());
}

#[test]
fn each_file_is_read_once_for_settings_and_their_clones() {
    let folder = TempDir::new().unwrap();
    let config_dir = folder.path().to_str().unwrap();
    let environment = [("CONFIG_DIR", config_dir), ("LLM_PROVIDER", "mock")];
    let settings_in_use = settings(&environment).unwrap();

    // The files are written after the settings are made, which shows that they are read lazily.
    let credentials =
        "langfuse: {agents: [{agentId: a, host: 'http://h', publicKey: p, secretKey: s}]}";
    let write_files = |content: &dyn Fn(ConfigFile) -> &'static str| {
        for file in ConfigFile::ALL
            .into_iter()
            .filter(|file| *file != ConfigFile::POLICY)
        {
            let path = file.expected_path(&settings_in_use.variables);
            std::fs::create_dir_all(std::path::Path::new(&path).parent().unwrap()).unwrap();
            std::fs::write(path, content(file)).unwrap();
        }
    };
    write_files(&|file| file.built_in.unwrap_or(credentials));
    assert_eq!(read_everything(&settings_in_use.clone()), [true; 10]);

    write_files(&|_| "broken: [");
    assert_eq!(read_everything(&settings_in_use), [true; 10]);
    assert_eq!(
        read_everything(&settings(&environment).unwrap()),
        [false; 10]
    );
}

/// Calls the methods that read a configuration file, and returns whether each one succeeded.
fn read_everything(settings: &Settings) -> [bool; 10] {
    [
        settings.chosen_agents(&[]).is_ok(),
        settings.langfuse_for("a").is_ok(),
        settings.destination().is_ok(),
        settings.identity().is_ok(),
        settings.judge().is_ok(),
        settings.judge_provider().is_ok(),
        settings.billing().is_ok(),
        settings.rubrics().is_ok(),
        settings.own_metrics().is_ok(),
        settings.trace_profiles().is_ok(),
    ]
}

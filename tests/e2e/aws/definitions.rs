//! The definitions and the template, read as documents.

use af_model::fault::FaultKind;

use super::*;

fn tasks() -> Vec<State> {
    let mut states = states_of_both_machines();
    states.retain(|state| state.fields["Type"] == "Task");
    states
}

#[test]
fn every_task_has_a_time_limit_and_jittered_retries() {
    for State { name, fields } in tasks() {
        assert!(fields["TimeoutSeconds"].is_u64(), "{name}");
        for retry in array(&fields["Retry"]) {
            assert_eq!(retry["JitterStrategy"], "FULL", "{name}");
            for error in array(&retry["ErrorEquals"]) {
                assert_is_a_known_error(text(error));
            }
        }
    }
}

/// Asserts that the name is AWS's, which has a dot, or is spelled as the functions spell it.
fn assert_is_a_known_error(error: &str) {
    if !error.contains('.') {
        assert_eq!(error.parse::<FaultKind>().unwrap().as_str(), error);
    }
}

/// Returns how many hours all the attempts of a retry rule wait, on average.
fn expected_hours(retry: &Value) -> f64 {
    let mut wait = number(&retry["IntervalSeconds"]);
    let mut seconds = 0.0;
    for _ in 0..retry["MaxAttempts"].as_u64().unwrap() {
        seconds += wait.min(number(&retry["MaxDelaySeconds"]));
        wait *= number(&retry["BackoffRate"]);
    }
    // Full jitter waits half as long on average.
    seconds / 2.0 / 3600.0
}

#[test]
fn an_outage_is_retried_for_about_three_hours() {
    for State { name, fields } in tasks() {
        if fields.get("Catch").is_some() {
            continue;
        }
        let is_for_outages = |retry: &&Value| retry["ErrorEquals"][0] == "Outage";
        let retry = array(&fields["Retry"]).iter().find(is_for_outages).unwrap();
        let hours = expected_hours(retry);
        assert!((3.0..3.5).contains(&hours), "{name}: {hours}");
    }
}

#[test]
fn the_agent_machine_catches_nothing_before_the_file_and_tells_the_judge_how_many_share_it() {
    let agent = definition("agent");
    for State { name, fields } in states(&agent) {
        assert_eq!(fields.get("Catch").is_some(), name == "Problems", "{name}");
    }
    let run = definition("run");
    let agents = &run["States"]["Agents"];
    let batches = &agent["States"]["Batches"];
    let told = &batches["ItemProcessor"]["States"]["Judge"]["Parameters"]["Payload"];
    assert_eq!(told["batches_at_once"], batches["MaxConcurrency"]);
    assert_eq!(told["agents_at_once"], agents["MaxConcurrency"]);
    assert_eq!(told["agents_at_once"], af_settle::execution::AGENTS_AT_ONCE);
}

/// Returns the lines of one resource of the template, which end at a blank line.
fn resource<'a>(template: &'a str, name: &str) -> &'a str {
    let (_, rest) = template.split_once(&format!("\n  {name}:\n")).unwrap();
    rest.split("\n\n").next().unwrap()
}

#[test]
fn the_template_deploys_every_function_and_fills_every_placeholder() {
    let template = read_project("infra/template.yaml");
    for (machine, resource_name) in [("agent", "AgentMachine"), ("run", "RunMachine")] {
        let resource = resource(&template, resource_name);
        for after_opening in definition_text(machine).split("${").skip(1) {
            let (name, _) = after_opening.split_once('}').unwrap();
            assert_says(resource, &[&format!("{name}: !GetAtt {name}.Arn")]);
        }
    }
    for function in FUNCTIONS {
        let heading = format!("\n  {}:\n", placeholder(function));
        let package = format!("lambda/{function}/bootstrap.zip");
        assert_says(&template, &[&heading, &package]);
    }
}

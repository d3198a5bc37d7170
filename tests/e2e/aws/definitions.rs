//! The definitions and the template, read as documents.

use af_model::fault::FaultKind;

use super::*;

fn tasks() -> Vec<(String, Value)> {
    let mut states = [states(&definition("run")), states(&definition("agent"))].concat();
    states.retain(|(_, state)| state["Type"] == "Task");
    states
}

#[test]
fn every_task_has_a_time_limit_and_jittered_retries() {
    for (name, task) in tasks() {
        let retries = task["Retry"].as_array().unwrap();
        assert!(
            task["TimeoutSeconds"].is_u64()
                && retries
                    .iter()
                    .all(|retry| retry["JitterStrategy"] == "FULL"),
            "{name}"
        );
        // Our own errors have no dot in their names.
        let errors = retries
            .iter()
            .flat_map(|retry| retry["ErrorEquals"].as_array().unwrap())
            .map(text);
        assert!(
            errors
                .filter(|error| !error.contains('.'))
                .all(|error| error.parse::<FaultKind>().unwrap().as_str() == error)
        );
    }
}

#[test]
fn an_outage_is_retried_for_about_three_hours() {
    for (name, task) in tasks()
        .into_iter()
        .filter(|(_, task)| task.get("Catch").is_none())
    {
        let retry = task["Retry"]
            .as_array()
            .unwrap()
            .iter()
            .find(|retry| retry["ErrorEquals"][0] == "Outage")
            .unwrap();
        let number = |key: &str| retry[key].as_f64().unwrap();
        let longest = |n| {
            (number("IntervalSeconds") * number("BackoffRate").powi(n))
                .min(number("MaxDelaySeconds"))
        };
        // Full jitter waits half as long on average.
        let hours = (0..number("MaxAttempts") as i32).map(longest).sum::<f64>() / 2.0 / 3600.0;
        assert!((3.0..3.5).contains(&hours), "{name}: {hours}");
    }
}

#[test]
fn the_agent_machine_catches_nothing_and_tells_the_judge_how_many_share_it() {
    let (agent, run) = (definition("agent"), definition("run"));
    assert!(
        states(&agent)
            .iter()
            .all(|(_, state)| state.get("Catch").is_none())
    );
    let batches = &agent["States"]["Batches"];
    let told = &batches["ItemProcessor"]["States"]["Judge"]["Parameters"]["Payload"];
    assert_eq!(
        (&told["batches_at_once"], &told["agents_at_once"]),
        (
            &batches["MaxConcurrency"],
            &run["States"]["Agents"]["MaxConcurrency"]
        )
    );
    assert_eq!(told["agents_at_once"], af_settle::execution::AGENTS_AT_ONCE);
}

#[test]
fn the_template_deploys_every_function_and_fills_every_placeholder() {
    let template = crate::docs::page("infra/template.yaml");
    for (machine, resource) in [
        ("agent", "\n  AgentMachine:\n"),
        ("run", "\n  RunMachine:\n"),
    ] {
        let resource = template
            .split_once(resource)
            .unwrap()
            .1
            .split("\n\n")
            .next()
            .unwrap();
        for placeholder in crate::docs::page(&format!("statemachine/{machine}.asl.json"))
            .split("${")
            .skip(1)
        {
            let name = placeholder.split('}').next().unwrap();
            assert_says(resource, &[&format!("{name}: !GetAtt {name}.Arn")]);
        }
    }
    for name in FUNCTIONS {
        assert_says(
            &template,
            &[
                &format!("\n  {}:\n", placeholder(name)),
                &format!("lambda/{name}/bootstrap.zip"),
            ],
        );
    }
}

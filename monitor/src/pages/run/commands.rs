//! Writes the commands that resume a run which has stopped.

use af_model::run::{Plan, RunKind, SourceKind};

/// The ways to resume a run.
pub struct ResumeCommands {
    /// The command that resumes it on the machine where it is typed.
    pub local: String,
    /// The command that has Step Functions resume it, which only a nightly run has.
    pub on_aws: Option<String>,
}

impl ResumeCommands {
    /// Returns the commands for a run with this plan.
    pub fn new(plan: &Plan) -> Self {
        let agent_id = &plan.agent_id;
        let options = input_options(plan);
        let run_day = format!(
            "af-evaluator run-agents --agent-id {agent_id} --date {}{options}",
            plan.day
        );
        match plan.kind {
            RunKind::Nightly => Self {
                local: run_day,
                on_aws: Some(format!("af-evaluator sfn redrive --agent-id {agent_id}")),
            },
            RunKind::Trial => Self {
                local: format!("{run_day} --trial"),
                on_aws: None,
            },
            RunKind::LedgerOnly => Self {
                local: format!("{run_day} --ledger-only"),
                on_aws: None,
            },
            RunKind::Manual => {
                let start = plan.window.start.to_rfc3339();
                let end = plan.window.end.to_rfc3339();
                Self {
                    local: format!("af-evaluator run {start} {end}{options}"),
                    on_aws: None,
                }
            }
        }
    }
}

/// Writes the options that select the same conversations again, each with a space before it.
fn input_options(plan: &Plan) -> String {
    let mut options = String::new();
    if plan.source != SourceKind::Langfuse {
        options += &format!(" --source {}", plan.source);
    }
    if let Some(input) = &plan.input {
        options += &format!(" --input {}", shell_quote(input));
    }
    if let Some(limit) = plan.limit {
        options += &format!(" --limit {limit}");
    }
    options
}

/// Quotes text so that a POSIX shell reads it as one word, and expands nothing in it.
fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use af_model::time::Window;
    use chrono_tz::UTC;

    use super::*;

    #[test]
    fn a_command_repeats_the_options_of_its_run() {
        let day = "2026-08-13".parse().unwrap();
        let mut plan = Plan::new("billing", SourceKind::File, day, Window::of_day(day, UTC));
        plan.input = Some("it's $HOME.csv".to_owned());
        plan.limit = Some(5);
        let options = r"--source file --input 'it'\''s $HOME.csv' --limit 5";

        let trial = ResumeCommands::new(&plan);
        let run_day = "af-evaluator run-agents --agent-id billing --date 2026-08-13";
        assert_eq!(trial.local, format!("{run_day} {options} --trial"));
        assert_eq!(trial.on_aws, None);

        plan.kind = RunKind::Manual;
        let manual = ResumeCommands::new(&plan);
        let period = "2026-08-13T00:00:00+00:00 2026-08-14T00:00:00+00:00";
        assert_eq!(manual.local, format!("af-evaluator run {period} {options}"));
    }
}

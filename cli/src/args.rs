//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use af_config::Variables;
use af_model::conversation::Level;
use af_model::ids::RunId;
use af_model::run::SourceKind;
use af_model::time::parse_day;
use chrono::NaiveDate;
use clap::builder::ArgPredicate;
use clap::{Parser, Subcommand};

use crate::commands::ScoreChoice;

/// Judges a day of an AI agent's conversations with an LLM, and delivers one file.
///
/// Settings come from the environment, then .env, then the files under configs/. For the judge,
/// the chosen LLM profile comes before all of those.
/// Exit status: 0 all published, 1 an agent failed, 2 bad usage or settings.
#[derive(Debug, Parser)]
#[command(name = "af-evaluator", version)]
pub struct Args {
    /// Print JSON on standard output. Logs and progress always go to standard error
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run the whole job on bundled conversations, with no account or service
    Demo {
        /// Use the model that the LLM_* settings name, in place of the mock judge
        #[arg(long)]
        real_judge: bool,
    },
    /// The nightly job: judge each enabled agent's day and publish its file
    RunAgents(RunAgentsArgs),
    /// Judge every session of a period into the ledger, with no file and no audit
    Run(RunArgs),
    /// List recent runs
    Runs {
        #[arg(long, default_value_t = 20)]
        limit: u64,
    },
    /// Show a run's state and its latest events
    Progress {
        run_id: RunId,
        /// How many events to show
        #[arg(long, default_value_t = 20)]
        events: u64,
    },
    /// Show a run's problems and metrics, compare a day's agents, or write out every result
    Report(ReportArgs),
    /// Say whether run B scores better than run A, or one release better than another
    Compare(CompareArgs),
    /// Write a random sample of a run as a sheet for people to score
    Label(LabelArgs),
    /// Measure the judge against people's labels, or against another judge
    Calibrate(CalibrateArgs),
    /// Serve the read-only web monitor
    Monitor {
        /// Any address but loopback needs MONITOR_PASSWORD, or MONITOR_BEHIND_AUTH_PROXY=true
        #[arg(long, default_value = "127.0.0.1")]
        host: String,
        #[arg(long, default_value_t = 8080)]
        port: u16,
    },
    /// Show what is read from a trace or a few sessions, and the exact prompts, with no judge call
    Inspect(InspectArgs),
    /// Show every setting and where it comes from, with secrets hidden
    ShowConfig {
        /// Print only the built-in copy of a settings file, such as trace_profiles.yaml
        #[arg(long, value_name = "FILE")]
        built_in: Option<String>,
    },
    /// Try each configured service for each agent, and say how to fix what fails
    Doctor(DoctorArgs),
    /// Start, inspect or redrive a night on AWS Step Functions
    Sfn(SfnArgs),
    /// Write a commented starter configuration into this folder
    Init,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Remove conversation text and rationales, by age or by session, and keep the scores
    Purge(PurgeArgs),
    /// Create the ledger's tables, or add what they lack
    InitDb,
    /// Delete every run and result, and create the tables again
    ResetDb {
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
pub struct PurgeArgs {
    /// Days since the run began or its period ended, as 90 or 90d
    #[arg(long, value_name = "DAYS", value_parser = parse_days)]
    pub older_than: Option<u16>,
    /// A session's id, in the source or in the file; repeat it for more sessions
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub session: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct RunAgentsArgs {
    #[command(flatten)]
    pub night: NightArgs,
    /// The first of several days to judge, one after another
    #[arg(long, value_name = "DAY", value_parser = parse_day, requires = "to", conflicts_with = "date")]
    pub from: Option<NaiveDate>,
    /// The last of those days, which is included
    #[arg(long, value_name = "DAY", value_parser = parse_day, requires = "from")]
    pub to: Option<NaiveDate>,
    /// Judge again for the trends, and write no file and nothing to Langfuse
    #[arg(long, conflicts_with_all = ["force", "trial", "limit"])]
    pub ledger_only: bool,
    /// Show the sample and an estimate of the bill, and judge nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub progress: ProgressArgs,
}

#[derive(Debug, clap::Args)]
pub struct ReportArgs {
    /// Without one, the agents of a day are compared, or the days from --from to --to are pooled
    #[arg(conflicts_with = "from")]
    pub run_id: Option<RunId>,
    /// The day to compare [default: the latest]
    #[arg(long, value_parser = parse_day, conflicts_with_all = ["run_id", "from"])]
    pub date: Option<NaiveDate>,
    #[command(flatten)]
    pub period: PeriodArgs,
    /// Show every problem, example, finding and table, not only what fits a screen
    #[arg(long, conflicts_with = "results")]
    pub all: bool,
    /// Write every result, with its rationale, to standard output
    #[arg(long, value_name = "FORMAT", requires = "run_id")]
    pub results: Option<ResultsFormat>,
    /// Write the masked conversations to standard output, as `run --input` reads them
    #[arg(long, requires = "run_id", conflicts_with_all = ["results", "all"])]
    pub conversations: bool,
    /// Write only the conversations that have this problem
    #[arg(long, value_name = "ID", requires = "conversations")]
    pub problem: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct CompareArgs {
    /// The id of the run to compare with; with --by, a value of that dimension
    pub a: String,
    /// The id of the run, or the value, that is being tested
    pub b: String,
    /// Compare two values of this dimension, such as release, over the days from --from to --to
    #[arg(long, value_name = "DIMENSION", requires = "from")]
    pub by: Option<String>,
    #[command(flatten)]
    pub period: PeriodArgs,
    /// Exit with 1 if B is clearly worse on any metric, or is incomplete
    #[arg(long)]
    pub fail_if_worse: bool,
    /// Compare even scores that different judges gave
    #[arg(long)]
    pub allow_different_judges: bool,
}

#[derive(Debug, clap::Args)]
pub struct PeriodArgs {
    /// The first day
    #[arg(long, value_name = "DAY", value_parser = parse_day, requires = "to")]
    pub from: Option<NaiveDate>,
    /// The last day, which is included
    #[arg(long, value_name = "DAY", value_parser = parse_day, requires = "from")]
    pub to: Option<NaiveDate>,
    /// Only this agent's days
    #[arg(long, requires = "from")]
    pub agent_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ResultsFormat {
    Csv,
    Jsonl,
}

#[derive(Debug, clap::Args)]
pub struct LabelArgs {
    pub run_id: RunId,
    /// How many sessions to draw
    #[arg(long, value_name = "N", default_value = "30")]
    pub sessions: NonZeroUsize,
    /// Another seed draws another sample
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// It must not exist yet [default: labels-RUN_ID.csv]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// A spreadsheet that writes decimal commas, as in Brazil, expects ';'
    #[arg(long, default_value = ",", value_parser = parse_separator)]
    pub separator: u8,
}

#[derive(Debug, clap::Args)]
pub struct CalibrateArgs {
    /// A sheet of labels, from `label` or keyed by trace id; or labelled conversations as JSON
    /// Lines, which are then judged
    #[arg(required_unless_present = "score", conflicts_with = "score")]
    pub file: Option<PathBuf>,
    /// Take labels from Langfuse's scores of this name, such as stars=inferredCsiScore:1..5; may be
    /// repeated
    #[arg(long, value_name = "NAME=METRIC[:LOW..HIGH]")]
    pub score: Vec<ScoreChoice>,
    /// The run that the labels are about
    #[arg(long, value_name = "RUN_ID", conflicts_with = "from")]
    pub run: Option<RunId>,
    /// The first of the days that the labels are about
    #[arg(long, value_name = "DAY", value_parser = parse_day, requires = "to")]
    pub from: Option<NaiveDate>,
    /// The last of those days, which is included
    #[arg(long, value_name = "DAY", value_parser = parse_day, requires = "from")]
    pub to: Option<NaiveDate>,
    /// The agent of those days; for labelled conversations, the agent whose judge is tried
    #[arg(long)]
    pub agent_id: Option<String>,
    /// The labelled sessions were drawn at random, so the run's means can be corrected by them
    #[arg(long)]
    pub random_sample: bool,
    /// Also try a second judge, which differs by this variable, such as JUDGE_MODE=session; may be
    /// repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    pub against: Vec<(String, String)>,
    /// Judge only the first N sessions
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// Measure only the verdicts on turns, or only those on sessions
    #[arg(long, value_parser = Level::from_noun)]
    pub level: Option<Level>,
}

#[derive(Debug, clap::Args)]
pub struct DoctorArgs {
    /// Only this agent; may be repeated
    #[arg(long)]
    pub agent_id: Vec<String>,
    /// The day to look at [default: each agent's daysBack]
    #[arg(long, value_parser = parse_day)]
    pub date: Option<NaiveDate>,
    #[command(flatten)]
    pub from: SourceArgs,
}

#[derive(Debug, clap::Args)]
pub struct SfnArgs {
    /// The `run` state machine [default: STATE_MACHINE_ARN]
    #[arg(long, global = true, value_name = "ARN")]
    pub state_machine: Option<String>,
    #[command(subcommand)]
    pub command: SfnCommand,
}

#[derive(Debug, Subcommand)]
pub enum SfnCommand {
    /// Start a night
    Start {
        #[command(flatten)]
        night: NightArgs,
        /// Wait for it to end, and show how it did
        #[arg(long)]
        wait: bool,
    },
    /// Show each agent's state, the step that failed and why
    Status {
        /// A name or an ARN [default: the latest]
        execution: Option<String>,
    },
    /// Resume a failed night at the steps that failed
    Redrive {
        /// A name or an ARN [default: the latest]
        execution: Option<String>,
        /// Redrive only this agent's execution
        #[arg(long)]
        agent_id: Option<String>,
        /// Wait for it to end, and show how it did
        #[arg(long)]
        wait: bool,
    },
}

#[derive(Debug, clap::Args)]
pub struct NightArgs {
    /// Only this agent; may be repeated
    #[arg(long)]
    pub agent_id: Vec<String>,
    /// The day to judge, like 2026-08-13 [default: each agent's daysBack, and its missed or
    /// unfinished days of the past week]
    #[arg(long, value_parser = parse_day)]
    pub date: Option<NaiveDate>,
    /// Judge a published day again and replace its file
    #[arg(long)]
    pub force: bool,
    /// Rehearse: do everything, but publish under the trial prefix and leave the day open
    #[arg(long)]
    pub trial: bool,
    #[command(flatten)]
    pub selection: SelectionArgs,
}

#[derive(Debug, clap::Args)]
pub struct RunArgs {
    /// Like 2026-08-12T00:00:00, in the evaluator's zone unless it has an offset [default: all of
    /// yesterday]
    #[arg(value_name = "PERIOD_START", conflicts_with = "period_start")]
    pub start: Option<String>,
    /// Exclusive, except that 23:59:59 means the end of that day
    #[arg(value_name = "PERIOD_END", conflicts_with = "period_end")]
    pub end: Option<String>,
    /// The same as PERIOD_START
    #[arg(long)]
    pub period_start: Option<String>,
    /// The same as PERIOD_END
    #[arg(long)]
    pub period_end: Option<String>,
    /// Use this agent's judge, Langfuse project and rules for reading
    #[arg(long)]
    pub agent_id: Option<String>,
    #[command(flatten)]
    pub selection: SelectionArgs,
    #[command(flatten)]
    pub progress: ProgressArgs,
}

#[derive(Debug, clap::Args)]
pub struct SelectionArgs {
    #[command(flatten)]
    pub from: SourceArgs,
    /// Judge only the first N sampled sessions. With run-agents, this makes a trial
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// Ask the judge for every verdict, even one that an earlier run has
    #[arg(long)]
    pub fresh: bool,
}

#[derive(Debug, clap::Args)]
pub struct SourceArgs {
    /// Where conversations come from: langfuse, file, agent_framework or mock
    #[arg(
        long,
        default_value = "langfuse",
        default_value_if("input", ArgPredicate::IsPresent, "file")
    )]
    pub source: SourceKind,
    /// For --source file: a file, a folder, or an s3:// or gs:// address
    #[arg(long, value_name = "PATH_OR_URL")]
    pub input: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct InspectArgs {
    /// A trace's id [default: a few sessions]
    pub trace: Option<String>,
    /// A session's id
    #[arg(long, conflicts_with = "trace")]
    pub session: Option<String>,
    /// How many sessions to show
    #[arg(long, value_name = "N", default_value = "3")]
    pub sessions: NonZeroUsize,
    /// [default: the first enabled agent]
    #[arg(long)]
    pub agent_id: Option<String>,
    /// The day to look in [default: the agent's daysBack, or all of --input]
    #[arg(long, value_parser = parse_day)]
    pub date: Option<NaiveDate>,
    #[command(flatten)]
    pub from: SourceArgs,
}

#[derive(Debug, clap::Args)]
pub struct ProgressArgs {
    /// Show progress on standard error [default]
    #[arg(long, overrides_with = "no_show_progress")]
    show_progress: bool,
    /// Show no progress
    #[arg(long)]
    pub no_show_progress: bool,
}

fn parse_separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        [byte @ (b',' | b';' | b'\t')] => Ok(*byte),
        _ => Err("use a comma, a semicolon or a tab"),
    }
}

fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    const REMEDY: &str = "use NAME=VALUE, with a name that `show-config` lists";
    let (spelling, value) = text.split_once('=').ok_or(REMEDY)?;
    let name = Variables::known_as(spelling).ok_or(REMEDY)?;
    Ok((name.to_owned(), value.to_owned()))
}

fn parse_days(text: &str) -> Result<u16, &'static str> {
    let digits = text.trim_end_matches("days").trim_end_matches('d').trim();
    digits
        .parse()
        .map_err(|_| "use a number of days, like 90 or 90d")
}

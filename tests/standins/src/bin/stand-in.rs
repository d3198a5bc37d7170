//! Starts a stand-in by hand, to try the evaluator without a Langfuse or a model.
#![expect(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "this is a command-line tool"
)]

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use af_standins::days::{Shape, seeded_sessions};
use af_standins::langfuse::{Data, Faults, Langfuse, PUBLIC_KEY, SECRET_KEY, Version};
use af_standins::llm::{API_KEY, Answer, Caching, Llm, Spread};
use chrono::{NaiveDate, TimeDelta, Utc};
use clap::{Args, Parser};

/// Rows take far more memory as JSON trees than in the server, so a day is loaded in parts.
const SESSIONS_PER_LOAD: usize = 50;
/// Each part sorts the whole table again, so a large day is loaded in larger parts.
const MAX_LOADS: usize = 25;

/// Serves a stand-in on 127.0.0.1 until it is killed, and prints the variables that point to it.
#[derive(Parser)]
#[command(name = "stand-in")]
enum Command {
    /// Langfuse's public API
    Langfuse(Box<LangfuseArgs>),
    /// An OpenAI-compatible chat endpoint that gives fixed scores
    Llm(LlmArgs),
}

#[derive(Args)]
struct LangfuseArgs {
    /// The major version of Langfuse to imitate
    #[arg(long, default_value = "3")]
    version: Version,
    /// 0 takes any free port
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// A folder with traces.jsonl[.gz] and observations.jsonl[.gz]
    #[arg(long, value_name = "DIR")]
    #[arg(conflicts_with_all = ["sessions", "date", "shape", "agent", "seed"])]
    data: Option<PathBuf>,
    /// Invent a day with this many sessions
    #[arg(long, value_name = "N", required_unless_present = "data")]
    sessions: Option<usize>,
    /// The São Paulo day to invent [default: yesterday]
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<NaiveDate>,
    /// What the invented traces look like
    #[arg(long, default_value = "generic")]
    shape: Shape,
    /// The agent id on the invented traces; repeat it to invent that many sessions for each agent
    #[arg(long, default_value = "billing")]
    agent: Vec<String>,
    /// The same seed invents the same day
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    faults: FaultArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Faults")]
struct FaultArgs {
    /// Report this many more rows than there are
    #[arg(long, value_name = "N", default_value_t = 0)]
    count_overshoot: usize,
    /// Drop the filter and fields parameters, as an old v3 does
    #[arg(long)]
    ignore_filter: bool,
    /// Time out on a wider time range
    #[arg(long, value_name = "N")]
    max_window_secs: Option<u64>,
    /// Refuse a higher limit as too large
    #[arg(long, value_name = "N")]
    max_limit: Option<usize>,
    /// Time out on a longer list of ids
    #[arg(long, value_name = "N")]
    max_ids: Option<usize>,
    /// Time out on a page that skips more rows
    #[arg(long, value_name = "N")]
    max_offset: Option<usize>,
    /// Answer every nth read with 429
    #[arg(long, value_name = "N")]
    throttle_every: Option<usize>,
    /// Answer every nth read with 502
    #[arg(long, value_name = "N")]
    fail_every: Option<usize>,
    /// Answer everything with 503
    #[arg(long)]
    down: bool,
    /// Refuse every trace that is written
    #[arg(long)]
    refuse_writes: bool,
    /// On v4, do only what the newest SDK says that servers do
    #[arg(long)]
    newest_api: bool,
    /// On v4, refuse the old lists with this status, such as Langfuse Cloud's 410
    #[arg(long, value_name = "STATUS")]
    old_routes_status: Option<u16>,
    /// Time out on a request with more scores
    #[arg(long, value_name = "N")]
    max_scores: Option<usize>,
    /// On v4, list an older version of every row too
    #[arg(long)]
    duplicate_rows: bool,
    /// Wait before every answer
    #[arg(long, value_name = "N", default_value_t = 0)]
    delay_ms: u64,
    /// A folder like --data, whose rows arrive late
    #[arg(long, value_name = "DIR")]
    late_data: Option<PathBuf>,
    /// The read after which the late rows arrive
    #[arg(long, value_name = "N", default_value_t = 1, requires = "late_data")]
    late_after: usize,
}

#[derive(Args)]
struct LlmArgs {
    /// 0 takes any free port
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Wait before every answer
    #[arg(long, value_name = "N", default_value_t = 0)]
    delay_ms: u64,
    /// Vary that wait from call to call, up to this
    #[arg(long, value_name = "N")]
    max_delay_ms: Option<u64>,
    /// How the waits vary
    #[arg(long, default_value = "uniform", requires = "max_delay_ms")]
    spread: Spread,
    /// Answer this share of the calls with 429, whatever the load
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    throttle_share: f64,
    /// Requests a second, beyond which the answer is 429
    #[arg(long, value_name = "N")]
    quota: Option<u32>,
    /// Halve that quota this long after the first call
    #[arg(long, value_name = "N")]
    halve_after_secs: Option<u64>,
    /// Prompt tokens a second, beyond which the answer is 429
    #[arg(long, value_name = "N")]
    tokens: Option<u64>,
    /// Serve so many calls at a time, and queue the rest
    #[arg(long, value_name = "N")]
    slots: Option<usize>,
    /// Cache prompts' prefixes from 1,024 tokens
    #[arg(long)]
    cache: bool,
    /// Give this text in reply to every call, in place of a verdict
    #[arg(long, value_name = "TEXT")]
    reply: Option<String>,
    /// Find a fault in this percentage of the turns that are judged alone, and group those faults
    #[arg(long, value_name = "N", conflicts_with = "reply")]
    fault_percent: Option<u64>,
}

fn main() -> ExitCode {
    let served = match Command::parse() {
        Command::Langfuse(args) => serve_langfuse(*args),
        Command::Llm(args) => serve_llm(args),
    };
    if let Err(error) = served {
        eprintln!("error: {error}");
    }
    // A server that starts never returns.
    ExitCode::FAILURE
}

fn serve_langfuse(args: LangfuseArgs) -> io::Result<()> {
    let faults = args.faults.load()?;
    let data = match args.data {
        Some(folder) => Data::from_dir(folder)?,
        None => Data::default(),
    };
    let langfuse = Langfuse::serve(args.version, data, args.port)?;
    if let Some(count) = args.sessions {
        let date = args.date.unwrap_or_else(yesterday_in_sao_paulo).to_string();
        let part = SESSIONS_PER_LOAD.max(count / MAX_LOADS);
        for agent in &args.agent {
            let mut sessions = seeded_sessions(args.seed, &date, agent, args.shape).take(count);
            for _ in 0..count.div_ceil(part) {
                langfuse.add(sessions.by_ref().take(part).collect());
            }
            eprintln!("Invented {count} sessions of agent {agent} on {date}.");
        }
    }
    langfuse.faults(|current| *current = faults);
    print_variables_and_wait(&[
        ("LANGFUSE_HOST", &langfuse.url()),
        ("LANGFUSE_PUBLIC_KEY", PUBLIC_KEY),
        ("LANGFUSE_SECRET_KEY", SECRET_KEY),
    ])
}

fn serve_llm(args: LlmArgs) -> io::Result<()> {
    let llm = Llm::serve(args.port)?;
    let delay = Duration::from_millis(args.delay_ms);
    match args.max_delay_ms {
        Some(max) => llm.vary_delay(delay..=Duration::from_millis(max), args.spread),
        None => llm.delay(delay),
    }
    llm.throttle_at_random(args.throttle_share);
    llm.quota(args.quota);
    llm.halve_quota_after(args.halve_after_secs.map(Duration::from_secs));
    llm.token_quota(args.tokens);
    llm.slots(args.slots);
    if let Some(reply) = args.reply {
        llm.script(move |_| Some(Answer::text(&reply)));
    }
    if let Some(percent) = args.fault_percent {
        llm.script(move |call| Answer::finding_faults(call, percent));
    }
    if args.cache {
        llm.cache(Caching::Automatic);
    }
    print_variables_and_wait(&[
        ("LLM_PROVIDER", "openai_compatible"),
        ("LLM_BASE_URL", &llm.url()),
        ("LLM_MODEL", "stand-in"),
        ("LLM_API_KEY", API_KEY),
    ])
}

fn print_variables_and_wait(variables: &[(&str, &str)]) -> ! {
    for (name, value) in variables {
        println!("export {name}={value}");
    }
    loop {
        std::thread::park();
    }
}

fn yesterday_in_sao_paulo() -> NaiveDate {
    (Utc::now() - TimeDelta::hours(3) - TimeDelta::days(1)).date_naive()
}

impl FaultArgs {
    fn load(self) -> io::Result<Faults> {
        let late = match self.late_data {
            Some(folder) => Some((self.late_after, Data::from_dir(folder)?)),
            None => None,
        };
        let mut faults = Faults {
            count_overshoot: self.count_overshoot,
            ignore_filter: self.ignore_filter,
            max_window: self.max_window_secs.map(Duration::from_secs),
            max_limit: self.max_limit,
            max_ids: self.max_ids,
            max_offset: self.max_offset,
            throttle_every: self.throttle_every,
            fail_every: self.fail_every,
            down: self.down,
            refuse_writes: self.refuse_writes,
            duplicate_rows: self.duplicate_rows,
            delay: Duration::from_millis(self.delay_ms),
            late,
            old_routes_status: self.old_routes_status,
            max_scores: self.max_scores,
            ..Faults::default()
        };
        if self.newest_api {
            faults.follow_newest_api();
        }
        Ok(faults)
    }
}

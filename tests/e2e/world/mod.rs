//! A folder with its own Langfuse and its own judge, in which the binary is run.

mod process;
mod samples;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use af_standins::langfuse::{self, Data, Langfuse, Version};
use af_standins::llm::{self, Call, Llm};
use serde_json::Value;
use tempfile::TempDir;

pub use self::process::*;
pub use self::samples::*;
pub use self::values::*;

pub const DAY: &str = "2026-08-13";
pub const LEDGER: &str = ".af-evaluator/ledger.sqlite";
pub const VERSIONS: [Version; 2] = [Version::V3, Version::V4];
pub const HEADER: &str = "judgeScore,accuracyScore,alucinationScore,promptLength,loop,\
    inferredCsiScore,resolution,conversationPrecision,uraCallId,channelId,sessionId,messageId";

pub struct World {
    dir: TempDir,
    pub langfuse: Langfuse,
    pub llm: Llm,
    pub env: BTreeMap<String, String>,
}

impl World {
    /// Makes a world with one agent, `billing`, that owns the whole project.
    pub fn new(version: Version, data: Data) -> Self {
        let langfuse = Langfuse::start(version, data);
        let llm = Llm::start();
        let env = [
            ("LANGFUSE_HOST", &*langfuse.url()),
            ("LANGFUSE_PUBLIC_KEY", langfuse::PUBLIC_KEY),
            ("LANGFUSE_SECRET_KEY", langfuse::SECRET_KEY),
            ("LLM_BASE_URL", &llm.url()),
            ("LLM_MODEL", "stand-in"),
            ("LLM_API_KEY", llm::API_KEY),
            ("OUTAGE_SECONDS", "20"),
            ("TZ", "Asia/Tokyo"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let world = Self {
            dir: TempDir::new().unwrap(),
            langfuse,
            llm,
            env: env.into(),
        };
        world.agents("[{agentId: billing}]");
        world
    }

    /// Makes a world whose Langfuse v3 holds this many sessions of two turns each.
    pub fn with_sessions(sessions: usize) -> Self {
        Self::new(Version::V3, chats(DAY, sessions))
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.env.remove(name);
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), text).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Writes the agents file, given its list in YAML.
    pub fn agents(&self, list: &str) {
        self.write("configs/judge/agents.yaml", &format!("agents: {list}"));
    }

    /// Prepares a program that sees this folder and these variables, and no others.
    pub fn program(&self, path: &Path) -> Command {
        let mut command = Command::new(path);
        command
            .current_dir(self.dir.path())
            .env_clear()
            .envs(&self.env);
        command
    }

    /// Prepares `af-evaluator` with arguments that are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        piped(self.program(&binary("af-evaluator")), arguments)
    }

    /// Prepares `af-evaluator` under a limit of the shell's `ulimit`. A write past the limit on a
    /// file's size fails as it does on a full disk.
    pub fn limited(&self, limit: &str, arguments: &str) -> Command {
        let script = format!(r#"trap "" XFSZ; ulimit {limit}; exec "$0" "$@""#);
        let mut shell = self.program(Path::new("/bin/sh"));
        shell.args(["-c", &script]).arg(binary("af-evaluator"));
        piped(shell, arguments)
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(self.command(arguments).spawn().unwrap())
    }

    pub fn start_night(&self, more: &str) -> Child {
        let arguments = format!("run-agents --json --date {DAY} {more}");
        self.command(&arguments).spawn().unwrap()
    }

    /// Runs the day, expects the exit status, and returns the first agent's report.
    #[track_caller]
    pub fn night(&self, more: &str, code: i32) -> Value {
        Ran::of(self.start_night(more)).json(code)[0].take()
    }

    /// Runs the day, expects it to fail, and returns the first agent's error.
    #[track_caller]
    pub fn night_error(&self, more: &str) -> String {
        text(&self.night(more, 1)["error"]).to_owned()
    }

    /// Runs a command, expects the exit status of bad usage, and returns its standard error.
    #[track_caller]
    pub fn usage_error(&self, arguments: &str) -> String {
        self.run(arguments).exits(2).stderr.clone()
    }

    /// Runs a command, expects it to succeed, and returns its standard output.
    #[track_caller]
    pub fn stdout(&self, arguments: &str) -> String {
        self.run(arguments).exits(0).stdout.clone()
    }

    /// Lists the files under a folder, relative to it and in order.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let root = self.path(folder);
        let mut files: Vec<_> = files_under(&root)
            .iter()
            .map(|file| file.strip_prefix(&root).unwrap().display().to_string())
            .collect();
        files.sort();
        files
    }

    /// Says whether any file of the embedded ledger or handoff holds the text.
    pub fn has_stored(&self, text: &str) -> bool {
        files_under(&self.path(".af-evaluator")).iter().any(|file| {
            let bytes = std::fs::read(file).unwrap();
            String::from_utf8_lossy(&bytes).contains(text)
        })
    }

    /// Returns the text of the file that a report names.
    pub fn file(&self, report: &Value) -> String {
        let path = self.path(text(&report["output_file"]));
        unzipped(&std::fs::read(path).unwrap())
    }

    /// Returns the lines of the file that a report names, with commas for separators and no quotes.
    pub fn lines(&self, report: &Value) -> Vec<String> {
        self.file(report)
            .lines()
            .map(|line| line[1..line.len() - 1].replace("\"|;\"", ","))
            .collect()
    }

    /// Returns the stages of a run's events, in order.
    pub fn events(&self, report: &Value) -> Vec<String> {
        let arguments = format!("progress {} --events 1000 --json", run_id(report));
        let progress = self.run(&arguments).json(0);
        array(&progress["events"])
            .iter()
            .map(|event| text(&event["stage"]).to_owned())
            .collect()
    }

    pub fn open_ledger(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(LEDGER)).unwrap()
    }

    /// Returns the one column of a query on the ledger, as text. `@` stands for the tables' prefix.
    pub fn sql(&self, query: &str) -> Vec<String> {
        let ledger = self.open_ledger();
        let query = query.replace('@', "AGENTFW_EVALUATION_");
        let query =
            format!("WITH q(v) AS ({query}) SELECT COALESCE(CAST(v AS TEXT), 'NULL') FROM q");
        let mut statement = ledger.prepare(&query).unwrap();
        let rows = statement.query_map([], |row| row.get(0)).unwrap();
        rows.map(Result::unwrap).collect()
    }

    /// Returns the calls that judged the turn with this message.
    pub fn calls_about(&self, message: &str) -> Vec<Call> {
        let mut calls = self.llm.calls();
        calls.retain(|call| judges(call, message));
        calls
    }

    /// Returns the prompt of the one call that judged the turn with this message.
    #[track_caller]
    pub fn prompt_for(&self, message: &str) -> String {
        let calls = self.calls_about(message);
        assert_eq!(calls.len(), 1, "calls about {message}");
        calls[0].user()
    }
}

fn piped(mut command: Command, arguments: &str) -> Command {
    command
        .args(arguments.split_whitespace())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    let Ok(entries) = std::fs::read_dir(path) else {
        return Vec::new();
    };
    entries
        .flat_map(|entry| files_under(&entry.unwrap().path()))
        .collect()
}

/// Returns the path of a file of the repository.
pub fn project(relative: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    root.join(relative)
}

/// Returns the text of a file of the repository.
pub fn read_project(relative: &str) -> String {
    std::fs::read_to_string(project(relative)).unwrap()
}

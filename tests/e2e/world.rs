//! A folder with its own Langfuse and its own judge, in which the binary is run.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use af_standins::days::GenericTurn;
use af_standins::langfuse::{self, Data, Langfuse, Version};
use af_standins::llm::{self, Call, Llm};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

pub const DAY: &str = "2026-08-13";
pub const LEDGER: &str = ".af-evaluator/ledger.sqlite";
pub const VERSIONS: [Version; 2] = [Version::V3, Version::V4];
pub const HEADER: &str = "judgeScore,accuracyScore,alucinationScore,promptLength,loop,inferredCsiScore,resolution,\
                          conversationPrecision,uraCallId,channelId,sessionId,messageId";

pub struct World {
    dir: TempDir,
    pub langfuse: Langfuse,
    pub llm: Llm,
    pub env: BTreeMap<String, String>,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// One agent, `billing`, that owns the whole project.
    pub fn new(version: Version, data: Data) -> Self {
        let (langfuse, llm) = (Langfuse::start(version, data), Llm::start());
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

    /// `sessions` sessions of two turns each, on version 3.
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

    pub fn agents(&self, list: &str) {
        self.write("configs/judge/agents.yaml", &format!("agents: {list}"));
    }

    /// A program that sees this folder and these variables, and no others.
    pub fn program(&self, path: &Path) -> Command {
        let mut command = Command::new(path);
        command
            .current_dir(self.dir.path())
            .env_clear()
            .envs(&self.env);
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        piped(self.program(&binary("af-evaluator")), arguments)
    }

    /// Under a limit of the shell's `ulimit`. A write past the one on file size fails as on a full disk.
    pub fn limited(&self, limit: &str, arguments: &str) -> Command {
        let mut shell = self.program(Path::new("/bin/sh"));
        shell
            .args([
                "-c",
                &format!(r#"trap "" XFSZ; ulimit {limit}; exec "$0" "$@""#),
            ])
            .arg(binary("af-evaluator"));
        piped(shell, arguments)
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(self.command(arguments).spawn().unwrap())
    }

    pub fn start_night(&self, more: &str) -> Child {
        self.command(&format!("run-agents --json --date {DAY} {more}"))
            .spawn()
            .unwrap()
    }

    /// Runs the day, expects the exit status, and returns the first agent's report.
    #[track_caller]
    pub fn night(&self, more: &str, code: i32) -> Value {
        Ran::of(self.start_night(more)).json(code)[0].take()
    }

    /// The files under a folder, relative to it and in order.
    pub fn files(&self, folder: &str) -> Vec<String> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            std::fs::read_dir(path).map_or_else(
                |_| Vec::from_iter(path.is_file().then(|| path.to_owned())),
                |entries| {
                    entries
                        .flat_map(|entry| walk(&entry.unwrap().path()))
                        .collect()
                },
            )
        }
        let root = self.path(folder);
        let mut files: Vec<_> = walk(&root)
            .iter()
            .map(|file| file.strip_prefix(&root).unwrap().display().to_string())
            .collect();
        files.sort();
        files
    }

    /// The text of the file that a report names.
    pub fn file(&self, report: &Value) -> String {
        let file = std::fs::File::open(self.path(report["output_file"].as_str().unwrap())).unwrap();
        std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap()
    }

    /// That file's lines, with commas for separators and no quotes.
    pub fn lines(&self, report: &Value) -> Vec<String> {
        self.file(report)
            .lines()
            .map(|line| line[1..line.len() - 1].replace("\"|;\"", ","))
            .collect()
    }

    pub fn events(&self, report: &Value) -> Vec<String> {
        let progress = self
            .run(&format!(
                "progress {} --events 1000 --json",
                text(&report["run_id"])
            ))
            .json(0);
        progress["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|event| text(&event["stage"]).to_owned())
            .collect()
    }

    /// The first column of a query on the ledger, as text. `@` stands for the tables' prefix.
    pub fn sql(&self, query: &str) -> Vec<String> {
        let ledger = rusqlite::Connection::open(self.path(".af-evaluator/ledger.sqlite")).unwrap();
        let query = format!(
            "WITH q(v) AS ({}) SELECT COALESCE(CAST(v AS TEXT), 'NULL') FROM q",
            query.replace('@', "AGENTFW_EVALUATION_")
        );
        let mut statement = ledger.prepare(&query).unwrap();
        statement
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    /// The prompt of the one call that judged the turn with this message.
    #[track_caller]
    pub fn prompt_for(&self, message: &str) -> String {
        let calls: Vec<_> = self
            .llm
            .calls()
            .into_iter()
            .filter(|call| judges(call, message))
            .collect();
        assert_eq!(calls.len(), 1, "calls about {message}");
        calls[0].user()
    }
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self, code: i32) -> Value {
        serde_json::from_str(&self.exits(code).stdout).unwrap()
    }
}

fn piped(mut command: Command, arguments: &str) -> Command {
    command.args(arguments.split_whitespace());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// A file of the repository.
pub fn project(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(relative)
}

/// One of the workspace's programs.
pub fn binary(name: &str) -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_af-evaluator")).with_file_name(name)
}

/// Past the test runner's capture, so that it is seen.
pub fn say(what: &str) {
    let _ = writeln!(std::io::stderr(), "{what}");
}

pub fn skipped(why: &str) {
    say(&format!("skipped: {why}"));
}

/// A program that `tests/tools` installs. Without it a test is skipped, but never in CI.
pub fn tool(relative: &str) -> Option<PathBuf> {
    let path = project("target/tools").join(relative);
    if !path.exists() {
        af_standins::skip_unless_ci(&format!(
            "{} is not installed; `tests/run` does that",
            path.display()
        ));
    }
    path.exists().then_some(path)
}

/// A server that is another program. It ends with the test.
pub struct Service {
    child: Child,
    pub port: u16,
}

impl Service {
    /// `command` is given a free loopback port to listen on.
    pub fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let mut child = command(port)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the server listens", || {
            assert_eq!(child.try_wait().unwrap(), None, "the server ended");
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { child, port }
    }
}

impl Drop for Service {
    /// Asks first, so that it ends what it has started.
    fn drop(&mut self) {
        terminate(&self.child);
        let asked = Instant::now();
        while self.child.try_wait().unwrap().is_none() && asked.elapsed() < Duration::from_secs(10)
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn terminate(child: &Child) {
    signal(child.id(), "TERM");
}

pub fn signal(process: u32, name: &str) {
    Command::new("sh")
        .args(["-c", &format!("kill -{name} {process}")])
        .status()
        .unwrap();
}

/// Session `s<n>` says `ask <n>a` and then `ask <n>b`, in traces `<day>-<n>a` and `<day>-<n>b`.
pub fn chats(day: &str, sessions: usize) -> Data {
    let turn = |n: usize, part: &str, minute: u32| {
        let at = format!("{day}T12:{minute:02}:{:02}.{:03}Z", n / 1000, n % 1000);
        GenericTurn::new(
            &format!("{day}-{n}{part}"),
            &at,
            format!("ask {n}{part}"),
            "reply",
        )
        .session(&format!("s{n}"))
        .build()
    };
    (0..sessions)
        .flat_map(|n| [turn(n, "a", 0), turn(n, "b", 1)])
        .collect()
}

/// Whether the call is about the turn in which the customer said `message`.
pub fn judges(call: &Call, message: &str) -> bool {
    call.user()
        .contains(&format!("<turn_to_judge>\n<customer>{message}</customer>"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
pub fn array(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value} is not an array"))
}

/// Parses JSON Lines.
pub fn parse_lines<T: DeserializeOwned>(lines: &str) -> Vec<T> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[track_caller]
pub fn assert_says(said: &str, words: &[&str]) {
    for word in words {
        assert!(said.contains(word), "`{word}` is not in: {said}");
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

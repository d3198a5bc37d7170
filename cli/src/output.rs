//! Results go to standard output, as text or as JSON. Everything else goes to standard error.
//!
//! A failure to write is ignored: a reader that has gone away, as `head` does, is not an error.

use std::io::{self, Write};

use af_model::fault::Fault;
use af_model::text::one_line;
use comfy_table::{Table, presets};
use indicatif::MultiProgress;
use serde::Serialize;
use serde_json::json;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Where a command writes.
pub struct Output {
    json: bool,
    pub progress_bars: MultiProgress,
}

impl Output {
    /// Makes the output and starts the log, which is written above the progress bars.
    pub fn new(json: bool) -> Self {
        let progress_bars = MultiProgress::new();
        let writer = AboveBars(progress_bars.clone());
        let log = tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_writer(move || writer.clone());
        // What a library logs has not been checked for secrets, so only our own crates are logged.
        let our_crates = Targets::new().with_target("af_", Level::INFO);
        tracing_subscriber::registry()
            .with(log)
            .with(our_crates)
            .init();
        Self {
            json,
            progress_bars,
        }
    }

    /// Writes a command's result: `value` with `--json`, and otherwise the text for people.
    pub fn result(&self, value: &impl Serialize, for_people: impl FnOnce() -> String) {
        let text = if self.json {
            serde_json::to_string_pretty(value).unwrap_or_default()
        } else {
            for_people()
        };
        let _ = writeln!(io::stdout(), "{}", text.trim_end());
    }

    /// Writes a remark for the person at the terminal, and keeps it out of a script's JSON.
    pub fn remark(&self, text: &str) {
        let _ = if self.json {
            writeln!(io::stderr(), "{text}")
        } else {
            writeln!(io::stdout(), "{text}")
        };
    }

    /// Writes an error that does not end the command.
    pub fn error(&self, problem: &str) {
        let _ = writeln!(io::stderr(), "error: {problem}");
    }

    /// Writes the error that ended the command.
    pub fn fault(&self, fault: &Fault) {
        self.error(&fault.message);
        if self.json {
            self.result(
                &json!({"status": "ERROR", "error": fault.message}),
                String::new,
            );
        }
    }
}

/// Aligns rows under a header. A cell can hold text from a trace, so control characters are removed.
pub fn table(
    header: impl IntoIterator<Item = impl ToString>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(header.into_iter().map(|title| one_line(&title.to_string())));
    for row in rows {
        table.add_row(row.into_iter().map(|cell| one_line(&cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}

/// Writes each text on a line of its own, with control characters removed.
pub fn lines(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts
        .into_iter()
        .map(|text| one_line(text.as_ref()) + "\n")
        .collect()
}

/// Writes a value that may be unknown. An unknown one is never shown as zero.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Writes to standard error without breaking the progress bars.
#[derive(Clone)]
struct AboveBars(MultiProgress);

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

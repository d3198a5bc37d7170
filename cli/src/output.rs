//! Results go to standard output, as text or as JSON. Everything else goes to standard error.

use std::io::{self, Write};

use af_model::fault::Fault;
use af_model::text::one_line;
use comfy_table::{Table, presets};
use indicatif::MultiProgress;
use serde::Serialize;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub struct Output {
    json: bool,
    pub bars: MultiProgress,
}

impl Output {
    /// Also starts the log, which is written above the progress bars.
    pub fn new(json: bool) -> Self {
        let bars = MultiProgress::new();
        let above = AboveBars(bars.clone());
        let log = tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_writer(move || above.clone());
        // Only our own crates: what a library logs has not been checked for secrets.
        tracing_subscriber::registry()
            .with(log)
            .with(Targets::new().with_target("af_", Level::INFO))
            .init();
        Self { json, bars }
    }

    /// A reader that has gone away, as `head` does, is no error.
    pub fn result(&self, value: &impl Serialize, for_people: impl FnOnce() -> String) {
        let text = if self.json {
            serde_json::to_string_pretty(value).unwrap_or_default()
        } else {
            for_people()
        };
        let _ = writeln!(io::stdout(), "{}", text.trim_end());
    }

    /// Words for the person at the terminal, which a script's output must not hold.
    pub fn aside(&self, text: &str) {
        let _ = if self.json {
            writeln!(io::stderr(), "{text}")
        } else {
            writeln!(io::stdout(), "{text}")
        };
    }

    pub fn complain(&self, problem: &str) {
        let _ = writeln!(io::stderr(), "error: {problem}");
    }

    pub fn error(&self, fault: &Fault) {
        self.complain(&fault.message);
        if self.json {
            self.result(
                &serde_json::json!({"status": "ERROR", "error": fault.message}),
                String::new,
            );
        }
    }
}

/// Aligned columns. Cells can hold text from a trace, so they cannot steer the terminal.
pub fn table(
    header: impl IntoIterator<Item = impl ToString>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> String {
    let (mut table, header) = (
        Table::new(),
        header
            .into_iter()
            .map(|title| one_line(&title.to_string()))
            .collect::<Vec<_>>(),
    );
    table.load_style(presets::NOTHING);
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(header);
    }
    table.add_rows(rows.into_iter().map(|row| {
        row.into_iter()
            .map(|cell| one_line(&cell))
            .collect::<Vec<_>>()
    }));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}

/// A cell that a spreadsheet will not run as a formula.
pub fn spreadsheet_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

/// A value that may be unknown. It is never shown as zero.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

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

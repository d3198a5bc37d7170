mod chat_rows;
mod chats;
mod formats;
mod resuming;
mod trace_evidence;
mod trace_sessions;
mod trace_turns;
mod traces;
mod written;

use std::path::Path;

use af_model::collection::Collection;
use serde_json::{Value, json};

use super::*;
use crate::SourceConfig;
use crate::testing::{self, read_day};

fn open(input: Location) -> Arc<dyn Source> {
    testing::open(SourceConfig::File {
        input,
        zone: Tz::UTC,
        retry_timeout: Duration::ZERO,
    })
}

fn open_path(path: &Path) -> Arc<dyn Source> {
    open(Location::Local(path.to_owned()))
}

/// Returns the day's turns in a file of these bytes.
async fn turns_in(contents: impl AsRef<[u8]>) -> Result<Vec<Turn>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    std::fs::write(&path, contents).unwrap();
    read_day(&*open_path(&path)).await
}

/// Returns the account of the day in a file of these contents.
async fn collection_of(contents: &str) -> Collection {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    let plan = testing::plan();
    let mut index = DayIndex::default();
    let mut progress = ScanProgress::default();
    let scan = open_path(file.path())
        .scan(&plan, &mut progress, &mut index)
        .await;
    index
        .finish(&plan.scope(), scan.unwrap().profile)
        .collection
}

/// Returns a whole chat of one turn, whose answer is `ok`.
fn chat(message: impl Into<Value>) -> Value {
    json!({"messages": [
        {"role": "user", "content": message.into()},
        {"role": "assistant", "content": "ok"},
    ]})
}

fn json_lines<'a>(rows: impl IntoIterator<Item = &'a Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

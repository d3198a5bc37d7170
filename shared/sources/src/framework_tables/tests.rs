use std::time::Duration;

use af_config::Database;
use af_db::{Connection, DbOptions, params};
use af_model::conversation::Dimension;
use af_model::time::Time;
use tempfile::TempDir;

use super::*;
use crate::SourceConfig;
use crate::testing::{self, dialogue, finish_day, read_day};

const TABLES: [&str; 2] = [
    "CREATE TABLE #AGENT_SESSION (SESSION_ID, TENANT_ID, AGENT_ID, USER_ID, CHANNEL)",
    "CREATE TABLE #AGENT_MESSAGE (ID INTEGER PRIMARY KEY, SESSION_ID, MESSAGE_ID, ROLE, CONTENT,
        METADATA_JSON, CREATED_AT)",
];
const ADD_SESSION: &str = "INSERT INTO #AGENT_SESSION SELECT DISTINCT SESSION_ID, 't', 'contas',
    NULL, 'voice' FROM #AGENT_MESSAGE";
const ADD_MESSAGE: &str = "INSERT INTO #AGENT_MESSAGE
    VALUES (NULL, $session, $id, $role, $content, $metadata, $at:time)";

/// Makes the tables, with a message for each line. Its cells are the session, the message's id, the
/// role, the content, the metadata, and the day and time in August 2026.
async fn source_of(folder: &TempDir, lines: &str) -> std::sync::Arc<dyn Source> {
    let db = Db::new(DbOptions {
        database: Database::Sqlite(folder.path().join("framework.sqlite")),
        table_prefix: "FW".into(),
        retry_timeout: Duration::ZERO,
        read_only: false,
    });
    let lines = lines.to_owned();
    let fill = move |connection: &mut Connection| {
        for table in TABLES {
            connection.execute(table, params![])?;
        }
        connection.execute_many(ADD_MESSAGE, lines.trim().lines().map(message_params))?;
        connection.execute(ADD_SESSION, params![])
    };
    db.call(fill).await.unwrap();
    testing::open(SourceConfig::AgentFramework { db })
}

fn message_params(line: &str) -> af_db::Params {
    let cells: Vec<_> = line.split('|').map(str::trim).collect();
    let at: Time = format!("2026-08-{}:00Z", cells[5]).parse().unwrap();
    params![
        session = cells[0],
        id = cells[1],
        role = cells[2],
        content = cells[3],
        metadata = cells[4],
        at = at,
    ]
}

const A_DAY: &str = r#"
    a        | m0           | user      | ontem   |                                    | 12T23:59
    a        | m1           | user      | olá     | broken                             | 13T12:00
    a        | m2           | USER      | fatura? |                                    | 13T12:00
    a        | assistant-m2 | assistant | R$ 9    | {"intent":"bill"}                  | 13T12:00
    a        | m3           | user      | falhou  |                                    | 13T12:00
    a        | assistant-m1 | assistant | oi      | {"intent":"hi"}                    | 13T12:00
    a        |              | human     | tchau   |                                    | 13T23:59
    a        |              | ai        | até     | {"intent":"hi","route":"blocked"}  | 14T00:01
    t:contas | x            | user      | anônimo |                                    | 13T12:00
"#;

#[tokio::test]
async fn each_message_of_the_day_gets_its_own_reply() {
    let folder = tempfile::tempdir().unwrap();
    let source = source_of(&folder, A_DAY).await;
    let turns = read_day(&*source).await.unwrap();
    assert_eq!(
        dialogue(&turns),
        ["olá > oi", "fatura? > R$ 9", "agent_error", "tchau > até"]
    );
    let intents: Vec<_> = turns.iter().map(Turn::intent).collect();
    assert_eq!(intents, [Some("hi"), Some("bill"), None, None]);
    assert_eq!(turns[0].dimensions.get(&Dimension::CHANNEL), Some("voice"));
}

#[tokio::test]
async fn more_sessions_than_one_statement_holds_are_all_read() {
    let session = |n| format!("s{n:02}||user|q{n}||13T12:00\ns{n:02}||ai|a{n}||13T12:00\n");
    let folder = tempfile::tempdir().unwrap();
    let source = source_of(&folder, &(0..45).map(session).collect::<String>()).await;
    let expected: Vec<_> = (0..45).map(|n| format!("q{n} > a{n}")).collect();
    assert_eq!(dialogue(&read_day(&*source).await.unwrap()), expected);
}

#[tokio::test]
async fn a_scan_that_the_first_release_saved_goes_on_from_its_row() {
    let saved = r#"{"passes_done":0,"cursor":{"before":null,"token":null,"slice_ms":null,
        "limit":null},"saw_anchor":false,"last_row":3}"#;
    let folder = tempfile::tempdir().unwrap();
    let source = source_of(&folder, A_DAY).await;
    let progress = serde_json::from_str(saved).unwrap();
    let turns = finish_day(&*source, progress, DayIndex::default()).await;
    assert_eq!(dialogue(&turns.unwrap()), ["agent_error", "tchau > até"]);
}

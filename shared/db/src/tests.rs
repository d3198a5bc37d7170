use std::sync::mpsc;

use super::*;

async fn table_with_a_row(folder: &tempfile::TempDir) -> Db {
    let db = Db::new(DbOptions {
        database: Database::Sqlite(folder.path().join("test.sqlite")),
        table_prefix: "T".into(),
        retry_timeout: Duration::ZERO,
        read_only: false,
    });
    let set_up = |connection: &mut Connection| {
        connection.execute(
            "CREATE TABLE @X (NAME TEXT, SCORE REAL, SEEN INTEGER)",
            params![],
        )?;
        let values = params![score = 0.5, name = "a"];
        connection.execute(
            "INSERT INTO @X (NAME, SCORE) VALUES ($name, $score)",
            values,
        )
    };
    db.call(set_up).await.unwrap();
    db
}

async fn read<T: Send + 'static>(
    db: &Db,
    read: fn(&Row) -> Result<T>,
) -> std::result::Result<T, String> {
    let rows = db.call(move |connection| connection.all("SELECT * FROM @X", params![], read));
    Ok(rows.await.map_err(|fault| fault.message)?.remove(0))
}

#[tokio::test]
async fn a_value_of_another_type_or_a_missing_column_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let db = table_with_a_row(&folder).await;
    assert_eq!(read(&db, |row| row.get("SCORE")).await, Ok(0.5));
    assert_eq!(read(&db, |row| row.get("SEEN")).await, Ok(None::<u64>));
    for (column, problem) in [
        ("SEEN", read(&db, |row| row.get::<u64>("SEEN")).await.err()),
        (
            "SCORE",
            read(&db, |row| row.get::<u64>("SCORE")).await.err(),
        ),
        (
            "SCORE",
            read(&db, |row| row.get::<String>("SCORE")).await.err(),
        ),
        (
            "NAME",
            read(&db, |row| row.get::<Option<f64>>("NAME")).await.err(),
        ),
        ("NAME", read(&db, |row| row.parse::<u8>("NAME")).await.err()),
        (
            "GONE",
            read(&db, |row| row.get::<Option<f64>>("GONE")).await.err(),
        ),
    ] {
        assert!(problem.unwrap().contains(column));
    }
}

#[tokio::test]
async fn a_value_that_a_statement_names_must_be_given() {
    let folder = tempfile::tempdir().unwrap();
    let db = table_with_a_row(&folder).await;
    let delete = |connection: &mut Connection| {
        connection.execute("DELETE FROM @X WHERE NAME = $name", params![nome = "a"])
    };
    assert!(db.call(delete).await.unwrap_err().message.contains("$name"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_does_not_wait_for_a_long_read() {
    let folder = tempfile::tempdir().unwrap();
    let db = table_with_a_row(&folder).await;
    let reading = Arc::new(tokio::sync::Notify::new());
    let (written, wait_for_write) = mpsc::channel();
    let wait_for_write = Mutex::new(wait_for_write);

    let signal = Arc::clone(&reading);
    let long_read = db.long_read(move |connection| {
        connection.all("SELECT * FROM @X", params![], |_| {
            signal.notify_one();
            Ok(wait_for_write
                .lock()
                .unwrap()
                .recv_timeout(Duration::from_secs(60)))
        })
    });
    let write = async {
        reading.notified().await;
        let update =
            |connection: &mut Connection| connection.execute("UPDATE @X SET SEEN = 1", params![]);
        db.call(update).await.unwrap();
        written.send(()).unwrap();
    };
    let (rows, ()) = tokio::join!(long_read, write);
    assert_eq!(rows.unwrap(), [Ok(())]);
}

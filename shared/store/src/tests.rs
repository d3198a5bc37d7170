use af_config::AwsAccess;
use af_standins::http::{Reply, Server};

use super::*;

/// Starts a server that gives every request the same error.
fn refusing_server(status: u16, body: &'static str) -> Server {
    let reply = move |_| std::future::ready(Reply::new(status, "application/xml", body));
    Server::start(0, reply).unwrap()
}

/// Opens the server as S3 and as Google Cloud Storage, with dummy keys.
fn cloud_stores(server: &Server) -> [Store; 2] {
    let s3 = Location::S3 {
        bucket: "bucket".into(),
        folder: "out".into(),
        access: Box::new(AwsAccess {
            key_id: "dummy".into(),
            secret_key: "dummy".into(),
            session_token: None,
            region: "us-east-1".into(),
            endpoint: Some(server.url().parse().unwrap()),
            network: Default::default(),
        }),
    };
    let account = r#"{"private_key": "", "private_key_id": "", "client_email": "",
                      "disable_oauth": true}"#;
    let gcs = Location::Gcs {
        bucket: "bucket".into(),
        folder: "out".into(),
        service_account: account.into(),
        endpoint: Some(Box::new(server.url().parse().unwrap())),
        network: Box::default(),
    };
    [s3, gcs].map(|location| Store::open_destination(&location, Duration::ZERO).unwrap())
}

#[tokio::test]
async fn a_key_that_may_not_list_sees_no_names() {
    let server = refusing_server(403, "");
    for store in cloud_stores(&server) {
        assert_eq!(store.names("billing").await, Ok(Vec::new()));
    }
}

#[tokio::test]
async fn an_outage_that_quotes_a_refusal_is_not_taken_for_an_empty_folder() {
    let server = refusing_server(502, "The upstream server said 403 Forbidden");
    for store in cloud_stores(&server) {
        let fault = store.names("billing").await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Outage, "{fault}");
    }
}

#[tokio::test]
async fn both_kinds_of_folder_on_disk_behave_alike() {
    for open in [Store::open, Store::open_destination] {
        let folder = tempfile::tempdir().unwrap();
        let store = open(&Location::Local(folder.path().join("new")), Duration::ZERO).unwrap();

        assert_eq!(store.get("a/f").await, Ok(None));
        assert_eq!(store.create("a/f", "one".into()).await, Ok(true));
        assert_eq!(store.create("a/f", "one".into()).await, Ok(true));
        assert_eq!(store.create("a/f", "two".into()).await, Ok(false));
        assert_eq!(store.verify("a/f", &"one".into()).await, Ok(()));

        store.replace("a/f", "two".into()).await.unwrap();
        store.replace("a/b/g", "three".into()).await.unwrap();
        assert!(store.verify("a/f", &"one".into()).await.is_err());
        assert_eq!(store.names("a").await.unwrap(), ["f"]);
        assert_eq!(store.paths_at("a").await.unwrap(), ["a/b/g", "a/f"]);
        assert_eq!(store.paths_at("a/f").await.unwrap(), ["a/f"]);

        let copy = store.download("a/f", tempfile::tempfile().unwrap()).await;
        assert_eq!(io::read_to_string(copy.unwrap()).unwrap(), "two");

        store.delete_folder("a").await.unwrap();
        assert_eq!(store.exists("a/f").await, Ok(false));
        assert_eq!(store.delete("a/f").await, Ok(()));
    }
}

#[tokio::test]
async fn publishing_removes_what_a_killed_process_left() {
    let folder = tempfile::tempdir().unwrap();
    let location = Location::Local(folder.path().into());
    let store = Store::open_destination(&location, Duration::ZERO).unwrap();
    let agent_folder = folder.path().join("ação");
    std::fs::create_dir(&agent_folder).unwrap();
    std::fs::write(agent_folder.join(".f.killed"), "o").unwrap();

    assert_eq!(store.create("ação/f", "one".into()).await, Ok(true));
    assert_eq!(std::fs::read(agent_folder.join("f")).unwrap(), b"one");
    assert_eq!(agent_folder.read_dir().unwrap().count(), 1);
}

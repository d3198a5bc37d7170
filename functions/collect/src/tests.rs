use std::sync::Arc;

use af_config::{Settings, Variables};
use af_ledger::Ledger;
use af_model::collection::{Collection, DayIndex};
use af_model::conversation::{TraceRef, Turn};
use af_model::ids::{BatchId, RunId};
use af_model::run::{Failure, Plan, SourceKind};
use af_model::time::{Time, Window};
use af_sources::{ScanProgress, ScanSummary, Source};
use async_trait::async_trait;
use tempfile::TempDir;

use super::*;

async fn context_in(folder: &TempDir) -> Context {
    let data_dir = ("DATA_DIR".to_owned(), folder.path().display().to_string());
    let settings = Settings::new(Variables::default().under("test", [data_dir])).unwrap();
    Context::open(settings).await.unwrap()
}

/// Creates a run that reads the files under `DATA_DIR`.
async fn create_run(context: &Context, id: &str) -> Run {
    let day = Time::UNIX_EPOCH.date_naive();
    let plan = Plan {
        input: Some(context.settings.data_dir.display().to_string()),
        ..Plan::new("billing", SourceKind::File, day, Window::ALL_TIME)
    };
    let id = RunId::from(id);
    context
        .ledger
        .create_run(&id, &plan, "owner")
        .await
        .unwrap();
    context.load(&id).await.unwrap()
}

#[tokio::test]
async fn a_file_source_is_closed_once_its_run_has_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let context = context_in(&folder).await;
    let sources = OpenSources::default();
    let open = async |id: &str| {
        let run = create_run(&context, id).await;
        Arc::downgrade(&sources.get(&context, &run).await.unwrap())
    };

    let stopped = open("stopped").await;
    let working = open("working").await;
    context
        .ledger
        .fail(&"stopped".into(), Failure::resumable("down"))
        .await
        .unwrap();
    open("next").await;
    assert_eq!(stopped.strong_count(), 0);
    assert_eq!(working.strong_count(), 1);
}

/// A source that loses a race: while it reads, another fetch stores the batch with an answer that
/// this one does not find.
struct Overtaken {
    ledger: Ledger,
    batch: BatchId,
}

#[async_trait]
impl Source for Overtaken {
    async fn scan(&self, _: &Plan, _: &mut ScanProgress, _: &mut DayIndex) -> Result<ScanSummary> {
        Err(FaultKind::BadRequest.because("the day is indexed already"))
    }

    async fn read(&self, _: &Plan, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let answered = [Turn::example("question", "answer")];
        self.ledger
            .store_turns(&self.batch, answered.into())
            .await?;
        Ok(traces.iter().map(Turn::unread).collect())
    }
}

#[tokio::test]
async fn a_fetch_that_loses_a_race_leaves_nothing_in_the_handoff() {
    let folder = tempfile::tempdir().unwrap();
    let context = context_in(&folder).await;
    let run = create_run(&context, "r").await;
    let trace = TraceRef::new("t", "s", Time::UNIX_EPOCH);
    context
        .ledger
        .freeze_sample(&run, Collection::default(), vec![vec![trace]])
        .await
        .unwrap();
    let run = context.load(&run.id).await.unwrap();
    let batch = run.id.batch(1);
    let collect = Collect::new(&context).unwrap();
    let source = Overtaken {
        ledger: context.ledger.clone(),
        batch: batch.clone(),
    };
    collect.sources.keep(&run, Arc::new(source));

    let fetched = collect
        .fetch(&context, &run, batch.clone(), &CancellationToken::new())
        .await;
    assert_eq!(fetched, Ok(StepStatus::DONE));
    assert_eq!(
        context.handoff().unwrap().load_batch(&batch).await,
        Ok(None)
    );
    let stored = context.ledger.turns(&batch, 0..1).await.unwrap().unwrap();
    assert_eq!(stored[0].answer.text(), Some("answer"));
}

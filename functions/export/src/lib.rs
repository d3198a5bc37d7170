//! Builds the file from the ledger and publishes it, whole or not at all.

use af_config::{Destination, Location};
use af_handoff::Store;
use af_ledger::Output;
use af_model::run::{Delivery, Kind, Stage};
use af_step::{Context, FaultKind, Planned, Result, RunRef};
use bytes::Bytes;
use serde_json::json;

pub async fn run(context: &Context, run: &RunRef) -> Result<()> {
    context.guarded(run, (), async |planned| export(context, run, &planned).await).await?;
    context.clear_handoff(&run.run_id).await;
    Ok(())
}

async fn export(context: &Context, run: &RunRef, planned: &Planned) -> Result<()> {
    let (ledger, run_id) = (&context.ledger, &run.run_id);
    let (Some(summary), Some(delivery)) = (&planned.run.summary, &planned.plan.delivery) else {
        return Err(
            FaultKind::StartAnew.because("the run has not been found fit to publish. Run the day again")
        );
    };
    let (bytes, rows) = ledger.build_file(run_id, delivery.layout).await?;
    let (bytes, path) = (Bytes::from(bytes), format!("{}/{}", delivery.folder, delivery.file_name));
    let message = format!("Built {} with {rows} rows", delivery.file_name);
    let details = json!({"file_name": delivery.file_name, "rows": rows, "bytes": bytes.len(), "layout": delivery.layout});
    if planned.plan.kind == Kind::Nightly {
        // Building a large file takes a while, and only the day's current run may publish.
        context.hold(run, planned).await?;
        ledger.fix_file_name(run_id, &planned.plan, &delivery.file_name).await?;
    }

    let local = Store::open(&Location::Local(context.settings.output_dir.clone()), true)?;
    let output = match context.settings.destination()? {
        Destination::OutputDir => {
            publish(&local, &path, bytes, delivery).await?;
            ledger.note(run_id, Stage::Exported, &message, details).await?;
            Output { file: local.address(&path), uploaded_to: None }
        }
        Destination::Upload(location) => {
            // If the upload fails, this copy can be delivered by hand.
            local.replace(&delivery.file_name, bytes.clone()).await?;
            ledger.note(run_id, Stage::Exported, &message, details).await?;
            let store = Store::open(&location, true)?;
            publish(&store, &path, bytes, delivery).await?;
            let uri = store.uri(&path);
            ledger.note(run_id, Stage::Uploaded, &format!("Uploaded to {uri}"), json!({"uri": uri})).await?;
            local.delete(&delivery.file_name).await?;
            ledger
                .note(
                    run_id,
                    Stage::LocalFileDeleted,
                    &format!("Deleted {}", local.address(&delivery.file_name)),
                    json!({}),
                )
                .await?;
            Output { file: store.address(&path), uploaded_to: Some(uri) }
        }
    };
    ledger.finish(run_id, summary.status(), Some(&output)).await
}

async fn publish(store: &Store, path: &str, bytes: Bytes, delivery: &Delivery) -> Result<()> {
    if delivery.replace {
        return store.replace(path, bytes).await;
    }
    if store.create(path, bytes).await? {
        return Ok(());
    }
    Err(FaultKind::StartAnew.because(format!(
        "{} exists already, with other contents, and was left alone. To replace it, run the day again with --force",
        store.address(path)
    )))
}

//! Builds the file from the ledger and publishes it, whole or not at all.

use af_config::{Destination, Location};
use af_handoff::Store;
use af_ledger::Output;
use af_model::export::is_same_day;
use af_model::run::{Delivery, Kind, Plan, Stage};
use af_step::{Context, FaultKind, Planned, Result, RunRef};
use bytes::Bytes;
use serde_json::json;

pub async fn run(context: &Context, run: &RunRef) -> Result<()> {
    context
        .guarded(run, (), async |planned| {
            export(context, run, &planned).await
        })
        .await?;
    context.clear_handoff(&run.run_id).await;
    Ok(())
}

async fn export(context: &Context, run: &RunRef, planned: &Planned) -> Result<()> {
    let (ledger, run_id) = (&context.ledger, &run.run_id);
    let (Some(summary), Some(delivery)) = (&planned.run.summary, &planned.plan.delivery) else {
        return Err(FaultKind::StartAnew
            .because("the run has not been found fit to publish. Run the day again"));
    };
    let local = Store::open(
        &Location::Local(context.settings.output_dir.clone()),
        true,
        context.settings.outage,
    )?;
    let remote = match context.settings.destination()? {
        Destination::OutputDir => None,
        Destination::Upload(location) => {
            Some(Store::open(&location, true, context.settings.outage)?)
        }
    };
    let (bytes, rows) = ledger.build_file(run_id, delivery.layout).await?;
    let bytes = Bytes::from(bytes);
    if remote.is_some() {
        // If the upload fails, this copy can be delivered by hand.
        local.replace(&delivery.file_name, bytes.clone()).await?;
    }

    let (store, mut name) = (
        remote.as_ref().unwrap_or(&local),
        delivery.file_name.clone(),
    );
    if planned.plan.kind == Kind::Nightly {
        name = name_at(store, context, &planned.plan, delivery).await?;
        // Building a large file takes a while, and only the day's current run may publish.
        context.hold(run, planned).await?;
        ledger.fix_file_name(run_id, &planned.plan, &name).await?;
    }
    let details =
        json!({"file_name": name, "rows": rows, "bytes": bytes.len(), "layout": delivery.layout});
    ledger
        .note(
            run_id,
            Stage::Exported,
            &format!("Built {name} with {rows} rows"),
            details,
        )
        .await?;
    let path = format!("{}/{name}", delivery.folder);
    publish(store, &path, bytes.clone(), delivery).await?;
    store.verify(&path, &bytes).await?;

    let output = Output {
        file: store.address(&path),
        uploaded_to: remote.is_some().then(|| store.uri(&path)),
    };
    if let Some(uri) = &output.uploaded_to {
        ledger
            .note(
                run_id,
                Stage::Uploaded,
                &format!("Uploaded to {uri}"),
                json!({"uri": uri}),
            )
            .await?;
        local.delete(&delivery.file_name).await?;
        ledger
            .note(
                run_id,
                Stage::LocalFileDeleted,
                &format!("Deleted {}", local.address(&delivery.file_name)),
                json!({}),
            )
            .await?;
    }
    ledger.finish(run_id, summary.status(), Some(&output)).await
}

/// A ledger that is new or was reset does not know what is published. If the day has a file under another
/// clock time, that name is the day's, so that it cannot get a second one.
async fn name_at(
    store: &Store,
    context: &Context,
    plan: &Plan,
    delivery: &Delivery,
) -> Result<String> {
    let mut names = store.names(&delivery.folder).await?;
    names.retain(|name| is_same_day(&delivery.file_name, name));
    names.sort_by_key(|name| (*name != delivery.file_name, name.clone()));
    for name in names {
        if !context.ledger.is_another_days_file(plan, &name).await? {
            return Ok(name);
        }
    }
    Ok(delivery.file_name.clone())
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

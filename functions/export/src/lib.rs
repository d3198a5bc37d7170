//! The `export` step builds the file from the ledger, and publishes it whole or not at all.

#![warn(missing_docs)]

use af_config::{Destination, Location, Settings};
use af_model::export::FileWriter;
use af_model::run::{Delivery, EventKind, PublishedFile, Run};
use af_model::text::counted;
use af_step::{Context, FaultKind, Result, RunRef};
use af_store::Store;
use bytes::Bytes;
use chrono::Utc;
use serde_json::json;

/// Publishes the run's file, finishes the run, and deletes its handoff.
pub async fn run(context: &Context, run_ref: &RunRef) -> Result<()> {
    let work = async |run| export(context, &run, &run_ref.owner).await;
    context.guarded(run_ref, (), work).await?;
    context.clear_handoff(&run_ref.run_id).await;
    Ok(())
}

/// The places that a file is written to.
pub struct Outputs {
    /// `OUTPUT_DIR`.
    local: Store,
    /// The place that the file is uploaded to, if it does not stay in `OUTPUT_DIR`.
    remote: Option<Store>,
}

impl Outputs {
    /// Opens the places that the settings name.
    pub fn open(settings: &Settings) -> Result<Self> {
        let open = |location: &Location| Store::open_destination(location, settings.retry_timeout);
        let local = open(&Location::Local(settings.output_dir.clone()))?;
        let remote = match settings.destination()? {
            Destination::OutputDir => None,
            Destination::Upload(location) => Some(open(&location)?),
        };
        Ok(Self { local, remote })
    }

    /// Returns the place that analysts load the file from.
    pub fn destination(&self) -> &Store {
        self.remote.as_ref().unwrap_or(&self.local)
    }
}

async fn export(context: &Context, run: &Run, owner: &str) -> Result<()> {
    let ledger = &context.ledger;
    let (Some(summary), Some(delivery)) = (run.summary(), &run.plan.delivery) else {
        let problem = "the run has not been found fit to publish. Run the day again";
        return Err(FaultKind::StartAnew.because(problem));
    };
    let outputs = Outputs::open(&context.settings)?;
    let destination = outputs.destination();
    let (bytes, rows) = build_file(context, run, delivery).await?;
    let mut name = delivery.file_name.clone();
    let mut listed = Ok(Vec::new());
    if run.plan.is_nightly() {
        listed = destination.names(&delivery.folder).await;
        // Building a large file takes a while, and only the day's current run may publish.
        context.hold_day(run, owner, Utc::now()).await?;
        let at_destination = listed.clone().unwrap_or_default();
        name = ledger.reserve_file_name(run, &name, at_destination).await?;
    }
    if outputs.remote.is_some() {
        // If the destination cannot be listed or written to, this copy can be delivered by hand.
        outputs.local.replace(&name, bytes.clone()).await?;
    }
    // Without the listing, the upload could give the day a second file.
    listed?;

    let message = format!("Built {name} with {}", counted(rows, "row"));
    let details =
        json!({"file_name": name, "rows": rows, "bytes": bytes.len(), "layout": delivery.layout});
    ledger
        .log_event(&run.id, EventKind::Exported, &message, details)
        .await?;

    let path = format!("{}/{name}", delivery.folder);
    publish(destination, &path, bytes, delivery).await?;
    let file = PublishedFile {
        file: destination.address(&path),
        uploaded_to: outputs.remote.as_ref().map(|remote| remote.uri(&path)),
    };
    if let Some(uri) = &file.uploaded_to {
        let message = format!("Uploaded to {uri}");
        ledger
            .log_event(&run.id, EventKind::Uploaded, &message, json!({"uri": uri}))
            .await?;
        outputs.local.delete(&name).await?;
        let message = format!("Deleted {}", outputs.local.address(&name));
        ledger
            .log_event(&run.id, EventKind::LocalFileDeleted, &message, json!({}))
            .await?;
    }
    ledger.finish(&run.id, summary, Some(&file)).await
}

/// Returns the gzipped file and its number of rows.
async fn build_file(context: &Context, run: &Run, delivery: &Delivery) -> Result<(Bytes, u64)> {
    let layout = delivery.layout;
    let start = move || FileWriter::new(layout);
    let writer = context
        .ledger
        .fold_file_rows(&run.id, start, FileWriter::push)
        .await?;
    let file = writer
        .finish()
        .map_err(|error| FaultKind::Outage.because(format!("the file cannot be built: {error}")))?;
    Ok((file.bytes.into(), file.rows))
}

/// Writes the file, and reads it back.
async fn publish(destination: &Store, path: &str, bytes: Bytes, delivery: &Delivery) -> Result<()> {
    if delivery.replace {
        destination.replace(path, bytes.clone()).await?;
    } else if !destination.create(path, bytes.clone()).await? {
        return Err(FaultKind::StartAnew.because(format!(
            "{} exists already, with other contents, and was left alone. If it is this day's \
             file, run the day again with --force to replace it",
            destination.address(path)
        )));
    }
    destination.verify(path, &bytes).await
}

//! `monitor`: serves the web monitor until the process is asked to end.

use af_config::Settings;
use af_monitor::Monitor;
use af_step::Result;
use serde_json::json;

use crate::output::Output;
use crate::signals::next_signal;

pub async fn run(settings: &Settings, host: &str, port: u16, output: &Output) -> Result<()> {
    let monitor = Monitor::bind(settings, host, port).await?;
    let url = format!("http://{}/ui", monitor.address);
    output.result(&json!({"url": url}), || format!("The monitor is at {url}"));
    // It has nothing to save, but as a container's first process it has to end itself on a signal.
    tokio::select! {
        stopped = monitor.serve() => stopped,
        () = next_signal() => Ok(()),
    }
}

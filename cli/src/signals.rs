//! Ctrl-C and SIGTERM.

use tokio_util::sync::CancellationToken;

/// The shell's convention for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Returns a token that the first signal cancels, so that the steps can save their work. A second
/// signal ends the process at once.
pub fn cancel_on_signal() -> CancellationToken {
    let token = CancellationToken::new();
    let to_cancel = token.clone();
    tokio::spawn(async move {
        next_signal().await;
        tracing::warn!("stopping once the calls in flight are saved");
        to_cancel.cancel();
        next_signal().await;
        std::process::exit(INTERRUPTED);
    });
    token
}

/// Waits until the process is asked to end. If signals cannot be caught, it waits for ever.
pub async fn next_signal() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};

        if let Ok(mut terminate) = signal(SignalKind::terminate()) {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = tokio::signal::ctrl_c() => return,
            }
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

//! The web monitor. It shows what the ledger holds as pages, as JSON and as Prometheus gauges.
//!
//! A request goes through these modules:
//!
//! 1. `access` decides whether to answer it.
//! 2. `pages`, `api` or `prometheus` handles it, and `query` parses its parameters.
//! 3. `reader` reads the ledger, `days` picks the run that stands for each day, and `dimensions`
//!    and `problems` follow a value or a problem through those days.
//! 4. A run's row does not say all that is true of it. `state` adds whether its runner is alive and
//!    whether a later run has taken its place. `roster` and `deliveries` add the files that are due
//!    and have no run at all.
//! 5. For a page, `display` turns that into text and colours, and a template lays those out.
//!
//! Whatever goes wrong on the way becomes an `error::HttpError`.

#![warn(missing_docs)]

mod access;
mod api;
mod assets;
mod days;
mod deliveries;
mod dimensions;
mod display;
mod error;
mod pages;
mod paging;
mod problems;
mod prometheus;
mod query;
mod reader;
mod roster;
mod state;

use std::net::SocketAddr;
use std::sync::Arc;

use af_config::Settings;
use af_db::DbOptions;
use af_model::fault::{FaultKind, Result};
use af_step::ProcessLocks;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Json, Router, middleware};
use chrono::Utc;
use serde_json::json;
use tokio::net::TcpListener;

use crate::access::AccessRules;
use crate::error::HttpError;
use crate::reader::LedgerReader;
use crate::state::Observer;

/// A web server that has its address, and answers once [`Monitor::serve`] is called.
pub struct Monitor {
    /// The address that it listens on. If port 0 was asked for, this has the port that it got.
    pub address: SocketAddr,
    listener: TcpListener,
    router: Router,
}

/// What all the handlers share.
struct App {
    reader: LedgerReader,
    settings: Settings,
}

impl App {
    /// Returns an observer for one request.
    fn observer(&self) -> Observer {
        Observer {
            now: Utc::now(),
            zone: self.settings.zone,
            locks: ProcessLocks::under(&self.settings.data_dir),
        }
    }
}

impl Monitor {
    /// Starts to listen on `host` and `port`. It fails if other machines could reach that address
    /// and the settings would let anyone in.
    ///
    /// The ledger is opened by the first request that needs it, so the monitor starts even if the
    /// database is down. It is opened only for reading, with one exception: an SQLite file of an
    /// earlier release is upgraded.
    pub async fn bind(settings: &Settings, host: &str, port: u16) -> Result<Self> {
        let ledger_options = DbOptions::from_settings(settings)?;
        let access = settings.monitor()?;
        let cannot_listen = |error| {
            FaultKind::Misconfigured.because(format!(
                "the monitor cannot listen on {host}:{port}: {error}. Choose another --host or \
                 --port"
            ))
        };
        let listener = TcpListener::bind((host, port))
            .await
            .map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let access_rules = AccessRules::new(&access, address.ip())?;
        let app = App {
            reader: LedgerReader::new(ledger_options),
            settings: settings.clone(),
        };
        Ok(Self {
            address,
            listener,
            router: router(app, access_rules),
        })
    }

    /// Answers requests until the returned future is dropped.
    pub async fn serve(self) -> Result<()> {
        axum::serve(self.listener, self.router)
            .await
            .map_err(|error| FaultKind::Outage.because(format!("the monitor stopped: {error}")))
    }
}

fn router(app: App, access_rules: AccessRules) -> Router {
    let check_access = middleware::from_fn_with_state(Arc::new(access_rules), access::check);
    Router::new()
        .route("/", get(async || Redirect::to("/ui")))
        .route("/health", get(async || Json(json!({"status": "ok"}))))
        .route("/metrics", get(prometheus::gauges))
        .merge(assets::routes())
        .merge(pages::routes())
        .merge(api::routes())
        .nest("/api", api::routes())
        .fallback(async || HttpError::not_found("There is no such page."))
        .layer(middleware::from_fn(error::show_as_page))
        .layer(check_access)
        .with_state(Arc::new(app))
}

#[cfg(test)]
mod tests;

//! The web monitor: pages under `/ui`, a JSON API and `/metrics`, all from the ledger, which it cannot write to.

mod access;
mod api;
mod chart;
mod nights;
mod pages;
mod problem;
mod prometheus;
mod show;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use af_config::Settings;
use af_ledger::{Ledger, Run, SchemaState};
use af_step::{Context, FaultKind, Result};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Json, Router, middleware};
use tokio::net::TcpListener;

use crate::access::Access;
use crate::problem::{Answer, Problem};

/// Someone is waiting for the page, so a ledger that is down is reported and not waited for.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Monitor {
    listener: TcpListener,
    router: Router,
    pub address: SocketAddr,
}

struct App {
    context: Context,
    has_tables: AtomicBool,
}

type Shared = State<Arc<App>>;

impl Monitor {
    pub async fn bind(mut settings: Settings, host: &str, port: u16) -> Result<Self> {
        let refused = |error| {
            FaultKind::Misconfigured.because(format!(
                "the monitor cannot listen on {host}:{port}: {error}. Choose another --host or --port"
            ))
        };
        let listener = TcpListener::bind((host, port)).await.map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let access = Access::new(&settings, address.ip())?;
        settings.outage = PATIENCE;
        let mut context = Context::unchecked(settings)?;
        context.ledger = context.ledger.read_only();

        let asset = |kind: &'static str, text: &'static str| {
            get(move || async move { ([(CONTENT_TYPE, kind)], text) })
        };
        let router = Router::new()
            .route("/", get(async || Redirect::to("/ui")))
            .route(
                "/health",
                get(async || Json(serde_json::json!({"status": "ok"}))),
            )
            .route("/metrics", get(prometheus::metrics))
            .route(
                "/ui/style.css",
                asset(
                    "text/css; charset=utf-8",
                    include_str!("../assets/style.css"),
                ),
            )
            .route(
                "/ui/live.js",
                asset(
                    "text/javascript; charset=utf-8",
                    include_str!("../assets/live.js"),
                ),
            )
            .route(
                "/ui/icon.svg",
                asset("image/svg+xml", include_str!("../assets/icon.svg")),
            )
            .merge(pages::routes())
            .merge(api::routes())
            .nest("/api", api::routes())
            .fallback(async || Problem::NotFound("There is no such page."))
            .layer(middleware::from_fn(problem::render))
            .layer(middleware::from_fn_with_state(
                Arc::new(access),
                access::guard,
            ))
            .with_state(Arc::new(App {
                context,
                has_tables: AtomicBool::new(false),
            }));
        Ok(Self {
            listener,
            router,
            address,
        })
    }

    pub async fn serve(self) -> Result<()> {
        let stopped = |error| FaultKind::Outage.because(format!("the monitor stopped: {error}"));
        axum::serve(self.listener, self.router)
            .await
            .map_err(stopped)
    }
}

impl App {
    /// `None` until a first night has made the tables.
    async fn ledger(&self) -> Answer<Option<&Ledger>> {
        if !self.has_tables.load(Ordering::Relaxed) {
            match self.context.ledger.schema_state().await? {
                SchemaState::Absent => return Ok(None),
                SchemaState::Outdated => {
                    return Err(Problem::Unavailable(
                        "The ledger's tables are older than this version. Run af-evaluator init-db.",
                    ));
                }
                SchemaState::Current => self.has_tables.store(true, Ordering::Relaxed),
            }
        }
        Ok(Some(&self.context.ledger))
    }

    async fn run(&self, run_id: &str) -> Answer<Run> {
        let unknown = Problem::NotFound("There is no such run.");
        self.ledger()
            .await?
            .ok_or(unknown)?
            .run(run_id)
            .await?
            .ok_or(unknown)
    }

    /// Newest first, after the run that is named.
    async fn runs(
        &self,
        agent_id: Option<&str>,
        after: Option<&str>,
        limit: u64,
    ) -> Answer<Vec<Run>> {
        let Some(ledger) = self.ledger().await? else {
            return Ok(Vec::new());
        };
        let after = match after {
            Some(run_id) => Some(
                ledger
                    .run(run_id)
                    .await?
                    .ok_or(Problem::BadRequest("`after` must be a run's id."))?,
            ),
            None => None,
        };
        Ok(ledger.recent_runs(agent_id, after.as_ref(), limit).await?)
    }
}

//! The files that the pages load. They are compiled into the program.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};

use crate::App;

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/pages.css"),
    include_str!("../assets/narrow.css"),
);
const SCRIPT: &str = concat!(
    include_str!("../assets/copy.js"),
    include_str!("../assets/live.js")
);
const ICON: &str = include_str!("../assets/icon.svg");

/// Returns a route for each file.
pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/ui/style.css", file("text/css; charset=utf-8", STYLE))
        .route(
            "/ui/script.js",
            file("text/javascript; charset=utf-8", SCRIPT),
        )
        .route("/ui/icon.svg", file("image/svg+xml", ICON))
}

fn file(content_type: &'static str, text: &'static str) -> MethodRouter<Arc<App>> {
    get(move || async move { ([(CONTENT_TYPE, content_type)], text) })
}

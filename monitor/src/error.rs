//! The errors that a visitor can get. Each message is a constant, so that none can reveal anything
//! about the database or the settings. The cause goes to the log.

use af_model::fault::Fault;
use askama::Template;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::json;

/// Why a request cannot be answered. It is sent as JSON, or under `/ui` as a page.
#[derive(Clone, Copy, Debug, Template)]
#[template(path = "error.html")]
pub struct HttpError {
    status: StatusCode,
    message: &'static str,
}

/// The result of anything that can stop a request.
pub type HttpResult<T> = Result<T, HttpError>;

impl HttpError {
    /// Makes an error with status 400.
    pub const fn bad_request(message: &'static str) -> Self {
        let status = StatusCode::BAD_REQUEST;
        Self { status, message }
    }

    /// Makes an error with status 404.
    pub const fn not_found(message: &'static str) -> Self {
        let status = StatusCode::NOT_FOUND;
        Self { status, message }
    }

    /// Makes an error with status 503.
    pub const fn unavailable(message: &'static str) -> Self {
        let status = StatusCode::SERVICE_UNAVAILABLE;
        Self { status, message }
    }
}

impl From<Fault> for HttpError {
    fn from(fault: Fault) -> Self {
        tracing::error!("{fault}");
        Self::unavailable("The ledger cannot be read just now. The monitor's log says why.")
    }
}

impl From<askama::Error> for HttpError {
    fn from(error: askama::Error) -> Self {
        tracing::error!("a page could not be rendered: {error}");
        Self::unavailable("This page cannot be shown. The monitor's log says why.")
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let body = Json(json!({"detail": self.message}));
        // The extension is how `show_as_page` recognises an error.
        (self.status, Extension(self), body).into_response()
    }
}

/// Replaces an error's JSON with a page, if the request was for an address under `/ui`.
pub async fn show_as_page(request: Request, next: Next) -> Response {
    let wants_page = request.uri().path().starts_with("/ui");
    let response = next.run(request).await;
    if wants_page
        && let Some(error) = response.extensions().get::<HttpError>()
        && let Ok(page) = error.render()
    {
        return (error.status, Html(page)).into_response();
    }
    response
}

//! Errors. Their words are fixed, so none can show a visitor anything of the inside.

use af_step::Fault;
use askama::Template;
use axum::Json;
use axum::extract::Request;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

#[derive(Clone, Copy, Debug)]
pub enum Problem {
    BadRequest(&'static str),
    NotFound(&'static str),
    Unavailable(&'static str),
}

pub type Answer<T> = Result<T, Problem>;

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        tracing::error!("{fault}");
        Self::Unavailable("The ledger cannot be read just now. The monitor's log says why.")
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        tracing::error!("a page was not drawn: {error}");
        Self::Unavailable("This page cannot be shown. The monitor's log says why.")
    }
}

impl From<QueryRejection> for Problem {
    fn from(_: QueryRejection) -> Self {
        Self::BadRequest(
            "The address has a parameter that is unknown, or a value that it cannot take.",
        )
    }
}

impl Problem {
    fn parts(self) -> (StatusCode, &'static str) {
        match self {
            Self::BadRequest(words) => (StatusCode::BAD_REQUEST, words),
            Self::NotFound(words) => (StatusCode::NOT_FOUND, words),
            Self::Unavailable(words) => (StatusCode::SERVICE_UNAVAILABLE, words),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, words) = self.parts();
        (
            status,
            axum::Extension(self),
            Json(serde_json::json!({"detail": words})),
        )
            .into_response()
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Page {
    status: StatusCode,
    words: &'static str,
}

/// Under `/ui`, a problem is a page.
pub async fn render(request: Request, next: Next) -> Response {
    let is_for_people = request.uri().path().starts_with("/ui");
    let response = next.run(request).await;
    match response
        .extensions()
        .get::<Problem>()
        .filter(|_| is_for_people)
        .map(|problem| problem.parts())
    {
        Some((status, words)) => (
            status,
            Html(Page { status, words }.render().unwrap_or_default()),
        )
            .into_response(),
        None => response,
    }
}

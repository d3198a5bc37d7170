//! Langfuse's refusals, and those of the proxy in front of it.

use serde_json::{Value, json};

use crate::http::Reply;

/// Returns a schema failure, whose `error` is a list.
pub(super) fn invalid(parameter: &str, message: &str) -> Reply {
    let issue = json!({"code": "custom", "path": [parameter], "message": message});
    Reply::json(
        400,
        json!({"message": "Invalid request data", "error": [issue]}),
    )
}

/// Returns a failure found by the handler, whose `error` is a string.
pub(super) fn bad_request(message: &str) -> Reply {
    Reply::json(
        400,
        json!({"message": message, "error": "InvalidRequestError"}),
    )
}

pub(super) fn unauthorized(message: &str) -> Reply {
    Reply::json(401, json!({"message": message}))
}

/// Adds the name that only the ingestion route gives to a refusal of the keys.
pub(super) fn from_ingestion(refusal: Reply) -> Reply {
    let mut body: Value = serde_json::from_slice(&refusal.body).unwrap_or_default();
    if refusal.status == 401 {
        body["error"] = "UnauthorizedError".into();
    }
    Reply::json(refusal.status, body)
}

pub(super) fn events_only() -> Reply {
    let message = "This endpoint is not available on deployments running in events_only mode.";
    Reply::json(404, json!({"message": message}))
}

/// Returns the refusal of an old list by a server that has retired it.
pub(super) fn retired(status: u16) -> Reply {
    let error = match status {
        405 => return wrong_method(),
        410 => "LEGACY_API_UNAVAILABLE_FOR_NEW_ORGANIZATION",
        _ => "NotImplementedError",
    };
    let message = "Use GET /api/public/v2/observations.";
    Reply::json(status, json!({"message": message, "error": error}))
}

pub(super) fn v2_turned_off() -> Reply {
    Reply::json(
        404,
        json!({"message": "The v2 APIs are not available.", "error": "LangfuseNotFoundError"}),
    )
}

pub(super) fn no_route() -> Reply {
    Reply::new(
        404,
        "text/html",
        "<html><body>404: This page could not be found</body></html>",
    )
}

pub(super) fn wrong_method() -> Reply {
    Reply::json(
        405,
        json!({"message": "Method not allowed", "error": "MethodNotAllowedError"}),
    )
}

pub(super) fn timed_out() -> Reply {
    Reply::json(
        422,
        json!({"message": "The query took too long. Narrow it.", "error": "Request timed out"}),
    )
}

pub(super) fn too_large() -> Reply {
    Reply::json(
        422,
        json!({"message": "The response is too large.", "error": "PayloadTooLargeError"}),
    )
}

pub(super) fn throttled() -> Reply {
    Reply::new(429, "text/plain", "429 - rate limit exceeded").header("retry-after", 0)
}

pub(super) fn bad_gateway() -> Reply {
    Reply::new(
        502,
        "text/html",
        "<html><body>502 Bad Gateway</body></html>",
    )
}

pub(super) fn gateway_timeout() -> Reply {
    Reply::new(
        504,
        "text/html",
        "<html><body>504 Gateway Timeout</body></html>",
    )
}

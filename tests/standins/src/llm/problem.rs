//! The errors of a judge, as the service behind each wire format words them.

use serde_json::{Value, json};

use super::Format;
use crate::http::Reply;

const FIREWALL_PAGE: &str =
    "<html><title>Blocked</title><body>Request blocked. Please wait, and try again.</body></html>";
const TOKEN_THROTTLE: &str = "Too many tokens, please wait before trying again.";

/// What goes wrong with a call, in whichever format it came.
#[derive(Clone, Debug)]
pub enum Problem {
    /// The key is refused, and echoed.
    WrongKey(String),
    UnknownModel,
    QuotaSpent,
    Throttled,
    /// A gateway relays another service's throttle as a server error.
    RelayedThrottle,
    /// The flex tier has no capacity.
    FlexFull,
    ServerError,
    /// The service fails after it has sent status 200.
    ErrorInSuccess,
    Overflow,
    /// The request is rejected with this message.
    Rejected(String),
    /// A firewall or a gateway answers with this status and a web page.
    Page(u16),
}

/// An error before it is put in its format's envelope.
struct Worded<'a> {
    status: u16,
    code: &'a str,
    message: &'a str,
}

fn worded<'a>(status: u16, code: &'a str, message: &'a str) -> Worded<'a> {
    Worded {
        status,
        code,
        message,
    }
}

impl Problem {
    pub(super) fn to_reply(&self, format: Format) -> Reply {
        let wrong_key;
        let error = match self {
            Self::Page(status) => return Reply::new(*status, "text/html", FIREWALL_PAGE),
            Self::ErrorInSuccess => return Reply::json(200, error_in_success(format)),
            Self::RelayedThrottle => worded(500, "", TOKEN_THROTTLE),
            Self::WrongKey(key) => {
                // Providers do echo the key, so a client has to keep this message out of its logs.
                wrong_key = format!("Incorrect API key provided: {key}");
                Worded {
                    message: &wrong_key,
                    ..self.worded_for(format)
                }
            }
            _ => self.worded_for(format),
        };
        let Worded {
            status,
            code,
            message,
        } = error;
        match format {
            Format::OpenAi => {
                let error = json!({"message": message, "param": null, "code": code});
                Reply::json(status, json!({"error": error}))
            }
            Format::Anthropic => {
                let error = json!({"type": code, "message": message});
                Reply::json(status, json!({"type": "error", "error": error}))
            }
            Format::Bedrock => {
                Reply::json(status, json!({"message": message})).header("x-amzn-errortype", code)
            }
            Format::Oci => Reply::json(status, json!({"code": code, "message": message})),
        }
    }

    fn worded_for(&self, format: Format) -> Worded<'_> {
        match format {
            Format::OpenAi => self.for_openai(),
            Format::Anthropic => self.for_anthropic(),
            Format::Bedrock => self.for_bedrock(),
            Format::Oci => self.for_oci(),
        }
    }

    fn for_openai(&self) -> Worded<'_> {
        match self {
            Self::WrongKey(_) => worded(401, "invalid_api_key", ""),
            Self::UnknownModel => worded(404, "model_not_found", "The model does not exist"),
            Self::QuotaSpent => worded(429, "insufficient_quota", "Check your plan"),
            Self::Throttled => worded(
                429,
                "rate_limit_exceeded",
                "Rate limit reached for requests",
            ),
            Self::FlexFull => worded(429, "resource_unavailable", "Resource unavailable"),
            Self::Overflow => worded(400, "context_length_exceeded", "The input is too large"),
            Self::Rejected(message) => worded(400, "", message),
            _ => worded(500, "server_error", "The server had an error"),
        }
    }

    fn for_anthropic(&self) -> Worded<'_> {
        let invalid = |message| worded(400, "invalid_request_error", message);
        match self {
            Self::WrongKey(_) => worded(401, "authentication_error", ""),
            Self::UnknownModel => worded(404, "not_found_error", "model: stand-in"),
            Self::QuotaSpent => invalid("You have reached your specified API usage limits."),
            Self::Throttled => worded(429, "rate_limit_error", "Too many input tokens a minute"),
            Self::FlexFull => worded(529, "overloaded_error", "Overloaded"),
            Self::Overflow => invalid("prompt is too long: 210000 tokens > 200000 maximum"),
            Self::Rejected(message) => invalid(message),
            _ => worded(500, "api_error", "Internal server error"),
        }
    }

    fn for_bedrock(&self) -> Worded<'_> {
        let invalid = |message| worded(400, "ValidationException", message);
        let throttled = |message| worded(429, "ThrottlingException", message);
        match self {
            Self::WrongKey(_) => worded(403, "AccessDeniedException", ""),
            Self::UnknownModel => invalid("The provided model identifier is invalid."),
            Self::QuotaSpent => throttled("Too many tokens per day, please wait."),
            Self::Throttled => throttled(TOKEN_THROTTLE),
            Self::FlexFull => worded(503, "ServiceUnavailableException", "No capacity"),
            Self::Overflow => invalid("Input is too long for requested model."),
            Self::Rejected(message) => invalid(message),
            _ => worded(424, "ModelErrorException", "The model had an error"),
        }
    }

    fn for_oci(&self) -> Worded<'_> {
        match self {
            Self::WrongKey(_) => worded(401, "NotAuthenticated", ""),
            Self::UnknownModel => worded(404, "NotAuthorizedOrNotFound", "Not found"),
            Self::QuotaSpent => worded(429, "429", "The daily quota is used up"),
            Self::Throttled | Self::FlexFull => worded(429, "TooManyRequests", "Throttled"),
            Self::Overflow => worded(400, "400", "The maximum context length is 4096 tokens"),
            Self::Rejected(message) => worded(400, "400", message),
            _ => worded(500, "InternalServerError", "Internal error"),
        }
    }
}

fn error_in_success(format: Format) -> Value {
    let message = "The upstream provider failed";
    match format {
        Format::OpenAi => json!({"choices": [{
            "message": {"role": "assistant", "content": ""},
            "finish_reason": "error",
            "error": {"code": 502, "message": message},
        }]}),
        Format::Anthropic => {
            json!({"type": "error", "error": {"type": "api_error", "message": message}})
        }
        Format::Bedrock => json!({"message": message}),
        Format::Oci => json!({"chatResponse": {"finishReason": "ERROR", "errorMessage": message}}),
    }
}

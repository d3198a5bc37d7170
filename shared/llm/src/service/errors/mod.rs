//! Reads a service's error, and classifies it by what should happen next.
//!
//! Only what the service itself says counts: its status, its codes and its message. An error can
//! also quote the prompt, and a customer's words must decide nothing and reach no log.

mod classify;
mod echo;
mod fields;

use std::time::Duration;

use af_remote::excerpt;
use secrecy::{ExposeSecret, SecretString};

pub use self::classify::{Cause, Remedies};
use self::echo::without_echo;
use self::fields::ErrorFields;
use crate::http::HttpResponse;
use crate::provider::Request;

/// An error that a service sent.
pub struct ErrorReply {
    /// The status that stands for the error. An error inside a 200 may have none.
    status: Option<u16>,
    /// Whether it came as JSON under a status of success.
    is_inside_success: bool,
    /// The wait that its headers ask for.
    retry_after: Option<Duration>,
    /// Its codes, in lower case.
    codes: Vec<String>,
    /// Its message, its codes and the parameters that it names, in lower case.
    text: String,
    /// A description that is safe to show.
    problem: String,
}

impl ErrorReply {
    /// Reads the response to `request`, and hides `secrets` in what may be shown.
    pub fn read(response: &HttpResponse, request: &Request, secrets: &[SecretString]) -> Self {
        let mut fields = ErrorFields::read(&response.json);
        fields.codes.extend(response.aws_error_type());

        let body = String::from_utf8_lossy(&response.body);
        let mut said = fields.messages.join(" ");
        if said.is_empty() {
            said = body.to_string();
        }
        for secret in secrets {
            said = said.replace(secret.expose_secret(), "***");
        }
        let said = without_echo(&said, [&request.template.instructions, request.user]);

        // A web page comes from a gateway or a firewall, whose stock phrases say nothing. JSON
        // with no known message may hold anything.
        let is_plain_text = response.json.is_null() && !body.trim_start().starts_with('<');
        let is_own_message = !fields.messages.is_empty() || is_plain_text;
        let message = if is_own_message { said.as_str() } else { "" };
        let names = [fields.codes.join(" "), fields.parameters.join(" ")].join(" ");

        let mut problem = format!("HTTP {} {}", response.status, excerpt(&said, ""));
        let mut status = fields.status;
        if !response.is_success() {
            status = Some(response.status);
            if let Some(id) = response.header("opc-request-id") {
                problem.push_str(&format!(" (opc-request-id {id})"));
            }
        }
        Self {
            status,
            is_inside_success: response.is_success() && !response.json.is_null(),
            retry_after: response.retry_after(),
            text: format!("{message} {names}").to_lowercase(),
            codes: fields.codes,
            problem,
        }
    }

    /// Returns all that the service itself said, in lower case.
    pub fn text(&self) -> &str {
        &self.text
    }
}

#[cfg(test)]
mod tests;

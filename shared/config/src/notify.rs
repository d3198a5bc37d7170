//! Where a night's digest is posted.

use secrecy::SecretString;
use url::Url;

use crate::{Result, Settings, parse};

/// Teams' webhooks and Power Automate's workflows are under these domains.
const TEAMS_DOMAINS: [&str; 3] = [
    ".webhook.office.com",
    ".logic.azure.com",
    ".api.powerplatform.com",
];

af_model::spelled_enum! {
    /// The shape of the JSON that a webhook takes.
    pub enum NotifyFormat {
        /// `{"text": ...}`, as Slack and Google Chat take it.
        Text = "text",
        /// An Adaptive Card.
        Teams = "teams",
    }
}

/// The webhook that gets each night's digest.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// Its address, with which anyone can post.
    pub url: SecretString,
    /// The shape of what is posted.
    pub format: NotifyFormat,
    /// The monitor's first page, if the digest should link to it.
    pub monitor_page: Option<String>,
}

impl Settings {
    /// Returns the webhook, or `None` if `NOTIFY_URL` is not set.
    pub fn webhook(&self) -> Result<Option<Webhook>> {
        let variables = &self.variables;
        let Some(url) = variables.optional("NOTIFY_URL", parse::http_url)? else {
            return Ok(None);
        };
        let format = variables.optional("NOTIFY_FORMAT", str::parse)?;
        let monitor = variables.optional("MONITOR_URL", parse::http_url)?;
        Ok(Some(Webhook {
            format: format.unwrap_or_else(|| format_of_host(&url)),
            url: url.as_str().into(),
            monitor_page: monitor.as_ref().map(first_page),
        }))
    }
}

fn format_of_host(url: &Url) -> NotifyFormat {
    let host = url.host_str().unwrap_or_default();
    if TEAMS_DOMAINS.iter().any(|domain| host.ends_with(domain)) {
        NotifyFormat::Teams
    } else {
        NotifyFormat::Text
    }
}

/// Accepts the monitor's address with or without the `/ui` that a browser shows.
fn first_page(monitor: &Url) -> String {
    let root = monitor.as_str().trim_end_matches('/');
    format!("{}/ui", root.strip_suffix("/ui").unwrap_or(root))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_of_teams_gets_a_card() {
        for (url, format) in [
            ("https://a.webhook.office.com/b", NotifyFormat::Teams),
            ("https://a.b.logic.azure.com:443/c", NotifyFormat::Teams),
            ("https://a.api.powerplatform.com/b", NotifyFormat::Teams),
            ("https://hooks.slack.com/services/a", NotifyFormat::Text),
            ("https://a.example/b.logic.azure.com", NotifyFormat::Text),
        ] {
            assert_eq!(format_of_host(&url.parse().unwrap()), format, "{url}");
        }
    }

    #[test]
    fn the_link_is_the_same_however_the_monitors_address_ends() {
        for end in ["", "/", "/ui", "/ui/"] {
            let monitor = format!("https://monitor.example{end}").parse().unwrap();
            assert_eq!(first_page(&monitor), "https://monitor.example/ui");
        }
    }
}

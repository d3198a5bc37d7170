//! The words for a problem's figures, which the commands and the monitor share.

use std::fmt;

use af_model::problems::{Grouping, Method, Problem, Trend};

use crate::GroupingReport;

/// A problem's figures in words. It is displayed as `16 sessions, 10% (6 to 16), growing`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProblemWords {
    /// The number of sessions, as in `about 16 sessions`.
    pub sessions: String,
    /// Their share with its interval, as in `10% (6 to 16)`.
    pub share: String,
    /// The trend, as in `new on 1 Jan, growing`, if there was a night to compare with.
    pub trend: Option<String>,
}

impl ProblemWords {
    /// Words a problem of a run that was grouped so.
    pub fn new(problem: &Problem, grouping: &Grouping) -> Self {
        let is_estimate = grouping.is_estimate(problem.origin);
        let about = if is_estimate { "about " } else { "" };
        let plural = if problem.sessions == 1 { "" } else { "s" };
        Self {
            sessions: format!("{about}{} session{plural}", problem.sessions),
            share: share(problem),
            trend: trend(problem),
        }
    }
}

impl fmt::Display for ProblemWords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.sessions, self.share)?;
        match &self.trend {
            Some(trend) => write!(f, ", {trend}"),
            None => Ok(()),
        }
    }
}

fn share(problem: &Problem) -> String {
    // A small share needs a decimal to be told from nothing.
    let decimals = usize::from(problem.low < 0.01);
    let percent = |share: f64| format!("{:.decimals$}", share * 100.0);
    format!(
        "{}% ({} to {})",
        percent(problem.share),
        percent(problem.low),
        percent(problem.high),
    )
}

fn trend(problem: &Problem) -> Option<String> {
    let is_recent = problem.first_seen > problem.compared_since?;
    let first_seen = problem.first_seen.format("%-d %b");
    Some(match problem.trend {
        Trend::New => format!("new on {first_seen}"),
        Trend::Growing if is_recent => format!("new on {first_seen}, growing"),
        Trend::Steady if is_recent => format!("steady, first seen on {first_seen}"),
        trend => trend.to_string(),
    })
}

impl GroupingReport {
    /// Returns what a reader should know about how the problems were grouped, if anything.
    pub fn note(&self) -> Option<String> {
        let grouping = &self.grouping;
        match grouping.method {
            Method::KindAndIntent => {
                let mut note =
                    "Problems are grouped by kind and intent, not by the model".to_owned();
                if let Some(reason) = &grouping.note {
                    note += &format!(": {}", reason.trim_end_matches('.'));
                }
                if self.pending {
                    note += ". Running the day again tries once more";
                }
                Some(note + ".")
            }
            Method::Model | Method::Wording if grouping.read_share < 1.0 => Some(format!(
                "The counts are estimated from a random {:.1}% of the sessions that went wrong.",
                grouping.read_share * 100.0
            )),
            Method::Model | Method::Wording | Method::NoSentences => None,
        }
    }
}

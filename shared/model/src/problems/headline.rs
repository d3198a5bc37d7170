//! Puts a problem into one line, for reports and the digest.

use super::{Grouping, Problem, Trend};

impl Problem {
    /// Returns a line like "Invents a fine: 16 sessions, 10% (6 to 16), new on 1 Jan, growing".
    pub fn headline(&self, grouping: &Grouping) -> String {
        let about = if grouping.is_estimate(self.origin) {
            "about "
        } else {
            ""
        };
        let plural = if self.sessions == 1 { "" } else { "s" };
        // A small share needs a decimal to be told from nothing.
        let decimals = usize::from(self.low < 0.01);
        let percent = |share: f64| format!("{:.decimals$}", share * 100.0);
        let line = format!(
            "{}: {about}{} session{plural}, {}% ({} to {})",
            self.title,
            self.sessions,
            percent(self.share),
            percent(self.low),
            percent(self.high),
        );
        let Some(compared_since) = self.compared_since else {
            return line;
        };
        let first_seen = self.first_seen.format("%-d %b");
        let is_recent = self.first_seen > compared_since;
        match self.trend {
            Trend::New => format!("{line}, new on {first_seen}"),
            Trend::Growing if is_recent => format!("{line}, new on {first_seen}, growing"),
            Trend::Steady if is_recent => format!("{line}, steady, first seen on {first_seen}"),
            trend => format!("{line}, {trend}"),
        }
    }
}

//! The figures that are listed at the side of a run's page.

use af_model::collection::Collection;
use af_views::Report;

use crate::display::format;

/// Some facts under one title.
pub struct FactGroup {
    /// What the facts are about.
    pub title: &'static str,
    /// The facts, in the order in which they are shown.
    pub facts: Vec<Fact>,
}

/// A labelled figure.
pub struct Fact {
    /// What is counted or named.
    pub label: String,
    /// The figure, as it is shown.
    pub value: String,
}

impl Fact {
    fn new(label: impl Into<String>, value: String) -> Self {
        let label = label.into();
        Self { label, value }
    }

    fn count(label: impl Into<String>, number: u64) -> Self {
        Self::new(label, format::count(number))
    }

    fn fraction(label: &str, part: u64, whole: u64) -> Self {
        let value = format!("{} of {}", format::count(part), format::count(whole));
        Self::new(label, value)
    }

    /// Makes a count whose label ends in the words of a code, as in `Left out: health check`.
    fn count_of_code(prefix: &str, code: &str, number: u64) -> Self {
        Self::count(format!("{prefix}: {}", format::words(code)), number)
    }
}

/// Returns what is known about a run so far.
pub fn groups(report: &Report) -> Vec<FactGroup> {
    let mut groups = Vec::new();
    if let Some(collection) = &report.collection {
        groups.push(FactGroup {
            title: "The day",
            facts: collection_facts(collection),
        });
    }
    groups.push(FactGroup {
        title: "Coverage",
        facts: coverage_facts(report),
    });
    groups.push(FactGroup {
        title: "The judge",
        facts: judge_facts(report),
    });
    groups
}

fn collection_facts(collection: &Collection) -> Vec<Fact> {
    let mut facts = vec![
        Fact::count("Traces read", collection.traces_read),
        Fact::count("Turns", collection.turns),
        Fact::count("Sessions", collection.sessions()),
        Fact::count(
            "Sessions named only in metadata",
            collection.metadata_sessions_recovered,
        ),
        Fact::count("Turns without a session", collection.traces_without_session),
    ];
    for (reason, traces) in &collection.excluded {
        facts.push(Fact::count_of_code("Left out", reason.as_str(), *traces));
    }
    facts.push(Fact::new("Trace profile", collection.profile.to_string()));
    facts
}

fn coverage_facts(report: &Report) -> Vec<Fact> {
    let Some(summary) = &report.summary else {
        return vec![
            Fact::count("Turns sampled", report.total_items),
            Fact::count("Turns scored or skipped", report.completed_items),
            Fact::count("Turns unscored", report.failed_items),
        ];
    };
    let mut facts = vec![
        Fact::fraction("Turns scored", summary.scored_turns, summary.turns),
        Fact::fraction("Sessions scored", summary.scored_sessions, summary.sessions),
        Fact::fraction(
            "Rows with zeros in the file",
            summary.zero_filled_rows,
            summary.turns,
        ),
    ];
    let exceptions = [
        ("Sessions with nothing to judge", summary.skipped_sessions),
        ("Verdicts given blind", summary.blind_verdicts),
        ("Verdicts on a cut conversation", summary.cut_verdicts),
    ];
    for (label, number) in exceptions {
        if number > 0 {
            facts.push(Fact::count(label, number));
        }
    }
    for (reason, number) in &summary.reasons {
        facts.push(Fact::count_of_code("No verdict", reason.as_str(), *number));
    }
    for (category, number) in &summary.flagged {
        facts.push(Fact::count_of_code("Flagged", category.as_str(), *number));
    }
    facts
}

fn judge_facts(report: &Report) -> Vec<Fact> {
    let spend = &report.usage;
    let cost = match spend.cost {
        Some(cost) => format!("{cost:.4}"),
        None => "unknown".to_owned(),
    };
    vec![
        Fact::count("Calls", spend.usage.calls),
        Fact::count("Of those, on the flex tier", spend.usage.flex_calls),
        Fact::count("Prompt tokens", spend.usage.prompt_tokens),
        Fact::count("Of those, cached", spend.usage.cached_tokens),
        Fact::new(
            "Cached share",
            format!("{:.0}%", spend.usage.cached_share() * 100.0),
        ),
        Fact::count("Written to the cache", spend.usage.cache_write_tokens),
        Fact::count("Completion tokens", spend.usage.completion_tokens),
        Fact::new("Cost", cost),
        Fact::count("Times resumed", report.retry_count),
    ]
}

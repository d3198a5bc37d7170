//! A run's plan, in `RUN.PLAN_JSON`.

use af_model::collection::{FilterRule, Share, TraceFilter, TraceProfile};
use af_model::conversation::{Dimension, Level};
use af_model::export::Layout;
use af_model::judging::{Metric, Scale};
use af_model::run::{Delivery, JudgeChoice, Plan, RunKind, SourceKind};
use af_model::time::{Time, Window};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{FormatVersion, FromStored, ToStored};

#[derive(Serialize, Deserialize)]
pub struct StoredPlan {
    #[serde(default)]
    format_version: FormatVersion,
    agent_id: String,
    kind: RunKind,
    source: SourceKind,
    input: Option<String>,
    day: NaiveDate,
    #[serde(default)]
    is_backfill: bool,
    days_back: u64,
    window: StoredWindow,
    aliases: Vec<String>,
    profile: TraceProfile,
    #[serde(default)]
    own_profile: Option<String>,
    #[serde(default)]
    include: Vec<StoredFilterRule>,
    #[serde(default)]
    exclude: Vec<StoredFilterRule>,
    #[serde(default)]
    is_production: bool,
    #[serde(default)]
    metadata_dimensions: Vec<String>,
    /// The share in billionths.
    share: u64,
    #[serde(default)]
    precision: Option<f64>,
    #[serde(default)]
    max_sessions: Option<usize>,
    limit: Option<usize>,
    allow_empty: bool,
    mock_judge: bool,
    #[serde(default)]
    fresh: bool,
    #[serde(default)]
    judge: StoredJudgeChoice,
    own_metrics: Vec<StoredMetric>,
    #[serde(default)]
    categories: Vec<String>,
    fingerprint: String,
    #[serde(default)]
    reading_rules: Option<String>,
    delivery: Option<StoredDelivery>,
}

#[derive(Default, Serialize, Deserialize)]
struct StoredJudgeChoice {
    trace_prompt: Option<String>,
    session_prompt: Option<String>,
    policy: Option<String>,
    metrics: Option<String>,
    llm_profile: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredFilterRule {
    attribute: String,
    values: Vec<String>,
}

fn store_rules(rules: &[FilterRule]) -> Vec<StoredFilterRule> {
    let store = |rule: &FilterRule| StoredFilterRule {
        attribute: rule.attribute.to_string(),
        values: rule.values.clone(),
    };
    rules.iter().map(store).collect()
}

fn restore_rules(stored: Vec<StoredFilterRule>) -> Option<Vec<FilterRule>> {
    let restore = |stored: StoredFilterRule| {
        Some(FilterRule {
            attribute: stored.attribute.parse().ok()?,
            values: stored.values,
        })
    };
    stored.into_iter().map(restore).collect()
}

fn store_dimensions(dimensions: &[Dimension]) -> Vec<String> {
    dimensions.iter().map(Dimension::to_string).collect()
}

fn restore_dimensions(names: &[String]) -> Vec<Dimension> {
    names.iter().map(|name| Dimension::named(name)).collect()
}

#[derive(Serialize, Deserialize)]
struct StoredWindow {
    start: Time,
    end: Time,
}

#[derive(Serialize, Deserialize)]
struct StoredDelivery {
    folder: String,
    file_name: String,
    layout: Layout,
    replace: bool,
}

#[derive(Serialize, Deserialize)]
pub struct StoredMetric {
    name: String,
    level: Level,
    scale: Scale,
    higher_is_worse: bool,
}

impl ToStored for Plan {
    fn to_stored(&self) -> impl Serialize {
        StoredPlan {
            format_version: FormatVersion,
            agent_id: self.agent_id.clone(),
            kind: self.kind,
            source: self.source,
            input: self.input.clone(),
            day: self.day,
            is_backfill: self.is_backfill,
            days_back: self.days_back,
            window: StoredWindow {
                start: self.window.start,
                end: self.window.end,
            },
            aliases: self.aliases.clone(),
            profile: self.profile,
            own_profile: self.own_profile.clone(),
            include: store_rules(&self.filter.include),
            exclude: store_rules(&self.filter.exclude),
            is_production: self.is_production,
            metadata_dimensions: store_dimensions(&self.metadata_dimensions),
            categories: store_dimensions(&self.categories),
            share: self.share.billionths(),
            precision: self.precision,
            max_sessions: self.max_sessions,
            limit: self.limit,
            allow_empty: self.allow_empty,
            mock_judge: self.mock_judge,
            fresh: self.fresh,
            judge: StoredJudgeChoice {
                trace_prompt: self.judge.trace_prompt.clone(),
                session_prompt: self.judge.session_prompt.clone(),
                policy: self.judge.policy.clone(),
                metrics: self.judge.metrics.clone(),
                llm_profile: self.judge.llm_profile.clone(),
            },
            own_metrics: self.own_metrics.iter().map(StoredMetric::from).collect(),
            fingerprint: self.fingerprint.clone(),
            reading_rules: self.reading_rules.clone(),
            delivery: self.delivery.as_ref().map(|delivery| StoredDelivery {
                folder: delivery.folder.clone(),
                file_name: delivery.file_name.clone(),
                layout: delivery.layout,
                replace: delivery.replace,
            }),
        }
    }
}

impl FromStored for Plan {
    type Stored = StoredPlan;

    fn from_stored(stored: StoredPlan) -> Option<Self> {
        Some(Self {
            agent_id: stored.agent_id,
            kind: stored.kind,
            source: stored.source,
            input: stored.input,
            day: stored.day,
            is_backfill: stored.is_backfill,
            days_back: stored.days_back,
            window: Window {
                start: stored.window.start,
                end: stored.window.end,
            },
            aliases: stored.aliases,
            profile: stored.profile,
            own_profile: stored.own_profile,
            filter: TraceFilter {
                include: restore_rules(stored.include)?,
                exclude: restore_rules(stored.exclude)?,
            },
            is_production: stored.is_production,
            metadata_dimensions: restore_dimensions(&stored.metadata_dimensions),
            categories: restore_dimensions(&stored.categories),
            share: Share::from_billionths(stored.share),
            precision: stored.precision,
            max_sessions: stored.max_sessions,
            limit: stored.limit,
            allow_empty: stored.allow_empty,
            mock_judge: stored.mock_judge,
            fresh: stored.fresh,
            judge: JudgeChoice {
                trace_prompt: stored.judge.trace_prompt,
                session_prompt: stored.judge.session_prompt,
                policy: stored.judge.policy,
                metrics: stored.judge.metrics,
                llm_profile: stored.judge.llm_profile,
            },
            own_metrics: stored.own_metrics.into_iter().map(Metric::from).collect(),
            fingerprint: stored.fingerprint,
            reading_rules: stored.reading_rules,
            delivery: stored.delivery.map(|delivery| Delivery {
                folder: delivery.folder,
                file_name: delivery.file_name,
                layout: delivery.layout,
                replace: delivery.replace,
            }),
        })
    }
}

impl From<&Metric> for StoredMetric {
    fn from(metric: &Metric) -> Self {
        Self {
            name: metric.name.to_string(),
            level: metric.level,
            scale: metric.scale,
            higher_is_worse: metric.higher_is_worse,
        }
    }
}

impl From<StoredMetric> for Metric {
    fn from(stored: StoredMetric) -> Self {
        Self {
            name: stored.name.into(),
            level: stored.level,
            scale: stored.scale,
            higher_is_worse: stored.higher_is_worse,
        }
    }
}

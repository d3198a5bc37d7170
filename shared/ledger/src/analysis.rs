//! A run summed up: the pass over its verdicts, and the metrics and findings that come of it.

use std::collections::{BTreeMap, HashMap};

use af_model::analysis::findings::Finding;
use af_model::analysis::{Analysis, Dimension, Judged, Line, Part};
use af_model::fault::Result;
use af_model::stats::Estimate;
use af_model::summary::Summary;
use af_model::text::{clip, digest};
use af_model::verdict::{Level, Metric};
use af_model::window::Time;
use chrono::Utc;
use serde_json::json;

use crate::db::values;
use crate::driver::{self, Error, Row, Value};
use crate::items::run_bounds;
use crate::results::read_scores;
use crate::{Ledger, sql};

/// A metric's name, the dimension and value that it is within, and its estimate.
type MetricRow<'a> = (&'a String, Option<(&'a str, &'a String)>, &'a Estimate);

impl Ledger {
    /// Everything is derived from rows, which stream past one session at a time.
    pub async fn analyse(&self, run_id: &str) -> Result<Analysis> {
        let bounds = run_bounds(run_id);
        self.call(move |db| {
            let (mut analysis, mut turns, mut session) =
                (Analysis::default(), Vec::new(), Judged::NotYet);
            db.each(sql::VERDICTS_BY_TURN, &bounds, |mut row| {
                let (item_id, first_id, skip_reason) = (row.text(), row.text(), row.maybe_text());
                let is_first = item_id == first_id;
                let line = Line {
                    item_id,
                    intent: row.maybe_text(),
                    channel: row.maybe_text(),
                    repeated: row.whole() != 0,
                    intent_streak: row.whole(),
                    ungrounded: row.maybe_text(),
                    judged: judged(&mut row, Level::Turn.metrics(), skip_reason)?,
                };
                if is_first {
                    if !turns.is_empty() {
                        analysis.add(&turns, &session);
                    }
                    turns.clear();
                    session = judged(&mut row, Level::Session.metrics(), None)?;
                }
                turns.push(line);
                Ok(())
            })?;
            if !turns.is_empty() {
                analysis.add(&turns, &session);
            }
            Ok(analysis)
        })
        .await
    }

    /// One digest for the judges of the run's turns and sessions, or `None` if either had more than one.
    pub async fn judge_digest(&self, run_id: &str) -> Result<Option<String>> {
        let bounds = run_bounds(run_id);
        let judges = self
            .call(move |db| db.all(sql::JUDGES, &bounds, |mut row| Ok([row.text(), row.text()])))
            .await?;
        let digests: Vec<_> = judges.iter().map(|[least, _]| least.as_str()).collect();
        Ok(judges
            .iter()
            .all(|[least, most]| least == most)
            .then(|| digest(&digests, 16)))
    }

    /// Replaces the run's metrics and findings. Findings keep the order that they are given in.
    pub async fn store_analysis(
        &self,
        run_id: &str,
        summary: &Summary,
        parts: &[Part],
        findings: &[Finding],
    ) -> Result<()> {
        let (run_id, now) = (run_id.to_owned(), Utc::now());
        let overall = summary
            .metrics
            .iter()
            .map(|(metric, estimate)| (metric, None, estimate));
        let split = parts.iter().map(|part| {
            (
                &part.metric,
                Some((part.dimension.as_str(), &part.value)),
                &part.estimate,
            )
        });
        let metric = |(n, (metric, part, estimate)): (usize, MetricRow)| {
            let Estimate {
                mean,
                low,
                high,
                n: scores,
                sessions,
                coverage,
                std_error,
            } = *estimate;
            let (dimension, value) = part.unzip();
            let dimensions = Value::json(
                &part.map_or(json!({}), |(dimension, value)| json!({dimension: value})),
            );
            let id = format!("{run_id}-M{n:05}");
            values![
                &id, &run_id, metric, dimension, value, mean, low, high, scores, sessions,
                coverage, std_error, now, dimensions
            ]
        };
        let finding = |(n, finding): (usize, &Finding)| {
            values![
                &format!("{run_id}-F{n:05}"),
                &run_id,
                finding.category.as_str(),
                finding.severity.as_str(),
                clip(&finding.title, 512),
                finding.item_id.as_ref(),
                now,
                &finding.description,
                Value::json(&finding.evidence)
            ]
        };
        let metrics: Vec<_> = overall.chain(split).enumerate().map(metric).collect();
        let findings: Vec<_> = findings.iter().enumerate().map(finding).collect();
        self.call(move |db| {
            let stored = db.transaction(|db| {
                db.execute(sql::DELETE_METRICS, values![&run_id])?;
                db.execute(sql::DELETE_FINDINGS, values![&run_id])?;
                db.batch(sql::INSERT_METRIC, metrics.iter().cloned())?;
                db.batch(sql::INSERT_FINDING, findings.iter().cloned())
            });
            // Another call has just stored the same.
            stored.or_else(|error| {
                if matches!(error, Error::Duplicate) {
                    Ok(())
                } else {
                    Err(error)
                }
            })
        })
        .await
    }

    /// The run's metrics by intent and by channel.
    pub async fn parts(&self, run_id: &str) -> Result<Vec<Part>> {
        let values = values![run_id];
        self.call(move |db| db.all(sql::PARTS, &values, |mut row| read_part(&mut row)))
            .await
    }

    /// One intent's or channel's metrics in each of the agent's runs, by the run's id.
    pub async fn part_over_time(
        &self,
        agent_id: &str,
        since: Time,
        dimension: Dimension,
        value: &str,
    ) -> Result<HashMap<String, BTreeMap<String, Estimate>>> {
        let values = values![agent_id, since, dimension.as_str(), value];
        let rows = self
            .call(move |db| {
                db.all(sql::PART_OVER_TIME, &values, |mut row| {
                    Ok((read_part(&mut row)?, row.text()))
                })
            })
            .await?;
        let mut by_run = HashMap::<_, BTreeMap<_, _>>::new();
        for (part, run_id) in rows {
            by_run
                .entry(run_id)
                .or_default()
                .insert(part.metric, part.estimate);
        }
        Ok(by_run)
    }

    /// Worst first. Those of the Python evaluator are left out.
    pub async fn findings(&self, run_id: &str) -> Result<Vec<Finding>> {
        let values = values![&format!("{run_id}-F"), &format!("{run_id}-G")];
        let read = |mut row: Row| {
            Ok(Finding {
                category: row.parsed()?,
                severity: row.parsed()?,
                title: row.text(),
                item_id: row.maybe_text(),
                description: row.text(),
                evidence: row.json()?.unwrap_or_else(|| json!({})),
            })
        };
        self.call(move |db| db.all(sql::FINDINGS, &values, read))
            .await
    }
}

fn read_part(row: &mut Row) -> driver::Result<Part> {
    let (dimension, value, metric) = (row.parsed()?, row.text(), row.text());
    let [mean, low, high, n, sessions, coverage, std_error] =
        std::array::from_fn(|_| row.maybe_number().unwrap_or(0.0));
    let estimate = Estimate {
        mean,
        low,
        high,
        n: n as u64,
        sessions: sessions as u64,
        coverage,
        std_error,
    };
    Ok(Part {
        dimension,
        value,
        metric,
        estimate,
    })
}

fn judged(
    row: &mut Row,
    metrics: &[Metric],
    skip_reason: Option<String>,
) -> driver::Result<Judged> {
    let (unscored, scores) = (row.maybe_text(), read_scores(row, metrics)?);
    let scored = if scores.is_empty() {
        Judged::NotYet
    } else {
        Judged::Scored(scores)
    };
    Ok(skip_reason
        .map(Judged::Skipped)
        .or(unscored.map(Judged::Unscored))
        .unwrap_or(scored))
}

//! `report`: a run's metrics and findings, a day's agents side by side, or every result.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};

use af_ledger::{Filter, Run, StoredResult};
use af_model::analysis::findings::Finding;
use af_model::analysis::{Dimension, Part};
use af_model::stats::Estimate;
use af_model::summary::{Summary, list_counts};
use af_model::text::{clip, one_line};
use af_model::verdict::METRICS;
use af_model::window::Window;
use af_settle::Report;
use af_step::{Context, FaultKind, Result};
use chrono::NaiveDate;
use serde::Serialize;

use super::{history, night};
use crate::args::{self, ResultsFormat};
use crate::output::{Output, or_dash, spreadsheet_text, table};

const RESULTS_PER_PAGE: u64 = 2000;
const PARTS_PRINTED: usize = 10;

#[derive(Serialize)]
struct Analysed {
    #[serde(flatten)]
    report: Report,
    metrics: BTreeMap<String, Estimate>,
    findings: Vec<Finding>,
    /// The metrics by intent and by channel.
    parts: Vec<Part>,
}

pub async fn run(context: &Context, args: args::Report, output: &Output) -> Result<()> {
    match (args.run_id, args.results) {
        (Some(run_id), Some(format)) => {
            results(context, &history::find(context, &run_id).await?, format).await
        }
        (Some(run_id), None) => {
            let analysed = analyse(context, history::find(context, &run_id).await?).await?;
            output.result(&analysed, || describe(&analysed));
            Ok(())
        }
        (None, _) => compare(context, args.date, output).await,
    }
}

async fn analyse(context: &Context, mut run: Run) -> Result<Analysed> {
    let (mut parts, findings) = (
        context.ledger.parts(&run.id).await?,
        context.ledger.findings(&run.id).await?,
    );
    if run.summary.is_none() && run.plan.is_some() {
        let so_far = context.ledger.analyse(&run.id).await?;
        let own_metrics = run.summary_or_blank().own_metrics;
        (run.summary, parts) = (
            Some(Summary {
                own_metrics,
                ..so_far.summary()
            }),
            so_far.parts(),
        );
    }
    let metrics = run
        .summary
        .as_ref()
        .map(|summary| summary.metrics.clone())
        .unwrap_or_default();
    Ok(Analysed {
        report: Report::of(context, run).await?,
        metrics,
        findings,
        parts,
    })
}

/// Each agent's run for the day: the nightly one, or else its latest.
async fn compare(context: &Context, date: Option<NaiveDate>, output: &Output) -> Result<()> {
    let latest = context
        .ledger
        .agents()
        .await?
        .into_iter()
        .map(|(_, start)| start)
        .max()
        .unwrap_or_default();
    let day = date.unwrap_or(latest.with_timezone(&context.settings.zone).date_naive());
    let window = Window::of_day(day, context.settings.zone);
    let mut runs = context
        .ledger
        .runs_between(None, window.start, window.end)
        .await?;
    runs.sort_by_key(Run::claim_to_its_day);
    let mut agents = Vec::new();
    for run in runs
        .into_iter()
        .map(|run| (run.agent_id.clone(), run))
        .collect::<BTreeMap<_, _>>()
        .into_values()
    {
        agents.push(analyse(context, run).await?);
    }
    output.result(&agents, || {
        if agents.is_empty() {
            return "No run for that day. `af-evaluator runs` lists them.".to_owned();
        }
        let line = |title: &str, cell: &dyn Fn(&Analysed) -> String| {
            [title.to_owned()]
                .into_iter()
                .chain(agents.iter().map(cell))
                .collect::<Vec<_>>()
        };
        let mut rows = vec![
            line("run", &|agent| agent.report.run_id.clone()),
            line("status", &|agent| night::status(&agent.report)),
        ];
        let names = metric_names(agents.iter().flat_map(|agent| agent.metrics.keys()));
        rows.extend(
            names
                .iter()
                .map(|name| line(name, &|agent| or_dash(agent.metrics.get(name)))),
        );
        rows.push(line("findings", &|agent| agent.findings.len().to_string()));
        table(
            line(&day.to_string(), &|agent| agent.report.agent_id.clone()),
            rows,
        ) + "\nEach mean has its 95% interval. Agents differ in their customers too."
    });
    Ok(())
}

/// The built-in ones in their order, then the rest.
pub fn metric_names<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut names: Vec<_> = names.cloned().collect();
    names.sort_by_key(|name| {
        (
            METRICS
                .iter()
                .position(|metric| metric.name == *name)
                .unwrap_or(METRICS.len()),
            name.clone(),
        )
    });
    names.dedup();
    names
}

fn describe(
    Analysed {
        report,
        metrics,
        findings,
        parts,
    }: &Analysed,
) -> String {
    let mut text = format!(
        "{}, {}: {}, run {}\n",
        report.agent_id,
        or_dash(report.day),
        night::status(report),
        report.run_id
    );
    text.extend(
        night::details(report)
            .iter()
            .map(|note| format!("{}\n", one_line(note))),
    );
    let Some(summary) = &report.summary else {
        return text + "\nThis run is the Python evaluator's, and has no metrics.";
    };
    if !report.is_finished() {
        text += "The run is not finished. These are its verdicts so far, which lean to the start of the day.\n";
    }
    let names = metric_names(metrics.keys());
    let row = |name: &String| {
        let (found, worse) = (
            &metrics[name],
            summary
                .definitions()
                .any(|metric| metric.name == *name && metric.higher_is_worse),
        );
        let note = if worse { " (higher is worse)" } else { "" };
        [
            format!("{name}{note}"),
            found.to_string(),
            found.n.to_string(),
            format!("{:.1}%", found.coverage * 100.0),
        ]
    };
    let _ = write!(
        text,
        "\n{}",
        table(
            ["METRIC", "MEAN (95% INTERVAL)", "N", "COVERAGE"],
            names.iter().map(row)
        )
    );

    for dimension in [Dimension::Intent, Dimension::Channel] {
        let parts: Vec<_> = parts
            .iter()
            .filter(|part| part.dimension == dimension)
            .collect();
        let shown = [0, 2, 4].map(|n| &*METRICS[n].name);
        let row = |parts: &[&Part]| {
            let of = |name: &str| {
                parts
                    .iter()
                    .find(|part| part.metric == name)
                    .map(|part| part.estimate)
            };
            [
                parts[0].value.clone(),
                or_dash(of(shown[0]).map(|found| found.n)),
            ]
            .into_iter()
            .chain(shown.map(|name| or_dash(of(name))))
        };
        let rows: Vec<_> = parts
            .chunk_by(|a, b| a.value == b.value)
            .take(PARTS_PRINTED)
            .map(row)
            .collect();
        if rows.len() > 1 {
            let _ = write!(
                text,
                "\n{}",
                table(
                    [&dimension.as_str().to_uppercase(), "TURNS"]
                        .into_iter()
                        .chain(shown),
                    rows
                )
            );
        }
    }

    let _ = writeln!(text, "\nFlagged: {}", list_counts(&summary.flagged));
    for finding in findings {
        let _ = writeln!(
            text,
            "\n{} {}: {}\n  {}",
            finding.severity, finding.category, finding.title, finding.description
        );
        for key in ["values", "customer", "agent", "rationale", "trace_id"] {
            text.extend(
                finding.evidence[key]
                    .as_str()
                    .map(|said| format!("  {key}: {}\n", one_line(clip(said, 200)))),
            );
        }
    }
    text
}

async fn results(context: &Context, run: &Run, format: ResultsFormat) -> Result<()> {
    let summary = run.summary_or_blank();
    let names: Vec<_> = summary.definitions().map(|metric| &*metric.name).collect();
    let mut after = None;
    loop {
        let page = context
            .ledger
            .results(run, &Filter::default(), after.as_deref(), RESULTS_PER_PAGE)
            .await?;
        match write_page(&page, format, &names, after.is_none()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            Err(error) => {
                return Err(
                    FaultKind::Outage.because(format!("the results cannot be written: {error}"))
                );
            }
            Ok(()) if (page.len() as u64) < RESULTS_PER_PAGE => return Ok(()),
            Ok(()) => after = page.last().map(|last| last.key.clone()),
        }
    }
}

fn write_page(
    page: &[StoredResult],
    format: ResultsFormat,
    names: &[&str],
    is_first: bool,
) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    if format == ResultsFormat::Jsonl {
        page.iter()
            .try_for_each(|result| writeln!(out, "{}", serde_json::to_string(result)?))?;
        return out.flush();
    }
    let mut csv = csv::Writer::from_writer(Vec::new());
    if is_first {
        let header = [
            "level",
            "session_id",
            "trace_id",
            "intent",
            "channel",
            "unscored_reason",
            "model",
            "mode",
            "rationale",
        ];
        csv.write_record(header.iter().chain(names))?;
    }
    for it in page {
        let texts = [
            &it.trace_id,
            &it.intent,
            &it.channel,
            &it.unscored_reason,
            &it.model,
            &it.mode,
            &it.rationale,
        ];
        let texts = [it.level, &it.session_id]
            .into_iter()
            .chain(texts.map(|text| text.as_deref().unwrap_or("")));
        let scores = names
            .iter()
            .map(|name| it.scores.get(*name).map(f64::to_string).unwrap_or_default());
        csv.write_record(texts.map(spreadsheet_text).chain(scores))?;
    }
    csv.flush()?;
    out.write_all(csv.get_ref()).and_then(|()| out.flush())
}

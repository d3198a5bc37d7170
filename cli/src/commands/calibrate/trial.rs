//! Tries the configured judge on labelled conversations, alone or beside a second one. Nothing is recorded.

use std::collections::BTreeMap;
use std::fmt::Write;

use af_config::{Settings, Variables};
use af_judge::Judge;
use af_llm::{Caller, Halt};
use af_model::question::{Slot, questions};
use af_model::spend::Spend;
use af_model::stats::agreement::{Agreement, Pair, word_overlap_baseline};
use af_model::turn::{Turn, prepare};
use af_model::verdict::{HALLUCINATION, Level};
use af_step::{FaultKind, Result};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::labelled::{self, Labelled};
use super::{agreement_table, wrong};
use crate::args::Calibrate;
use crate::output::Output;

const PROMPTS_AT_ONCE: usize = 1024;

type Scores = BTreeMap<Slot, BTreeMap<String, f64>>;

#[derive(Default, Serialize)]
struct Tried {
    judge: String,
    usage: Spend,
    scored: usize,
    unscored: usize,
    /// Against the labels.
    metrics: BTreeMap<String, Agreement>,
    #[serde(skip)]
    scores: Scores,
}

#[derive(Serialize)]
struct Comparison {
    judges: Vec<Tried>,
    /// The second judge against the first, on every metric.
    between_judges: BTreeMap<String, Agreement>,
    word_overlap_baseline: BTreeMap<String, Agreement>,
}

pub async fn run(
    variables: Variables,
    text: &str,
    args: &Calibrate,
    output: &Output,
) -> Result<()> {
    let mut all = vec![(Settings::new(variables.clone())?, String::new())];
    if !args.against.is_empty() {
        let names: Vec<_> = args.against.iter().map(|(name, _)| name.as_str()).collect();
        all.push((
            Settings::new(variables.under("--against", args.against.clone()))?,
            format!(", with {} changed", names.join(" and ")),
        ));
    }
    for (name, _) in &args.against {
        if let Some(key) = all[1].0.profile_key_over(name)? {
            let problem = format!(
                "the LLM profile's `{key}` overrules {name}, so both judges would be the same. Add a second profile, and use --against LLM_PROFILE=<its name>"
            );
            return Err(FaultKind::Misconfigured.because(problem));
        }
    }
    // A mistake in the second judge's settings is found before the first is paid for.
    let judges = all
        .iter()
        .map(|(settings, _)| Judge::new(settings))
        .collect::<Result<Vec<_>>>()?;
    let (metrics, limit) = (
        all[0].0.rubrics()?.metrics,
        args.limit.map_or(usize::MAX, Into::into),
    );
    let mut data =
        labelled::read(text, &metrics, limit).map_err(|problem| wrong(&args.file, &problem))?;
    prepare(&mut data.turns, all[0].0.mask_pii);

    let mut tried = Vec::new();
    for (judge, (_, changes)) in judges.iter().zip(&all) {
        let name = format!("{} in {} mode{changes}", judge.model, judge.style.mode);
        tried.push(Tried {
            judge: name,
            ..try_judge(judge, &data, args.level).await?
        });
    }
    let overlap = |(position, turn)| {
        Some((
            Slot {
                level: Level::Turn,
                position,
            },
            [(HALLUCINATION.to_owned(), word_overlap_baseline(turn)?)].into(),
        ))
    };
    let comparison = Comparison {
        between_judges: tried
            .get(1)
            .map(|second| agreement(&data.turns, &second.scores, &tried[0].scores))
            .unwrap_or_default(),
        word_overlap_baseline: agreement(
            &data.turns,
            &data.turns.iter().enumerate().filter_map(overlap).collect(),
            &data.labels,
        ),
        judges: tried,
    };
    output.result(&comparison, || describe(&comparison));
    Ok(())
}

async fn try_judge(judge: &Judge, data: &Labelled, only: Option<Level>) -> Result<Tried> {
    let (mut tried, never) = (Tried::default(), CancellationToken::new());
    let meter = judge.meter("calibrate");
    let mut questions = questions(&data.turns, judge.style);
    questions.retain(|question| {
        question
            .slots
            .iter()
            .any(|slot| only.is_none_or(|level| slot.level == level))
    });
    let ask = |question| {
        judge.ask(
            question,
            question.subject.transcript(judge.style.char_budget),
            question.slots.clone(),
            Caller {
                stop: &never,
                meter: &meter,
            },
        )
    };
    let mut answers = stream::iter(&questions)
        .map(ask)
        .buffer_unordered(PROMPTS_AT_ONCE);
    while let Some(answers) = answers.next().await {
        if let Some(Halt::Fault(fault)) = answers.halt {
            return Err(fault);
        }
        for (slot, judgement) in answers.judgements {
            match judgement.verdict() {
                Some(verdict) => drop(tried.scores.insert(slot, verdict.scores)),
                None => tried.unscored += 1,
            }
        }
    }
    let metrics = agreement(&data.turns, &tried.scores, &data.labels);
    Ok(Tried {
        usage: meter.report(),
        scored: tried.scores.len(),
        metrics,
        ..tried
    })
}

fn agreement(turns: &[Turn], judge: &Scores, labels: &Scores) -> BTreeMap<String, Agreement> {
    let mut pairs = BTreeMap::<&String, Vec<Pair>>::new();
    for (slot, labels) in labels {
        let session = turns[slot.position].session_id.parse().unwrap_or(0);
        for (name, label) in labels {
            let judge = judge.get(slot).and_then(|scores| scores.get(name));
            pairs
                .entry(name)
                .or_default()
                .extend(judge.map(|judge| Pair {
                    session,
                    judge: *judge,
                    label: *label,
                }));
        }
    }
    pairs
        .into_iter()
        .filter_map(|(name, pairs)| Some((name.clone(), Agreement::of(&pairs)?)))
        .collect()
}

fn describe(comparison: &Comparison) -> String {
    let mut text =
        "Against the labels, with 95% intervals. Bias is the judge less the labels.\n".to_owned();
    let section = |title: &str, metrics: &BTreeMap<_, _>| {
        if metrics.is_empty() {
            String::new()
        } else {
            format!("\n{title}\n{}", agreement_table(metrics))
        }
    };
    for tried in &comparison.judges {
        let _ = writeln!(
            text,
            "\n{}: {} verdicts scored, {} unscored\n{}",
            tried.judge, tried.scored, tried.unscored, tried.usage
        );
        text += &section("Its scores", &tried.metrics);
    }
    text + &section(
        "The second judge against the first",
        &comparison.between_judges,
    ) + &section(
        "No model: the share of the answer's words that are not in the evidence",
        &comparison.word_overlap_baseline,
    )
}

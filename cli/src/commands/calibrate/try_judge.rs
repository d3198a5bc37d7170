//! Tries the configured judge on labelled conversations, alone or beside a second judge. Nothing is
//! recorded.

use std::collections::BTreeMap;
use std::path::Path;

use af_config::{Agent, Settings};
use af_judge::Judge;
use af_llm::{Caller, Halt};
use af_model::conversation::{Level, Turn, prepare};
use af_model::judging::metric::HALLUCINATION;
use af_model::judging::{Outcome, Scores, Spend, Verdict, VerdictKey, plan_calls};
use af_model::run::MANUAL_AGENT;
use af_model::stats::agreement::{Agreement, Pair, word_overlap_baseline};
use af_step::{FaultKind, Result};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::disagreements::{self, Disagreement};
use super::labelled::{self, Labelled};
use super::{Agreements, agreement_table};
use crate::args::CalibrateArgs;
use crate::output::Output;

/// The most prompts that exist at one time. The pace of the calls is the limiter's job.
const MAX_OPEN_PROMPTS: usize = 1024;

/// The scores of each turn and session, from a judge or from the labels.
type ScoresByKey = BTreeMap<VerdictKey, Scores>;

/// A judge that is to be tried.
struct Candidate {
    name: String,
    judge: Judge,
}

#[derive(Default, Serialize)]
struct JudgeResult {
    judge: String,
    usage: Spend,
    scored: usize,
    unscored: usize,
    /// Its agreement with the labels.
    metrics: Agreements,
    disagreements: Vec<Disagreement>,
    #[serde(skip)]
    scores: ScoresByKey,
}

#[derive(Serialize)]
struct Comparison {
    judges: Vec<JudgeResult>,
    /// The second judge's agreement with the first, on every metric.
    between_judges: Agreements,
    word_overlap_baseline: Agreements,
}

pub async fn run(
    settings: &Settings,
    file: &Path,
    args: &CalibrateArgs,
    output: &Output,
) -> Result<()> {
    if args.run.is_some() || args.from.is_some() {
        let problem = "its conversations are judged now, so leave out --run, --from and --to";
        return Err(super::bad_file(file, problem));
    }
    let agent = match &args.agent_id {
        Some(id) => settings.chosen_agents(std::slice::from_ref(id))?.remove(0),
        None => Agent::named(MANUAL_AGENT),
    };
    let settings = settings.for_agent(&agent.id, &agent.judge);
    // A mistake in the second judge's settings is found before the first judge is paid for.
    let mut candidates = vec![Candidate::new(&settings, "")?];
    if !args.against.is_empty() {
        candidates.push(second_candidate(&settings, &args.against)?);
    }
    let max_sessions = args.limit.map_or(usize::MAX, Into::into);
    let mut data = labelled::read(file, &settings, &agent, max_sessions)?;
    prepare(&mut data.turns, &settings.preparation()?);

    let mut judges = Vec::new();
    for candidate in &candidates {
        judges.push(candidate.try_on(&data, args.level).await?);
    }
    let between_judges = match &judges[..] {
        [first, second] => agreements(&data.turns, &second.scores, &first.scores),
        _ => Agreements::new(),
    };
    let comparison = Comparison {
        judges,
        between_judges,
        word_overlap_baseline: agreements(&data.turns, &baseline_scores(&data.turns), &data.labels),
    };
    output.result(&comparison, || describe(&comparison));
    Ok(())
}

fn second_candidate(first: &Settings, changes: &[(String, String)]) -> Result<Candidate> {
    let settings = Settings::new(first.variables.clone().under("--against", changes.to_vec()))?;
    let names: Vec<_> = changes.iter().map(|(name, _)| name.as_str()).collect();
    for name in &names {
        if let Some(key) = settings.profile_key_over(name)? {
            return Err(FaultKind::Misconfigured.because(format!(
                "the LLM profile's `{key}` overrules {name}, so both judges would be the same. Add \
                 a second profile, and use --against LLM_PROFILE=<its name>"
            )));
        }
    }
    Candidate::new(
        &settings,
        &format!(", with {} changed", names.join(" and ")),
    )
}

impl Candidate {
    fn new(settings: &Settings, difference: &str) -> Result<Self> {
        let judge = Judge::new(settings)?;
        let name = format!("{} in {} mode{difference}", judge.model, judge.options.mode);
        Ok(Self { name, judge })
    }

    async fn try_on(&self, data: &Labelled, only_level: Option<Level>) -> Result<JudgeResult> {
        let judge = &self.judge;
        let mut calls = plan_calls(&data.turns, judge.options);
        let is_wanted = |key: &VerdictKey| only_level.is_none_or(|level| key.level == level);
        calls.retain(|call| call.keys.iter().any(is_wanted));
        let meter = judge.new_meter();
        let caller = Caller {
            stop: &CancellationToken::new(),
            meter: &meter,
        };
        let mut outcomes = stream::iter(&calls)
            .map(|call| async move {
                let transcript = call.scope.transcript(judge.options.char_budget);
                judge
                    .ask(call, &transcript, call.keys.clone(), caller)
                    .await
            })
            .buffer_unordered(MAX_OPEN_PROMPTS);

        let mut scores = ScoresByKey::new();
        let mut unscored = 0;
        let mut compared = BTreeMap::new();
        while let Some(outcome) = outcomes.next().await {
            if let Some(Halt::Fault(fault)) = outcome.halt {
                return Err(fault);
            }
            for (key, judgement) in outcome.judgements {
                match judgement.outcome {
                    // In session mode, one call gives the verdicts of both levels.
                    _ if !is_wanted(&key) => {}
                    Outcome::Scored(verdict) => {
                        compared.insert(key, beside_labels(data, key, &verdict));
                        scores.insert(key, verdict.scores);
                    }
                    Outcome::Unscored { .. } => unscored += 1,
                }
            }
        }
        Ok(JudgeResult {
            judge: self.name.clone(),
            usage: meter.report(),
            scored: scores.len(),
            unscored,
            metrics: agreements(&data.turns, &scores, &data.labels),
            disagreements: disagreements::worst(compared.into_values().flatten().collect()),
            scores,
        })
    }
}

/// Sets a verdict's scores beside their labels. A conversation is known by its line in the file.
fn beside_labels(data: &Labelled, key: VerdictKey, verdict: &Verdict) -> Vec<Disagreement> {
    let turn = &data.turns[key.position];
    let earlier = data.turns[..key.position].iter().rev();
    let number = 1 + earlier.take_while(|other| other.same_session(turn)).count();
    let line = data.lines[key.position];
    let place = match key.level {
        Level::Turn => format!("line {line}, turn {number}"),
        Level::Session => format!("line {line}"),
    };
    let mut compared = Vec::new();
    for (metric, label) in data.labels.get(&key).into_iter().flatten() {
        if let Some(judge) = verdict.scores.get(metric) {
            compared.push(Disagreement {
                metric: metric.clone(),
                place: place.clone(),
                session_id: None,
                trace_id: None,
                judge: *judge,
                label: *label,
                rationale: Some(verdict.rationale.clone()),
            });
        }
    }
    compared
}

/// Scores each turn's hallucination with no model, to show what a judge has to beat.
fn baseline_scores(turns: &[Turn]) -> ScoresByKey {
    let mut scores = ScoresByKey::new();
    for (position, turn) in turns.iter().enumerate() {
        if let Some(score) = word_overlap_baseline(turn) {
            let key = VerdictKey {
                level: Level::Turn,
                position,
            };
            scores.insert(key, [(HALLUCINATION.into(), score)].into());
        }
    }
    scores
}

fn agreements(turns: &[Turn], judged: &ScoresByKey, labelled: &ScoresByKey) -> Agreements {
    let mut pairs = BTreeMap::<&str, Vec<Pair>>::new();
    for (key, labels) in labelled {
        let Some(scores) = judged.get(key) else {
            continue;
        };
        // A labelled session's id is its number in the file.
        let session = turns[key.position].session_id.parse().unwrap_or(0);
        for (name, label) in labels {
            if let Some(judge) = scores.get(name) {
                pairs.entry(name).or_default().push(Pair {
                    session,
                    judge: *judge,
                    label: *label,
                });
            }
        }
    }
    pairs
        .into_iter()
        .filter_map(|(name, pairs)| Some((name.to_owned(), Agreement::of(&pairs)?)))
        .collect()
}

fn describe(comparison: &Comparison) -> String {
    let mut text =
        "Against the labels, with 95% intervals. Bias is the judge minus the labels.\n".to_owned();
    for result in &comparison.judges {
        text += &format!(
            "\n{}: {} verdicts scored, {} unscored\n{}\n",
            result.judge, result.scored, result.unscored, result.usage
        );
        text += &section("Its scores", &result.metrics);
        text += &disagreements::describe(&result.disagreements);
    }
    text += &section(
        "The second judge against the first",
        &comparison.between_judges,
    );
    text += &section(
        "No model: the share of the answer's words that are not in the evidence",
        &comparison.word_overlap_baseline,
    );
    text
}

fn section(title: &str, agreements: &Agreements) -> String {
    if agreements.is_empty() {
        return String::new();
    }
    format!("\n{title}\n{}", agreement_table(agreements))
}

//! A run's problems with their examples.

use std::collections::HashMap;

use af_ledger::Ledger;
use af_model::fault::Result;
use af_model::ids::{ItemId, RunId};
use af_model::problems::{
    Assignments, DayProblems, Grouping, History, Occurrence, Problem, ProblemId, RunProblems,
    count, pool,
};
use af_model::run::Run;
use serde::Serialize;

const EXAMPLES_PER_PROBLEM: usize = 3;
/// A long period can have thousands of rare problems, and each costs several queries.
const MAX_POOLED_PROBLEMS: usize = 100;

/// A run's problems, each with its worst examples.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ProblemsReport {
    /// The problems. The one with the most sessions is first.
    pub problems: Vec<ProblemReport>,
    /// How they were found, unless the run has no verdicts of this program's.
    pub grouping: Option<GroupingReport>,
}

/// How a run's problems were found, and whether that is the last word.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupingReport {
    /// How they were found.
    #[serde(flatten)]
    pub grouping: Grouping,
    /// Whether running the day again will try to group them again.
    pub pending: bool,
}

/// A problem with its worst examples.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ProblemReport {
    /// The problem and its figures.
    #[serde(flatten)]
    pub problem: Problem,
    /// A turn from each of its worst few sessions.
    pub examples: Vec<Example>,
}

/// A turn that went wrong. Its texts are untrusted, and are `None` once they are purged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Example {
    /// The turn's item.
    pub item_id: ItemId,
    /// The turn's trace.
    pub trace_id: String,
    /// The session's id, with any personal value in it masked.
    pub session_id: String,
    /// The start of what the customer said.
    pub customer: Option<String>,
    /// The start of what the agent answered, if it did.
    pub agent: Option<String>,
    /// The judge's sentence on what went wrong, if it gave one.
    pub problem: Option<String>,
    /// The start of the judge's reasons, if it gave any.
    pub rationale: Option<String>,
}

impl Example {
    /// Reads the turn of each of the occurrences, such as a page of [`Ledger::occurrences`].
    pub async fn of_each<'a>(
        ledger: &Ledger,
        occurrences: impl IntoIterator<Item = &'a Occurrence>,
    ) -> Result<Vec<Self>> {
        let mut examples = Vec::new();
        for occurrence in occurrences {
            let Some(details) = ledger.occurrence_details(occurrence).await? else {
                continue;
            };
            let quote = details.quote.as_ref();
            examples.push(Self {
                item_id: occurrence.item_id.clone(),
                customer: quote.map(|quote| quote.customer.clone()),
                agent: quote.and_then(|quote| quote.agent.clone()),
                rationale: quote.and_then(|quote| quote.rationale.clone()),
                trace_id: details.trace_id,
                session_id: details.session_id,
                problem: details.sentence,
            });
        }
        Ok(examples)
    }
}

impl ProblemsReport {
    /// Reports on the run's `limit` largest problems, or returns `None` if it has not been grouped.
    /// It reads a few rows for each problem, however large the run is.
    pub async fn stored(ledger: &Ledger, run_id: &RunId, limit: usize) -> Result<Option<Self>> {
        let Some(mut found) = ledger.problems(run_id).await? else {
            return Ok(None);
        };
        found.problems.truncate(limit);
        let mut occurrences = HashMap::new();
        for problem in &found.problems {
            let worst = ledger.occurrences(run_id, &problem.id, 0, EXAMPLES_PER_PROBLEM as u64);
            let worst = worst.await?.into_iter().map(|ranked| ranked.occurrence);
            occurrences.insert(problem.id.clone(), worst.collect());
        }
        Self::new(ledger, run_id, found, &occurrences)
            .await
            .map(Some)
    }

    /// Reports on all the run's problems. If it has not been grouped, this reads the whole run, and
    /// groups the verdicts that it has by kind and intent.
    pub async fn of(ledger: &Ledger, run: &Run) -> Result<Self> {
        if let Some(stored) = Self::stored(ledger, &run.id, usize::MAX).await? {
            return Ok(stored);
        }
        let survey = ledger.survey(&run.id).await?;
        let by_kind = Assignments::none(&survey, "the run has not reached that step");
        let counted = count(run, &survey, &by_kind, &History::default());
        Self::new(ledger, &run.id, counted.found, &counted.occurrences).await
    }

    /// Pools the problems of those of an agent's `runs` that have been grouped, which are oldest
    /// first. A problem's examples are from the last day that has any.
    pub async fn pooled(ledger: &Ledger, runs: &[Run]) -> Result<Self> {
        let mut days = Vec::new();
        let mut last_run_with = HashMap::new();
        for run in runs {
            let (Some(sample), Some(found)) = (run.sample(), ledger.problems(&run.id).await?)
            else {
                continue;
            };
            for problem in found.problems.iter().filter(|problem| problem.sessions > 0) {
                last_run_with.insert(problem.id.clone(), &run.id);
            }
            days.push(DayProblems {
                found,
                sampled_sessions: sample.sessions,
                sessions: sample.collection.sessions().max(sample.sessions),
            });
        }
        let Some(pooled) = pool(&days) else {
            return Ok(Self::default());
        };
        let mut problems = Vec::new();
        for problem in pooled.problems.into_iter().take(MAX_POOLED_PROBLEMS) {
            let run_id = last_run_with[&problem.id];
            let worst = ledger.occurrences(run_id, &problem.id, 0, EXAMPLES_PER_PROBLEM as u64);
            let worst = worst.await?;
            let occurrences = worst.iter().map(|ranked| &ranked.occurrence);
            let examples = Example::of_each(ledger, occurrences).await?;
            problems.push(ProblemReport { problem, examples });
        }
        let grouping = GroupingReport {
            grouping: pooled.grouping,
            pending: false,
        };
        Ok(Self {
            problems,
            grouping: Some(grouping),
        })
    }

    /// Leaves only the ids in each example, for output that goes to a log.
    pub fn without_quotes(mut self) -> Self {
        for example in self
            .problems
            .iter_mut()
            .flat_map(|shown| &mut shown.examples)
        {
            example.customer = None;
            example.agent = None;
            example.problem = None;
            example.rationale = None;
        }
        self
    }

    async fn new(
        ledger: &Ledger,
        run_id: &RunId,
        found: RunProblems,
        occurrences: &HashMap<ProblemId, Vec<Occurrence>>,
    ) -> Result<Self> {
        let mut problems = Vec::new();
        for problem in found.problems {
            let all = occurrences.get(&problem.id).map_or(&[][..], Vec::as_slice);
            let worst = &all[..all.len().min(EXAMPLES_PER_PROBLEM)];
            let examples = Example::of_each(ledger, worst).await?;
            problems.push(ProblemReport { problem, examples });
        }
        let grouping = GroupingReport {
            grouping: found.grouping,
            pending: ledger.has_pending_problems(run_id).await?,
        };
        Ok(Self {
            problems,
            grouping: Some(grouping),
        })
    }
}

//! Counts the sessions of each problem.
//!
//! If only some sentences were read, the sessions that have sentences are a stratum of which a
//! simple random sample is known. Its counts are scaled up, and all other sessions count once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::survey::{Class, FlawRecord, Priority};
use super::{
    Assignments, Grouping, History, MAX_TITLE_BYTES, Origin, Problem, ProblemId, RunProblems,
    Survey, Trend,
};
use crate::conversation::{Level, NoAnswer};
use crate::ids::{ItemId, RunId};
use crate::judging::ProblemKind;
use crate::run::Run;
use crate::text::tidy_line;

/// Past this many groups by kind and intent, the smaller ones are grouped by their kind alone.
const MAX_GROUPS_WITH_INTENT: usize = 100;
/// A problem lists this many of its sessions, the worst ones. It counts them all.
const MAX_OCCURRENCES: usize = 10_000;
/// This leaves room in a title for the kind.
const MAX_INTENT_BYTES: usize = MAX_TITLE_BYTES - 40;
/// The normal distribution has 95% of its mass within this many standard deviations.
const Z_95: f64 = 1.959_964;

/// The turn in which a session shows a problem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    /// The turn that went wrong.
    pub item_id: ItemId,
    /// Whether the verdict on that turn says so, or the one on its session.
    pub level: Level,
}

/// A run's problems, with the sessions that show them.
#[derive(Clone, Debug, PartialEq)]
pub struct CountedProblems {
    /// The problems.
    pub found: RunProblems,
    /// One turn from each of a problem's sessions, the worst first.
    pub occurrences: HashMap<ProblemId, Vec<Occurrence>>,
}

/// Counts the problems of `run`, and compares each with the agent's other nights.
pub fn count(
    run: &Run,
    survey: &Survey,
    assignments: &Assignments,
    history: &History,
) -> CountedProblems {
    let sample = ReadSample::of(survey, assignments);
    let grouping = Grouping {
        method: assignments.method,
        judged_sessions: survey.judged_sessions,
        read_share: sample.share(),
        note: assignments.note.clone(),
    };
    let mut problems = Vec::new();
    let mut occurrences = HashMap::new();
    for group in groups(&run.plan.agent_id, survey, assignments) {
        let sessions = sample.estimate(&group);
        let mut problem = Problem {
            id: group.id.clone(),
            title: group.title.clone(),
            kind: group.commonest_kind(survey),
            sessions,
            share: 0.0,
            low: 0.0,
            high: 0.0,
            first_seen: run.plan.day,
            trend: Trend::Steady,
            compared_since: None,
            origin: group.origin,
        };
        history.compare(&mut problem, &grouping);
        problems.push(problem);
        occurrences.insert(group.id.clone(), group.into_occurrences(&run.id));
    }
    problems.extend(history.ended_problems(&problems, &grouping, run.plan.day));
    for problem in &mut problems {
        set_share(problem, survey.sampled_sessions, &grouping);
    }
    problems.sort_by_key(|problem| (Reverse(problem.sessions), problem.title.clone()));
    CountedProblems {
        found: RunProblems { grouping, problems },
        occurrences,
    }
}

fn set_share(problem: &mut Problem, sampled_sessions: u64, grouping: &Grouping) {
    let share = problem.sessions as f64 / sampled_sessions as f64;
    let size = grouping.effective_size(sampled_sessions, problem.origin);
    set_interval(problem, share, size);
}

/// Sets the share, with its Wilson score interval for this effective sample size.
pub(super) fn set_interval(problem: &mut Problem, share: f64, size: f64) {
    let added = Z_95.powi(2) / size;
    let centre = (share + added / 2.0) / (1.0 + added);
    let half_width = (added * (share * (1.0 - share) + added / 4.0)).sqrt() / (1.0 + added);
    let six_decimals = |value: f64| (value.clamp(0.0, 1.0) * 1e6).round() / 1e6 + 0.0;
    problem.share = six_decimals(share);
    problem.low = six_decimals(centre - half_width);
    problem.high = six_decimals(centre + half_width);
}

/// Where a flaw belongs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum GroupKey {
    /// It belongs to the named problem at this position.
    Named(usize),
    /// It belongs with the other flaws of the class at this position.
    Class(u32),
}

impl Assignments {
    /// Returns `None` for a flaw whose sentence is outside the sample that was read.
    fn group_of(&self, flaw: &FlawRecord) -> Option<GroupKey> {
        let named = match flaw.sentence {
            Some(sentence) if !self.by_sentence.is_empty() => *self.by_sentence.get(&sentence)?,
            _ => None,
        };
        Some(named.map_or(GroupKey::Class(flaw.class), GroupKey::Named))
    }
}

/// A problem with its flaws.
struct Group<'a> {
    id: ProblemId,
    title: String,
    origin: Origin,
    /// Its worst flaw in each session.
    flaws: Vec<&'a FlawRecord>,
}

/// Returns every group that has a flaw.
fn groups<'a>(agent_id: &str, survey: &'a Survey, assignments: &Assignments) -> Vec<Group<'a>> {
    let mut by_key = HashMap::<GroupKey, Vec<&FlawRecord>>::new();
    for flaw in &survey.flaws {
        if let Some(key) = assignments.group_of(flaw) {
            by_key.entry(key).or_default().push(flaw);
        }
    }
    let mut by_size: Vec<_> = by_key.into_iter().collect();
    by_size.sort_by_key(|(_, flaws)| (Reverse(flaws.len()), flaws[0].session, flaws[0].position));

    let mut groups = BTreeMap::new();
    let mut with_intent = 0;
    for (key, flaws) in by_size {
        let group = match key {
            GroupKey::Named(position) => {
                let named = &assignments.problems[position];
                Group::new(named.id.clone(), named.title.clone(), Origin::Sentences)
            }
            GroupKey::Class(position) => {
                let mut class = survey.classes[position as usize].clone();
                with_intent += usize::from(class.intent.is_some());
                if with_intent > MAX_GROUPS_WITH_INTENT {
                    class.intent = None;
                }
                Group::of_class(agent_id, &class)
            }
        };
        let group = groups.entry(group.id.clone()).or_insert(group);
        group.flaws.extend(flaws);
    }
    groups.into_values().map(Group::once_per_session).collect()
}

impl Group<'_> {
    fn new(id: ProblemId, title: String, origin: Origin) -> Self {
        Self {
            id,
            title,
            origin,
            flaws: Vec::new(),
        }
    }

    fn of_class(agent_id: &str, class: &Class) -> Self {
        let kind = class.kind;
        if let Some(reason) = class.no_answer {
            let title = match reason {
                NoAnswer::InputBlocked => "A guardrail blocks the customer's message",
                NoAnswer::OutputBlocked => "A guardrail blocks the answer",
                NoAnswer::ReplacedAtReview => "The agent's reviewer replaces the answer",
                _ => kind.title(),
            };
            let id = ProblemId::derive(agent_id, Origin::NoAnswer, reason.as_str());
            return Self::new(id, title.to_owned(), Origin::NoAnswer);
        }
        let intent = tidy_line(
            class.intent.as_deref().unwrap_or_default(),
            MAX_INTENT_BYTES,
        );
        let title = match &*intent {
            "" => kind.title().to_owned(),
            intent => format!("{} ({intent})", kind.title()),
        };
        let id = ProblemId::derive(agent_id, Origin::KindAndIntent, &format!("{kind} {intent}"));
        Self::new(id, title, Origin::KindAndIntent)
    }

    fn once_per_session(mut self) -> Self {
        self.sort_worst_first();
        self.flaws.sort_by_key(|flaw| flaw.session);
        self.flaws.dedup_by_key(|flaw| flaw.session);
        self
    }

    /// Equally bad flaws keep the random order of their sessions, so examples come from all day.
    fn sort_worst_first(&mut self) {
        self.flaws.sort_by(|a, b| {
            let by_goodness = a.goodness.total_cmp(&b.goodness);
            by_goodness.then((a.session, a.position).cmp(&(b.session, b.position)))
        });
    }

    fn commonest_kind(&self, survey: &Survey) -> ProblemKind {
        let mut counts = BTreeMap::<ProblemKind, u64>::new();
        for flaw in &self.flaws {
            *counts
                .entry(survey.classes[flaw.class as usize].kind)
                .or_default() += 1;
        }
        let commonest = counts.into_iter().min_by_key(|(_, count)| Reverse(*count));
        commonest.map_or(ProblemKind::Other, |(kind, _)| kind)
    }

    fn into_occurrences(mut self, run_id: &RunId) -> Vec<Occurrence> {
        self.sort_worst_first();
        let occurrence = |flaw: &FlawRecord| Occurrence {
            item_id: run_id.batch(flaw.batch).item(flaw.position as usize),
            level: flaw.level,
        };
        let worst = self.flaws.into_iter().take(MAX_OCCURRENCES);
        worst.map(occurrence).collect()
    }
}

/// The sessions that have a sentence, of which the first in the random order were read in full.
struct ReadSample {
    /// All of them, in that order.
    sessions: Vec<Priority>,
    /// The number that were read.
    read: usize,
}

impl ReadSample {
    fn of(survey: &Survey, assignments: &Assignments) -> Self {
        let mut sample = Self {
            sessions: Vec::new(),
            read: 0,
        };
        for flaws in survey.flawed_sessions() {
            if flaws.iter().all(|flaw| flaw.sentence.is_none()) {
                continue;
            }
            let has_no_gap = sample.read == sample.sessions.len();
            if has_no_gap
                && flaws
                    .iter()
                    .all(|flaw| assignments.group_of(flaw).is_some())
            {
                sample.read += 1;
            }
            sample.sessions.push(flaws[0].session);
        }
        sample
    }

    fn share(&self) -> f64 {
        if self.sessions.is_empty() {
            return 1.0;
        }
        self.read as f64 / self.sessions.len() as f64
    }

    /// Estimates the number of a group's sessions. It is never below the number that are known,
    /// which includes those outside the sample that have a sentence which was read.
    fn estimate(&self, group: &Group) -> u64 {
        let known = group.flaws.len() as u64;
        if group.origin == Origin::NoAnswer {
            return known;
        }
        let mut estimate = 0.0;
        for flaw in &group.flaws {
            estimate += match self.sessions.binary_search(&flaw.session) {
                Ok(position) if position < self.read => 1.0 / self.share(),
                Ok(_) => 0.0,
                Err(_) => 1.0,
            };
        }
        known.max(estimate.round() as u64)
    }
}

//! Ids, first days and trends from night to night.

use super::*;
use crate::run::{Phase, RunKind};

/// An agent's runs, with their problems.
#[derive(Default)]
struct Agent {
    runs: Vec<StoredRun>,
    found: HashMap<RunId, RunProblems>,
}

fn day(number: u64) -> NaiveDate {
    nightly("r").plan.day + Days::new(number)
}

impl Agent {
    fn plan(&self, day_number: u64) -> Run {
        let mut run = finished(nightly(&self.runs.len().to_string()));
        run.plan.day = day(day_number);
        run.plan.window = Window::of_day(run.plan.day, UTC);
        run.created_at = Window::of_day(day(100 + self.runs.len() as u64), UTC).end;
        run
    }

    /// Groups a run of 400 sessions.
    fn group(&mut self, run: Run, topics: &[(&str, usize)], has_model: bool) -> RunProblems {
        let survey = survey_of_topics(400, topics);
        let history = History::new(&run, self.runs.clone(), self.found.clone(), UTC);
        let assignments = if has_model && survey.has_sentences() {
            assign(&survey, &history, 20)
        } else {
            Assignments::none(&survey, "it is down")
        };
        let found = count(&run, &survey, &assignments, &history).found;
        self.found.insert(run.id.clone(), found.clone());
        self.runs.push(run.into());
        found
    }

    fn night(&mut self, day_number: u64, topics: &[(&str, usize)]) -> RunProblems {
        self.group(self.plan(day_number), topics, true)
    }

    fn after_three_nights_of(topics: &[(&str, usize)]) -> Self {
        let mut agent = Self::default();
        for day_number in 0..3 {
            agent.night(day_number, topics);
        }
        agent
    }
}

fn trends(found: &RunProblems) -> Vec<String> {
    let describe = |problem: &Problem| format!("{} {}", problem.title, problem.trend);
    found.problems.iter().map(describe).collect()
}

#[test]
fn a_problem_is_new_then_grows_and_is_reported_once_when_it_ends() {
    let mut agent = Agent::default();
    let first = agent.night(0, &[("slow", 15)]);
    assert_eq!(trends(&first), ["slow steady"]);
    assert_eq!(first.problems[0].compared_since, None);

    let second = agent.night(1, &[("fine", 16), ("slow", 13)]);
    assert_eq!(trends(&second), ["fine new", "slow steady"]);
    let third = agent.night(2, &[("fine", 60), ("slow", 1)]);
    assert_eq!(trends(&third), ["fine growing", "slow fading"]);
    assert_eq!(third.problems[0].first_seen, day(1));
    assert_eq!(third.problems[1].id, first.problems[0].id);

    let fourth = agent.night(3, &[("slow", 9)]);
    assert_eq!(listed(&fourth), ["slow 9", "fine 0"]);
    assert_eq!(trends(&fourth), ["slow steady", "fine fading"]);
    assert_eq!(listed(&agent.night(4, &[("slow", 9)])), ["slow 9"]);
}

#[test]
fn a_night_without_the_model_changes_no_id_and_no_trend() {
    let mut agent = Agent::default();
    let first = agent.night(0, &[("fine", 40)]);
    for day_number in 1..5 {
        let down = agent.group(agent.plan(day_number), &[("fine", 40)], false);
        assert_eq!(trends(&down), ["Breaks its instructions (bill) steady"]);
    }
    let after = agent.night(5, &[("fine", 40)]);
    assert_eq!(trends(&after), ["fine steady"]);
    assert_eq!(after.problems[0].id, first.problems[0].id);
    assert_eq!(after.problems[0].first_seen, day(0));
}

#[test]
fn trials_and_manual_runs_learn_from_nights_and_teach_them_nothing() {
    let mut agent = Agent::after_three_nights_of(&[("slow", 15)]);
    for kind in [RunKind::Trial, RunKind::Manual] {
        let mut run = agent.plan(3);
        run.plan.kind = kind;
        let found = agent.group(run, &[("slow", 200), ("fine", 16)], true);
        assert_eq!(titled(&found, "slow").first_seen, day(0));
    }
    let night = agent.night(4, &[("fine", 16), ("slow", 15)]);
    assert_eq!(trends(&night), ["fine new", "slow steady"]);
    assert_eq!(night.problems[0].first_seen, day(4));
}

#[test]
fn a_replaced_run_lends_its_titles_and_not_its_first_day() {
    let mut agent = Agent::after_three_nights_of(&[("slow", 15)]);
    let replaced = agent.night(3, &[("fine", 16), ("slow", 15)]);
    agent.night(3, &[("slow", 15)]);
    let next = agent.night(4, &[("fine", 1), ("slow", 15)]);
    assert_eq!(titled(&next, "fine").id, titled(&replaced, "fine").id);
    assert_eq!(titled(&next, "fine").first_seen, day(4));
}

#[test]
fn a_day_that_is_judged_late_knows_later_problems_and_moves_their_first_day() {
    let mut agent = Agent::default();
    let later = agent.night(5, &[("fine", 16)]);
    let late = agent.night(2, &[("fine", 1)]);
    assert_eq!(late.problems[0].id, later.problems[0].id);
    assert_eq!(
        agent.night(6, &[("fine", 9)]).problems[0].first_seen,
        day(2)
    );
}

#[test]
fn another_judge_keeps_the_ids_and_starts_the_trends_again() {
    let mut agent = Agent::after_three_nights_of(&[("slow", 15)]);
    let mut run = agent.plan(3);
    if let Phase::Finished(finished) = &mut run.phase {
        finished
            .summary
            .judges
            .insert(Level::Turn, "another".to_owned());
    }
    let found = agent.group(run, &[("slow", 90), ("fine", 16)], true);
    assert_eq!(trends(&found), ["slow steady", "fine steady"]);
    assert_eq!(found.problems[0].first_seen, day(0));
}

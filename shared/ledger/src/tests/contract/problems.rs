//! What the ledger promises about problems, on every database.

use af_model::analysis::Summary;
use af_model::conversation::Level;
use af_model::judging::{Diagnosis, Outcome, ProblemKind, Spend, Usage};
use af_model::problems::{
    Assignments, CountedProblems, History, Method, Occurrence, Origin, ProblemId, count,
};
use af_model::run::Run;
use af_model::time::Window;
use chrono::TimeDelta;

use crate::tests::fixtures::*;
use crate::{Finality, Ledger, NamingLease, NewResult, ResultFilter};

on_every_database!(
    bad_verdicts_are_surveyed_with_their_diagnoses,
    problems_are_replaced_only_while_they_are_pending,
    a_problems_sessions_come_in_pages,
    a_problem_is_found_in_each_of_its_agents_runs,
    a_purge_removes_sentences_quotes_and_titles,
    a_title_goes_with_the_last_of_its_sessions,
    one_run_at_a_time_has_the_naming_lease,
    grouping_is_a_part_of_the_bill,
);

fn diagnosed(level: Level, position: usize, sentence: &str) -> NewResult {
    let mut result = result(level, position, "p", Some(0.0));
    if let Outcome::Scored(verdict) = &mut result.judgement.outcome {
        verdict.diagnosis = Diagnosis::new("policy_breach", sentence);
    }
    result
}

/// Makes a finished run in which a turn went wrong in session `b`, and all of session `a`.
async fn finished_run(ledger: &Ledger) -> Run {
    let run = fetched_run(ledger).await;
    let results = vec![
        diagnosed(Level::Turn, 0, &"é".repeat(150)),
        diagnosed(Level::Session, 2, "Anda em círculos"),
    ];
    ledger.record(&run, results).await.unwrap();
    ledger
        .finish(&run.id, &Summary::default(), None)
        .await
        .unwrap();
    load(ledger).await
}

async fn by_kind(ledger: &Ledger, run: &Run) -> CountedProblems {
    let survey = ledger.survey(&run.id).await.unwrap();
    let assignments = Assignments::none(&survey, "it is down");
    count(run, &survey, &assignments, &History::default())
}

/// Returns the run's largest problem, as if a model had named it, and then a smaller one.
async fn named(ledger: &Ledger, run: &Run) -> CountedProblems {
    let mut counted = by_kind(ledger, run).await;
    counted.found.problems.truncate(1);
    let mut smaller = counted.found.problems[0].clone();
    smaller.id = "0".into();
    smaller.compared_since = Some(plan().day);
    counted.found.grouping.method = Method::Model;
    counted.found.grouping.read_share = 0.125;
    counted.found.problems[0].origin = Origin::Sentences;
    counted.found.problems[0].title = "ç".repeat(60);
    counted.found.problems.push(smaller);
    counted
}

async fn store(ledger: &Ledger, counted: &CountedProblems, finality: Finality) {
    let stored = ledger
        .store_problems(&run_id(), counted.clone(), finality)
        .await;
    stored.unwrap();
}

async fn bad_verdicts_are_surveyed_with_their_diagnoses(database: &TestDatabase) {
    let ledger = database.connect();
    let run = finished_run(&ledger).await;
    let counted = by_kind(&ledger, &run).await;
    let problem = &counted.found.problems[0];
    assert_eq!(
        (problem.kind, problem.sessions),
        (ProblemKind::PolicyBreach, 2)
    );

    let mut sentences = Vec::new();
    for occurrence in &counted.occurrences[&problem.id] {
        let details = ledger
            .occurrence_details(occurrence)
            .await
            .unwrap()
            .unwrap();
        assert!(details.quote.unwrap().customer.starts_with("ação"));
        sentences.push(format!(
            "{} {}",
            details.trace_id,
            details.sentence.unwrap()
        ));
    }
    assert_eq!(
        sentences,
        [
            "a1 Anda em círculos".to_owned(),
            format!("b1 {}", "é".repeat(100))
        ]
    );

    let everything = ResultFilter::default();
    let listed = ledger.results(&run.into(), &everything, None, 1).await;
    let expected = Diagnosis::new("policy_breach", "Anda em círculos");
    assert_eq!(listed.unwrap()[0].diagnosis, expected);
}

async fn problems_are_replaced_only_while_they_are_pending(database: &TestDatabase) {
    let ledger = database.connect();
    new_run(&ledger).await;
    assert_eq!(ledger.has_pending_problems(&run_id()).await, Ok(false));
    let run = finished_run(&ledger).await;
    assert_eq!(ledger.problems(&run.id).await, Ok(None));

    let mut provisional = by_kind(&ledger, &run).await;
    store(&ledger, &provisional, Finality::Provisional).await;
    ledger.set_grouping_note(&run.id, "slow").await.unwrap();
    provisional.found.grouping.note = Some("slow".to_owned());
    assert_eq!(
        ledger.problems(&run.id).await,
        Ok(Some(provisional.found.clone()))
    );
    assert_eq!(ledger.has_pending_problems(&run.id).await, Ok(true));

    let last = named(&ledger, &run).await;
    let other = database.connect();
    tokio::join!(
        store(&ledger, &last, Finality::Final),
        store(&other, &last, Finality::Final)
    );
    store(&ledger, &provisional, Finality::Provisional).await;
    ledger.set_grouping_note(&run.id, "late").await.unwrap();
    assert_eq!(ledger.problems(&run.id).await, Ok(Some(last.found)));
    assert_eq!(ledger.has_pending_problems(&run.id).await, Ok(false));
}

async fn a_problems_sessions_come_in_pages(database: &TestDatabase) {
    let ledger = database.connect();
    let run = finished_run(&ledger).await;
    let mut counted = named(&ledger, &run).await;
    let occurrence = |position| Occurrence {
        item_id: batch().item(position),
        level: Level::Turn,
    };
    let all: Vec<_> = (0..25).rev().map(occurrence).collect();
    let id = ProblemId::from("0");
    counted.occurrences.insert(id.clone(), all.clone());
    store(&ledger, &counted, Finality::Final).await;

    let mut after = 0;
    for expected in all.chunks(10) {
        let page = ledger.occurrences(&run.id, &id, after, 10).await.unwrap();
        after = page.last().unwrap().rank;
        let found: Vec<_> = page.into_iter().map(|ranked| ranked.occurrence).collect();
        assert_eq!(found, expected);
    }
    assert_eq!(
        ledger.occurrences(&run.id, &id, after, 10).await,
        Ok(Vec::new())
    );
    assert_eq!(ledger.occurrence_details(&all[0]).await, Ok(None));
}

async fn a_problem_is_found_in_each_of_its_agents_runs(database: &TestDatabase) {
    let ledger = database.connect();
    let run = finished_run(&ledger).await;
    let counted = named(&ledger, &run).await;
    store(&ledger, &counted, Finality::Final).await;

    let window = plan().window;
    let problems_of = async |agent_id, window, only: Option<&str>| {
        let only = only.map(ProblemId::from);
        let by_run = ledger.problems_in(agent_id, window, only.as_ref()).await;
        Some(by_run.unwrap().remove(&run.id)?.problems)
    };
    let all = counted.found.problems;
    assert_eq!(
        problems_of("billing", window, Some("0")).await.unwrap(),
        all[1..]
    );
    assert_eq!(
        problems_of("billing", window, Some("absent")).await,
        Some(Vec::new())
    );
    assert_eq!(problems_of("billing", window, None).await, Some(all));
    assert_eq!(problems_of("sales", window, None).await, None);
    let next_day = Window {
        start: window.end,
        end: window.end + TimeDelta::days(1),
    };
    assert_eq!(problems_of("billing", next_day, None).await, None);
}

async fn a_purge_removes_sentences_quotes_and_titles(database: &TestDatabase) {
    let ledger = database.connect();
    let run = finished_run(&ledger).await;
    let counted = named(&ledger, &run).await;
    store(&ledger, &counted, Finality::Provisional).await;
    ledger.purge_run(&run.id).await.unwrap();

    let mut expected = counted.found;
    expected.grouping.note = None;
    expected.problems[0].title = "Breaks its instructions".to_owned();
    for occurrence in &counted.occurrences[&expected.problems[0].id] {
        let details = ledger
            .occurrence_details(occurrence)
            .await
            .unwrap()
            .unwrap();
        assert_eq!((details.sentence, details.quote), (None, None));
    }
    assert_eq!(ledger.problems(&run.id).await, Ok(Some(expected)));
    assert_eq!(ledger.has_pending_problems(&run.id).await, Ok(false));
}

async fn a_title_goes_with_the_last_of_its_sessions(database: &TestDatabase) {
    let ledger = database.connect();
    let run = finished_run(&ledger).await;
    let counted = named(&ledger, &run).await;
    store(&ledger, &counted, Finality::Provisional).await;
    let problem = &counted.found.problems[0];
    let title = async || {
        let mut found = ledger.problems(&run.id).await.unwrap().unwrap();
        found.problems.remove(0).title
    };
    for occurrence in &counted.occurrences[&problem.id] {
        assert_eq!(title().await, problem.title);
        let details = ledger.occurrence_details(occurrence).await.unwrap();
        let ids = [details.unwrap().session_id];
        let found = ledger.find_sessions(&ids).await.unwrap();
        ledger.purge_sessions(&found.runs[0]).await.unwrap();
    }
    assert_eq!(title().await, "Breaks its instructions");
}

async fn one_run_at_a_time_has_the_naming_lease(database: &TestDatabase) {
    let ledger = database.connect();
    let [one, two, three] = ["1", "2", "3"].map(|run| NamingLease {
        agent_id: "billing".to_owned(),
        run_id: run.into(),
        owner: OWNER.to_owned(),
        until: time("2026-08-14T03:00:00Z"),
    });
    assert_eq!(ledger.take_naming_lease(&one, None).await, Ok(true));
    assert_eq!(ledger.take_naming_lease(&two, None).await, Ok(false));
    assert_eq!(ledger.take_naming_lease(&two, Some(&one)).await, Ok(true));
    assert_eq!(
        ledger.take_naming_lease(&three, Some(&one)).await,
        Ok(false)
    );
    ledger.release_naming_lease(&one).await.unwrap();
    assert_eq!(ledger.naming_lease("billing").await, Ok(Some(two.clone())));
    ledger.release_naming_lease(&two).await.unwrap();
    assert_eq!(ledger.naming_lease("billing").await, Ok(None));
}

async fn grouping_is_a_part_of_the_bill(database: &TestDatabase) {
    let ledger = database.connect();
    let of_calls = |calls| {
        let usage = Usage {
            calls,
            ..Usage::default()
        };
        Spend::new(usage, None)
    };
    let grouping = run_id().grouping_batch();
    ledger.add_spend(&batch(), of_calls(5)).await.unwrap();
    ledger.add_spend(&grouping, of_calls(2)).await.unwrap();
    assert_eq!(ledger.spend(&run_id()).await, Ok(of_calls(7)));
    assert_eq!(ledger.batch_spend(&grouping).await, Ok(of_calls(2)));
}

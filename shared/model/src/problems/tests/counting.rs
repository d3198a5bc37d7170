//! Which turns count, and how they are counted.

use super::*;

#[test]
fn scores_decide_what_is_bad_and_a_missing_kind_is_derived_from_them() {
    let only = |metric: &'static str, score| {
        let mut turn = good();
        turn.verdict
            .as_mut()
            .unwrap()
            .scores
            .insert(metric.into(), score);
        session([turn])
    };
    let found = by_kind(&survey([
        session([turn(0.75, "invented_fact", "A good verdict with a kind")]),
        only("alucinationScore", 0.5),
        only("accuracyScore", 0.5),
        only("judgeScore", 0.5),
        session([
            turn(0.0, "tool_failure", ""),
            turn(0.25, "tool_failure", ""),
        ]),
        session([
            unanswered(NoAnswer::AgentError),
            unanswered(NoAnswer::InputBlocked),
        ]),
        session([unanswered(NoAnswer::AgentError)]),
        session([
            unanswered(NoAnswer::TraceGone),
            unanswered(NoAnswer::Closing),
        ]),
    ]))
    .found;
    let expected = [
        "Fails before it answers 2",
        "A guardrail blocks the customer's message 1",
        "A tool fails (bill) 1",
        "Does not help (bill) 1",
        "Invents a fact (bill) 1",
        "States a wrong fact (bill) 1",
    ];
    assert_eq!(listed(&found), expected);
    assert_eq!(found.grouping.method, Method::NoSentences);
    assert_eq!(found.grouping.judged_sessions, 7);
    let crashes = &found.problems[0];
    assert_eq!(
        [crashes.share, crashes.low, crashes.high],
        [0.25, 0.071479, 0.590725]
    );
}

#[test]
fn a_sessions_verdict_counts_only_for_what_its_turns_do_not_say() {
    let occurrences_in = |turns: Vec<TurnVerdict>| {
        let session = SessionVerdicts {
            turns,
            verdict: Some(verdict(Level::Session, 0.0, "unhelpful", "circles")),
        };
        let counted = by_model(&survey([session.clone(), session]));
        let [problem] = &counted.found.problems[..] else {
            panic!("{counted:?}");
        };
        let first = &counted.occurrences[&problem.id][0];
        format!(
            "{} in {} of {}",
            problem.title,
            first.item_id.position,
            first.level.noun()
        )
    };
    let middling = turn(0.75, "", "");
    assert_eq!(
        occurrences_in(vec![good(), middling, good()]),
        "circles in 1 of session"
    );
    assert_eq!(
        occurrences_in(vec![good(), bad(""), good()]),
        "circles in 1 of session"
    );
    assert_eq!(
        occurrences_in(vec![good(), bad("fine")]),
        "fine in 1 of turn"
    );
    let crashed = vec![unanswered(NoAnswer::AgentError), good()];
    assert_eq!(
        occurrences_in(crashed),
        "Fails before it answers in 0 of turn"
    );
}

#[test]
fn a_session_counts_once_for_a_problem_and_shows_its_worst_turn() {
    let twice = session([bad("fine a"), turn(0.0, "other", "fine b"), bad("slow a")]);
    let counted = by_model(&survey([
        session([bad("fine c")]),
        twice,
        session([bad("slow b")]),
    ]));
    assert_eq!(listed(&counted.found), ["fine 2", "slow 2"]);
    let fine = &counted.occurrences[&counted.found.problems[0].id];
    let items: Vec<_> = fine.iter().map(|shown| shown.item_id.to_string()).collect();
    assert_eq!(items, ["r-0000002-0000001", "r-0000001-0000000"]);
}

#[test]
fn one_long_session_cannot_use_up_the_sentences() {
    let turns: Vec<_> = (0..500).map(|n| bad(&format!("spam {n}"))).collect();
    assert_eq!(survey([session(turns)]).sentences.len(), 8);
}

#[test]
fn free_text_intents_give_a_bounded_list_that_counts_every_session() {
    let with_intent = |n| TurnVerdict {
        intent: Some(format!("intent {n}")),
        ..bad("")
    };
    let found = by_kind(&survey((0..8000).map(|n| session([with_intent(n)])))).found;
    assert_eq!(found.problems.len(), 101);
    assert_eq!(listed(&found)[0], "Breaks its instructions 7900");
}

#[test]
fn a_large_day_with_few_distinct_sentences_is_counted_exactly() {
    let sessions = (0..20_000).map(|n| session([bad(["fine a", "Fine, a!", "slow b"][n % 3])]));
    let found = by_model(&survey(sessions)).found;
    assert_eq!(found.grouping.read_share, 1.0);
    assert_eq!(listed(&found), ["fine 13334", "slow 6666"]);
}

#[test]
fn a_large_day_keeps_a_bounded_sample_and_counts_crashes_in_full() {
    let sessions = (0..30_000).map(|n| match n % 10 {
        0 => session([unanswered(NoAnswer::AgentError)]),
        // One problem comes only at the end of the day.
        _ if n >= 27_000 => session([bad(&format!("late {n}"))]),
        _ => session([bad(&format!("usual {n}"))]),
    });
    let survey = survey(sessions);
    assert_eq!(survey.sentences.len(), 1500);
    let found = by_model(&survey).found;
    assert_eq!(found.grouping.read_share, 1500.0 / 27_000.0);
    assert_eq!(titled(&found, "Fails before it answers").sessions, 3000);
    let late = titled(&found, "late");
    assert!(late.low < 0.09 && 0.09 < late.high, "{late:?}");
    assert!(late.high - late.low < 0.03, "{late:?}");
}

/// One call reads 150 of about 450 sentences.
#[test]
fn intervals_cover_the_true_share_when_only_a_sample_is_read() {
    const NIGHTS: usize = 200;
    let shares = [("common", 0.2), ("medium", 0.08), ("rare", 0.02)];
    let mut random = fastrand::Rng::with_seed(5);
    let mut covered = [0; 3];
    for _ in 0..NIGHTS {
        let mut draw_session = |n| {
            let drawn = shares.iter().filter(|(_, share)| random.f64() < *share);
            let turns = drawn.map(|(topic, _)| bad(&format!("{topic} {n}")));
            session(turns.chain([good()]).collect::<Vec<_>>())
        };
        let survey = survey((0..1500).map(&mut draw_session));
        let history = History::default();
        let found = count(
            &nightly("r"),
            &survey,
            &assign(&survey, &history, 1),
            &history,
        )
        .found;
        assert!(found.grouping.read_share < 0.5);
        for ((topic, share), covered) in shares.iter().zip(&mut covered) {
            let holds = |p: &Problem| p.title == *topic && (p.low..=p.high).contains(share);
            *covered += usize::from(found.problems.iter().any(holds));
        }
    }
    println!("covered {covered:?} of {NIGHTS}");
    assert!(
        covered.iter().all(|n| n * 100 >= NIGHTS * 93),
        "{covered:?}"
    );
}

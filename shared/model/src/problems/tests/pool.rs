use super::*;

fn day(counted: CountedProblems, sampled_sessions: u64, sessions: u64) -> DayProblems {
    DayProblems {
        found: counted.found,
        sampled_sessions,
        sessions,
    }
}

#[test]
fn days_that_are_judged_in_full_give_what_their_sessions_give_together() {
    let first = by_model(&survey_of_topics(100, &[("fine", 10), ("rude", 5)]));
    let second = by_model(&survey_of_topics(300, &[("fine", 6)]));
    let together = by_model(&survey_of_topics(400, &[("fine", 16), ("rude", 5)]));
    let pooled = pool(&[day(first, 100, 100), day(second, 300, 300)]).unwrap();
    assert_eq!(pooled.problems, together.found.problems);
    assert_eq!(pool(&[]), None);
}

#[test]
fn a_day_counts_by_its_traffic_and_not_at_all_if_no_model_named_its_problems() {
    let survey = survey_of_topics(100, &[("fine", 20)]);
    let days = [
        day(by_model(&survey), 100, 900),
        day(by_model(&survey_of_topics(100, &[])), 100, 100),
        day(by_kind(&survey), 100, 5000),
    ];
    let pooled = pool(&days).unwrap();
    let fine = titled(&pooled, "fine");
    assert_eq!((fine.sessions, fine.share), (20, 0.18));
}

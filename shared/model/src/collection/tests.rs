use std::sync::Arc;

use super::*;
use crate::conversation::Placement;
use crate::time::{Time, Window};

fn at(second: i64) -> Option<Time> {
    Time::from_timestamp(second, 0)
}

fn silent(second: i64) -> IndexEntry {
    IndexEntry {
        at: at(second),
        ..IndexEntry::default()
    }
}

fn turn(second: i64, agent: &str, session: Option<(Origin, &str)>) -> IndexEntry {
    IndexEntry {
        agent: Some(Located::new(Origin::Trace, agent)),
        session: session.map(|(origin, id)| Located::new(origin, id)),
        customer_spoke: true,
        ..silent(second)
    }
}

static NO_FILTER: TraceFilter = TraceFilter {
    include: Vec::new(),
    exclude: Vec::new(),
};

/// Returns the scope of every agent's turns from the 100th second to the 200th.
fn scope(filter: &TraceFilter) -> Scope<'_> {
    Scope {
        window: Window {
            start: at(100).unwrap(),
            end: at(200).unwrap(),
        },
        aliases: &[],
        owns_unnamed: false,
        filter,
        is_production: false,
    }
}

#[test]
fn every_trace_of_the_day_is_counted_once() {
    use Origin::{LastResort, Native, Observation, Trace};

    let aliases = ["a".into()];
    let scope = Scope {
        aliases: &aliases,
        ..scope(&NO_FILTER)
    };
    let shared = IndexEntry {
        anonymous: true,
        ..turn(150, "a", Some((Native, "t:a")))
    };
    let mut index = DayIndex::default();
    index.add("native", turn(100, "a", Some((Observation, "overruled"))));
    index.add("native", turn(101, "a", Some((Native, "s1"))));
    index.add("same session", turn(102, "a", Some((Trace, "s1"))));
    index.add("recovered", turn(199, "a", Some((LastResort, "s2"))));
    index.add("no session", turn(150, "a", None));
    index.add("shared", shared);
    index.add("other", turn(150, "b", Some((Native, "s3"))));
    index.add("silent", silent(150));
    index.add("tomorrow", turn(200, "a", Some((Native, "s4"))));
    index.add("yesterday", turn(100, "a", Some((Native, "s5"))));
    index.add("yesterday", silent(99));

    let incomplete = index.incomplete(&scope, true);
    let incomplete: Vec<_> = incomplete.iter().map(|trace| &trace.trace_id).collect();
    assert_eq!(incomplete, ["no session", "silent", "recovered"]);

    let mut day = index.finish(&scope, TraceProfile::Generic);
    day.turns.sort_by_key(|turn| turn.at);
    let turns: Vec<_> = day
        .turns
        .iter()
        .map(|turn| (&*turn.trace_id, &*turn.session_id))
        .collect();
    assert_eq!(
        turns,
        [
            ("native", "s1"),
            ("same session", "s1"),
            ("recovered", "s2")
        ]
    );
    assert_eq!(
        day.collection,
        Collection {
            profile: TraceProfile::Generic,
            traces_read: 7,
            turns: 3,
            native_sessions_read: 1,
            metadata_sessions_recovered: 1,
            traces_without_session: 2,
            excluded: [
                (Exclusion::NoCustomerMessage, 1),
                (Exclusion::OtherAgent, 1)
            ]
            .into(),
            agents_seen: [("a".into(), 5), ("b".into(), 1)].into(),
            ..Collection::default()
        }
    );
}

fn in_session(second: i64, session: &str) -> IndexEntry {
    turn(second, "a", Some((Origin::Native, session)))
}

#[test]
fn only_the_nearest_traces_of_a_session_in_the_window_are_kept_from_the_margins() {
    let mut index = DayIndex::default();
    for second in (0..100).chain([150]).chain(200..300) {
        index.add(&format!("s{second}"), in_session(second, "s"));
    }
    index.add("other session", in_session(99, "ended"));
    index.add("recent", in_session(150, "old"));
    index.add("too early", in_session(99 - 4 * 3600, "old"));
    index.add("too late", in_session(200 + 3600, "old"));

    let day = index.finish(&scope(&NO_FILTER), TraceProfile::Generic);
    assert_eq!([day.collection.traces_read, day.collection.turns], [2, 2]);
    let seconds = |placement| {
        let placed = day
            .turns
            .iter()
            .filter(|trace| trace.placement == placement);
        placed.map(|trace| trace.at.timestamp()).collect::<Vec<_>>()
    };
    assert_eq!(seconds(Placement::Before), Vec::from_iter(80..100));
    assert_eq!(seconds(Placement::After), Vec::from_iter(200..205));
}

#[test]
fn a_test_environment_is_judged_only_where_nothing_else_is_or_where_it_is_named() {
    use Traffic::{Customers, Experiment, Test};

    let named = TraceFilter {
        include: vec![FilterRule {
            attribute: Attribute::Environment,
            values: Vec::new(),
        }],
        exclude: Vec::new(),
    };
    for (day, is_production, filter, expected) in [
        ([Test, Experiment], false, &NO_FILTER, &["test"][..]),
        ([Test, Experiment], true, &NO_FILTER, &[]),
        ([Test, Customers], false, &NO_FILTER, &["customers"]),
        ([Test, Experiment], true, &named, &["experiment", "test"]),
    ] {
        let mut index = DayIndex::default();
        for traffic in day {
            let name = traffic.to_string();
            let entry = IndexEntry {
                environment: Some(Arc::new(Environment { traffic, name })),
                matches: filter.matches(|_| true),
                ..in_session(150, "s")
            };
            index.add(traffic.as_str(), entry);
        }
        let scope = Scope {
            is_production,
            ..scope(filter)
        };
        let judged = index.finish(&scope, TraceProfile::Generic);
        let mut ids: Vec<_> = judged.turns.iter().map(|trace| &trace.trace_id).collect();
        ids.sort();
        assert_eq!(ids, expected, "{day:?}, {is_production}");
        assert_eq!(judged.collection.environments_seen.len(), 2);
    }
}

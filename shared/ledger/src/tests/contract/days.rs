//! Who holds a day, and the name of its file.

use super::*;

on_every_database!(
    one_of_several_racing_runners_gets_the_day,
    days_that_race_for_a_file_name_each_get_their_own,
    a_lease_is_renewed_once_and_released_only_by_its_owner,
    a_heartbeat_counts_for_the_runs_that_its_owner_has_queued,
);

async fn one_of_several_racing_runners_gets_the_day(database: &TestDatabase) {
    for round in ["first", "takeover"] {
        let mut racers = tokio::task::JoinSet::new();
        let seen = day(&database.connect()).await;
        for number in 0..4 {
            let ledger = database.connect();
            let claim = claim(seen.clone(), &format!("{round}{number}"));
            racers.spawn(async move { ledger.claim_day(claim).await.unwrap() });
        }
        assert_eq!(
            racers.join_all().await.iter().filter(|won| **won).count(),
            1
        );
    }
    let runs = database
        .connect()
        .recent_runs(None, None, 10)
        .await
        .unwrap();
    let failures: Vec<_> = runs
        .iter()
        .map(|run| run.ours().unwrap().failure.clone())
        .collect();
    assert_eq!(failures, [None, Some(Failure::superseded_by(runs[0].id()))]);
}

async fn days_that_race_for_a_file_name_each_get_their_own(database: &TestDatabase) {
    const PLANNED: &str = "AGENTE_a_LLM_JUDGE_20260814_020000.TXT.GZ";
    let mut contenders = Vec::new();
    for days_later in 0..4 {
        let ledger = database.connect();
        let mut claim = claim(None, &format!("r{days_later}"));
        claim.plan.day += TimeDelta::days(days_later);
        let run_id = claim.run_id.clone();
        assert_eq!(ledger.claim_day(claim).await, Ok(true));
        let run = ledger.run(&run_id).await.unwrap().unwrap();
        contenders.push((ledger, run.into_ours().unwrap()));
    }
    let mut race = tokio::task::JoinSet::new();
    for (ledger, run) in contenders {
        race.spawn(async move {
            let name = ledger.reserve_file_name(&run, PLANNED, Vec::new()).await;
            let again = ledger.reserve_file_name(&run, PLANNED, Vec::new()).await;
            assert_eq!(again, name);
            name.unwrap()
        });
    }
    let mut names = race.join_all().await;
    names.sort();
    let times = ["020000", "020001", "020002", "020003"];
    assert_eq!(names, times.map(|time| PLANNED.replace("020000", time)));
}

async fn a_lease_is_renewed_once_and_released_only_by_its_owner(database: &TestDatabase) {
    let ledger = database.connect();
    let later = time("2030-01-01T00:00:00Z");
    assert_eq!(ledger.claim_day(claim(None, "one")).await, Ok(true));
    let seen = day(&ledger).await.unwrap();
    assert_eq!(
        ledger.renew_lease(&seen, &plan(), "two", later).await,
        Ok(true)
    );
    assert_eq!(
        ledger.renew_lease(&seen, &plan(), "three", later).await,
        Ok(false)
    );

    ledger.release_day(&plan(), "one").await.unwrap();
    assert_eq!(day(&ledger).await.unwrap().lease_until, Some(later + LEASE));
    ledger.release_day(&plan(), "two").await.unwrap();
    assert_eq!(day(&ledger).await.unwrap().lease_until, None);
}

async fn a_heartbeat_counts_for_the_runs_that_its_owner_has_queued(database: &TestDatabase) {
    let ledger = database.connect();
    for (id, owner) in [("working", OWNER), ("queued", OWNER), ("orphaned", "dead")] {
        ledger.create_run(&id.into(), &plan(), owner).await.unwrap();
    }
    let age = "UPDATE @RUN SET LAST_HEARTBEAT_AT = $long_ago:time";
    ledger
        .execute(age, params![long_ago = Utc::now() - LEASE * 2])
        .await
        .unwrap();
    ledger.heartbeat(&"working".into(), OWNER).await.unwrap();

    for (id, is_queued, is_stalled) in [
        ("working", false, false),
        ("queued", true, false),
        ("orphaned", true, true),
    ] {
        let run = ledger.run(&id.into()).await.unwrap().unwrap();
        assert_eq!(run.ours().unwrap().is_queued, is_queued, "{id}");
        assert_eq!(run.is_stalled(Utc::now()), is_stalled, "{id}");
    }
}

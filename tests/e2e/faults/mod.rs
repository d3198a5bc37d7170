//! Nights that go wrong at random. However they do, one calm rerun ends with the one right file.

mod site;
mod weather;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Child;
use std::sync::Mutex;
use std::time::Duration;

use af_ledger::LEASE;
use chrono::Utc;
use fastrand::Rng;

use self::site::{Prompts, Site, asked};
use self::weather::{Service, Weather};
use crate::world::*;

const SEEDS_IN_CI: std::ops::Range<u64> = 0..12;
/// Seeds mostly wait.
const SEEDS_AT_ONCE: usize = 12;
/// The emulator is slow, so only one seed in so many has its ledger there.
const ON_ORACLE: u64 = 4;
const LONGEST_RUN: Duration = Duration::from_secs(600);

/// What befalls the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Blow {
    None,
    /// So long after so many requests.
    Kill(usize, Duration),
    CtrlC(usize, Duration),
    /// No file can grow past so many blocks of 512 bytes.
    FullDisk(usize),
    /// Another connection keeps SQLite locked for a while, after so many requests.
    Locked(usize, Duration),
    SecondRunner,
}

/// `AF_FAULT_SEEDS=0..500` runs those seeds, and lets Langfuse and the store hang until they time out.
#[test]
fn every_seed_ends_with_the_one_right_file() {
    let chosen = std::env::var("AF_FAULT_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (patient, seeds) = (chosen.is_some(), Mutex::new(chosen.unwrap_or(SEEDS_IN_CI)));
    let (failed, tally) = (
        Mutex::new(Vec::new()),
        Mutex::new(BTreeMap::<String, usize>::new()),
    );
    let next = || seeds.lock().unwrap().next();
    let attend = || {
        while let Some(seed) = next() {
            let mut story = Vec::new();
            let count = |what: String| *tally.lock().unwrap().entry(what).or_default() += 1;
            if catch_unwind(AssertUnwindSafe(|| {
                rough_nights(seed, patient, &mut story, &count)
            }))
            .is_err()
            {
                failed
                    .lock()
                    .unwrap()
                    .push(format!("seed {seed}:\n{}", story.join("\n")));
            }
        }
    };
    std::thread::scope(|scope| (0..SEEDS_AT_ONCE).for_each(|_| drop(scope.spawn(attend))));
    if patient {
        say(&format!("{:#?}", tally.lock().unwrap()));
    }
    let failed = failed.lock().unwrap();
    assert!(
        failed.is_empty(),
        "{} seeds failed\n{}",
        failed.len(),
        failed.join("\n\n")
    );
}

fn rough_nights(seed: u64, patient: bool, story: &mut Vec<String>, count: &impl Fn(String)) {
    let mut random = Rng::with_seed(seed);
    let mut site = Site::draw(&mut random, seed.is_multiple_of(ON_ORACLE));
    let patient = patient && random.u8(..8) == 0;
    let kind = |what: &dyn std::fmt::Debug| {
        format!("{what:?}")
            .chars()
            .take_while(|c| c.is_alphabetic())
            .collect::<String>()
    };
    // Until a run has finished the day, and at most five times.
    for _ in 0..5 {
        let is_calm = random.u8(..3) == 0;
        let mut weather = Vec::new();
        for (service, requests) in site.usual_requests().filter(|_| !is_calm) {
            weather.extend(random.bool().then(|| {
                (
                    service,
                    Weather::draw(&mut random, service, requests, patient),
                )
            }));
        }
        let blow = Blow::draw(&mut random, &site, weather.is_empty());
        story.push(format!("{blow:?}, with {weather:?}"));
        weather
            .iter()
            .for_each(|(service, its)| count(format!("{service:?}: {}", kind(its))));
        let ran = night(&site, &mut random, blow, &weather, story);
        count(format!("{}, exit status {}", kind(&blow), ran.code));
        if ran.code == 0 {
            break;
        }
        if site.oracle.is_some() && random.bool() {
            story.push("moves to another machine".to_owned());
            count("moves to another machine".to_owned());
            move_elsewhere(&mut site, &mut random);
        }
    }
    story.push("calm".to_owned());
    site.world.set("OUTAGE_SECONDS", "20");
    let report = night(&site, &mut random, Blow::None, &[], story).json(0)[0].take();

    assert_eq!(
        site.published(),
        [(
            text(&report["output_file"]).to_owned(),
            site.clean_file.clone()
        )]
    );
    assert!(
        !site
            .world
            .files("output")
            .iter()
            .any(|name| name.contains("/.")),
        "a partial file is left"
    );
    ledger_agrees(&site, &report);
    count("seeds that ended well".to_owned());
}

impl Blow {
    fn draw(random: &mut Rng, site: &Site, is_needed: bool) -> Self {
        let requests = random.usize(..site.usual_requests().map(|(_, usual)| usual).sum::<usize>());
        let wait = Duration::from_millis(random.u64(..150));
        match random.u8(..if is_needed { 9 } else { 14 }) {
            0..4 => Self::Kill(requests, wait),
            4..6 => Self::CtrlC(requests, wait),
            6 => Self::FullDisk(random.usize(..if site.oracle.is_some() { 20 } else { 1500 })),
            7 if site.oracle.is_none() => Self::Locked(requests, wait * 20),
            7 | 8 => Self::SecondRunner,
            _ => Self::None,
        }
    }
}

/// One run, and what must hold after any.
fn night(
    site: &Site,
    random: &mut Rng,
    blow: Blow,
    weather: &[(Service, Weather)],
    story: &mut Vec<String>,
) -> Ran {
    let (world, before) = (&site.world, site.recorded());
    site.set_weather(random, weather);
    let mut child = match blow {
        Blow::FullDisk(blocks) => world
            .limited(
                &format!("-f {blocks}"),
                &format!("run-agents --json --date {DAY}"),
            )
            .spawn()
            .unwrap(),
        _ => world.start_night(""),
    };
    let second = (blow == Blow::SecondRunner).then(|| world.start_night(""));
    let runs_until = |child: &mut Child, requests, wait| {
        while site.requests() < requests && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(wait);
        child.try_wait().unwrap().is_none()
    };
    match blow {
        Blow::Kill(requests, wait) if runs_until(&mut child, requests, wait) => {
            child.kill().unwrap()
        }
        Blow::CtrlC(requests, wait) if runs_until(&mut child, requests, wait) => {
            signal(child.id(), "INT")
        }
        Blow::Locked(requests, lasts) if runs_until(&mut child, requests, Duration::ZERO) => {
            let _lock = lock_sqlite(world);
            std::thread::sleep(lasts);
        }
        _ => {}
    }
    let mut runs: Vec<_> = [child].into_iter().chain(second).map(ended).collect();
    runs.sort_by_key(|ran| ran.code);
    assert!(
        runs[1..].iter().all(|other| other.code <= 1),
        "{}",
        runs[1].stderr
    );
    let ran = runs.swap_remove(0);
    story.push(format!(
        "  exit status {}: {}",
        ran.code,
        ran.stderr.lines().next_back().unwrap_or_default()
    ));

    let may_fail =
        matches!(blow, Blow::Kill(..) | Blow::CtrlC(..) | Blow::FullDisk(_)) || !weather.is_empty();
    let was_signalled = ran.code == -1 && matches!(blow, Blow::Kill(..) | Blow::CtrlC(..));
    assert!(
        ran.code == 0 || may_fail && ran.code == 1 || was_signalled,
        "{}\n{}",
        ran.stdout,
        ran.stderr
    );
    let (published, asked, after) = (site.published(), asked(world), site.recorded());
    assert!(
        published.len() <= 1 && published.iter().all(|(_, file)| *file == site.clean_file),
        "{published:?}"
    );
    assert!(
        ran.code != 0 || published.len() == 1,
        "it reported success with no file"
    );

    for (prompt, needed) in &site.clean_prompts {
        let times = |prompts: &Prompts| prompts.get(prompt).copied().unwrap_or(0);
        assert!(
            times(&after) >= times(&before),
            "a recorded verdict is gone"
        );
        assert!(
            times(&before) < *needed || times(&asked) == 0,
            "a recorded verdict was asked for again"
        );
        let must_keep_all = weather
            .iter()
            .all(|(service, _)| matches!(service, Service::Langfuse | Service::Store))
            && !matches!(blow, Blow::Kill(..) | Blow::FullDisk(_));
        assert!(
            !must_keep_all || times(&before) + times(&asked) == times(&after),
            "a call was wasted"
        );
    }
    ran
}

fn ended(child: Child) -> Ran {
    let (id, (send, ending)) = (child.id(), std::sync::mpsc::channel());
    std::thread::spawn(move || send.send(Ran::of(child)));
    ending.recv_timeout(LONGEST_RUN).unwrap_or_else(|_| {
        signal(id, "KILL");
        panic!("it hangs: {}", ending.recv().unwrap().stderr)
    })
}

fn lock_sqlite(world: &World) -> rusqlite::Connection {
    let ledger = rusqlite::Connection::open(world.path(".af-evaluator/ledger.sqlite")).unwrap();
    ledger
        .busy_timeout(LONGEST_RUN)
        .and_then(|()| ledger.execute_batch("BEGIN IMMEDIATE"))
        .unwrap();
    ledger
}

/// A new machine has an empty disk, and waits for a lease that was left. That is checked to end in time, and then ended.
fn move_elsewhere(site: &mut Site, random: &mut Rng) {
    site.world
        .set("DATA_DIR", &format!("machine-{}", random.u32(..)));
    let limit = (Utc::now() + LEASE).format("FROM_TZ(TIMESTAMP '%F %T%.6f', 'UTC')");
    assert_eq!(
        site.sql(&format!(
            "SELECT RUN_ID FROM @DAY WHERE LEASE_UNTIL > {limit}"
        )),
        [""; 0]
    );
    let oracle = site.oracle.as_ref().unwrap();
    oracle.execute("UPDATE @DAY SET LEASE_UNTIL = CREATED_AT WHERE LEASE_UNTIL IS NOT NULL");
}

fn ledger_agrees(site: &Site, report: &serde_json::Value) {
    let cells = |line: &str| {
        line.trim_matches('"')
            .split("\"|;\"")
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let rows: Vec<_> = site
        .clean_file
        .lines()
        .skip(1)
        .map(cells)
        .filter(|row| row[0] != "TOTAL")
        .collect();
    let mut in_file: Vec<_> = rows
        .iter()
        .map(|row| format!("{} {} {}", row[11], row[0], row[5]))
        .collect();
    let in_ledger = site.sql(
        "SELECT i.MESSAGE_ID || ' ' || COALESCE(t.JUDGE_SCORE, 0) || ' ' || s.INFERRED_CSI_SCORE FROM @ITEM i
        LEFT JOIN @RESULT t ON t.ITEM_ID = i.ITEM_ID AND t.JUDGE_TYPE = 'TRACE'
        JOIN @RESULT s ON s.SESSION_ID = i.SESSION_ID AND s.JUDGE_TYPE = 'SESSION'",
    );
    let two_decimals = |row: &String| {
        let (id, scores) = row.split_once(' ').unwrap();
        scores.split(' ').fold(id.to_owned(), |row, score| {
            format!("{row} {:.2}", score.parse::<f64>().unwrap())
        })
    };
    let mut in_ledger: Vec<_> = in_ledger.iter().map(two_decimals).collect();
    in_file.sort();
    in_ledger.sort();
    assert_eq!(in_ledger, in_file);
    assert_eq!(
        site.sql(
            "SELECT STATUS || ' ' || TOTAL_ITEMS || ' ' || PROCESSED_ITEMS || ' ' || OUTPUT_FILE FROM @RUN"
        ),
        [format!("COMPLETED {0} {0} {1}", rows.len(), text(&report["output_file"]))]
    );
}

#[test]
fn a_kill_repeats_at_most_a_second_of_calls_even_while_the_ledger_hangs() {
    for ledger_hangs in [false, true] {
        let mut world = World::with_sessions(100);
        world.llm.delay(Duration::from_millis(100));
        let mut child = world.set("LLM_MAX_CONCURRENCY", "5").start_night("");
        wait_until("it is well under way", || world.llm.calls().len() > 80);
        let lock = ledger_hangs.then(|| lock_sqlite(&world));
        std::thread::sleep(Duration::from_secs(if ledger_hangs { 3 } else { 0 }));
        child.kill().and_then(|()| child.wait()).unwrap();
        drop(lock);
        world.llm.delay(Duration::ZERO);
        world.night("", 0);
        // The judge answers at most fifty calls a second, and has five in flight.
        let repeated = world.llm.calls().len() - 300;
        assert!(repeated <= 50 + 5, "{repeated}");
    }
}

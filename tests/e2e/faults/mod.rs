//! Nights that go wrong at random. However they do, one clean rerun ends with the one right file.

mod checks;
mod judge_limits;
mod langfuse_kind;
mod missed_nights;
mod process_fault;
mod scenario;
mod service_fault;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;

use self::process_fault::{ProcessFault, lock_sqlite};
use self::scenario::Scenario;
use self::service_fault::{Dependency, ServiceFault};
use crate::world::*;

const DEFAULT_SEEDS: Range<u64> = 0..12;
/// Seeds mostly wait, so many can run at once.
const SEEDS_AT_ONCE: usize = 12;
/// The emulator is slow, so only one seed in this many has its ledger there.
const ORACLE_EVERY: u64 = 4;
/// One seed in this many also tries a history of missed nights.
const MISSED_NIGHTS_EVERY: u64 = 4;
/// A seed has this many runs with faults, unless one of them finishes the day.
const MAX_FAULTY_RUNS: usize = 5;

/// All that goes wrong in one run.
#[derive(Debug, Default)]
struct RunFaults {
    process: ProcessFault,
    services: BTreeMap<Dependency, ServiceFault>,
}

impl RunFaults {
    fn draw(random: &mut Rng, scenario: &Scenario, allow_long_hangs: bool) -> Self {
        let mut services = BTreeMap::new();
        let spares_services = random.u8(..3) == 0;
        for dependency in scenario.dependencies() {
            if !spares_services && random.bool() {
                let requests = scenario.usual_requests(dependency);
                let fault = ServiceFault::draw(random, dependency, requests, allow_long_hangs);
                services.insert(dependency, fault);
            }
        }
        let process = ProcessFault::draw(random, scenario, services.is_empty());
        Self { process, services }
    }
}

/// The seeds that are left to try, and what those before them met.
struct Campaign {
    seeds: Mutex<Range<u64>>,
    /// Langfuse and the store may hang until the product's timeout, which takes minutes.
    allow_long_hangs: bool,
    failures: Mutex<Vec<String>>,
    counts: Mutex<BTreeMap<String, usize>>,
}

/// `AF_FAULT_SEEDS=0..500` runs those seeds, lets Langfuse and the store hang until they time out,
/// and prints what the seeds met.
#[test]
fn every_seed_ends_with_the_one_right_file() {
    let chosen = chosen_seeds();
    let are_chosen = chosen.is_some();
    let campaign = Campaign {
        seeds: Mutex::new(chosen.unwrap_or(DEFAULT_SEEDS)),
        allow_long_hangs: are_chosen,
        failures: Mutex::default(),
        counts: Mutex::default(),
    };
    std::thread::scope(|scope| {
        for _ in 0..SEEDS_AT_ONCE {
            scope.spawn(|| campaign.try_remaining_seeds());
        }
    });
    if are_chosen {
        // This is written past the test runner's capture, so that it is seen.
        let counts = campaign.counts.into_inner().unwrap();
        writeln!(std::io::stderr(), "{counts:#?}").unwrap();
    }
    let failures = campaign.failures.into_inner().unwrap();
    assert!(
        failures.is_empty(),
        "{} seeds failed\n{}",
        failures.len(),
        failures.join("\n\n")
    );
}

fn chosen_seeds() -> Option<Range<u64>> {
    let range = std::env::var("AF_FAULT_SEEDS").ok()?;
    let (first, end) = range.split_once("..").unwrap();
    Some(first.parse().unwrap()..end.parse().unwrap())
}

impl Campaign {
    fn try_remaining_seeds(&self) {
        while let Some(seed) = self.next_seed() {
            let mut log = Vec::new();
            let outcome = catch_unwind(AssertUnwindSafe(|| self.try_seed(seed, &mut log)));
            if outcome.is_err() {
                let failure = format!("seed {seed}:\n{}", log.join("\n"));
                self.failures.lock().unwrap().push(failure);
            }
        }
    }

    fn next_seed(&self) -> Option<u64> {
        self.seeds.lock().unwrap().next()
    }

    fn count(&self, what: &str) {
        let mut counts = self.counts.lock().unwrap();
        *counts.entry(what.to_owned()).or_default() += 1;
    }

    /// Runs the seed's night with faults, and then once without.
    fn try_seed(&self, seed: u64, log: &mut Vec<String>) {
        let mut random = Rng::with_seed(seed);
        let mut scenario = Scenario::draw(&mut random, seed.is_multiple_of(ORACLE_EVERY));
        log.push(format!("Langfuse is {:?}", scenario.langfuse));
        self.count(&log[0]);
        log.push(format!("{:?}", scenario.limits));
        if scenario.limits.refusal.is_some() {
            self.count("days with a conversation that is refused");
        }
        if scenario.limits.overflow.is_some() {
            self.count("days with a turn that overflows");
        }
        let allow_long_hangs = self.allow_long_hangs && random.u8(..8) == 0;
        for _ in 0..MAX_FAULTY_RUNS {
            let faults = RunFaults::draw(&mut random, &scenario, allow_long_hangs);
            for (dependency, fault) in &faults.services {
                self.count(&format!("{dependency:?}: {}", variant_name(fault)));
            }
            let ran = checked_run(&scenario, &mut random, &faults, log);
            let process_fault = variant_name(&faults.process);
            self.count(&format!("{process_fault}, exit status {}", ran.code));
            if ran.code == 0 {
                break;
            }
            if scenario.oracle.is_some() && random.bool() {
                log.push("moves to another machine".to_owned());
                self.count("moves to another machine");
                scenario.move_to_another_machine(&mut random);
            }
        }

        // A refusal in the words of an outage is retried for all of this time.
        let outage_seconds = if scenario.limits.refusal.is_some() {
            "5"
        } else {
            "20"
        };
        scenario.world.set("OUTAGE_SECONDS", outage_seconds);
        let clean = checked_run(&scenario, &mut random, &RunFaults::default(), log);
        checks::assert_finished(&scenario, &clean.json(0)[0]);
        checks::assert_langfuse_is_told(&scenario, &clean.json(0)[0]);
        if seed % MISSED_NIGHTS_EVERY == 1 {
            missed_nights::try_history(&mut random, log);
            self.count("histories of missed nights");
        }
        self.count("seeds that ended well");
    }
}

fn variant_name(variant: &impl Debug) -> String {
    let described = format!("{variant:?}");
    described
        .chars()
        .take_while(|c| c.is_alphabetic())
        .collect()
}

/// Runs the night once, and checks what must hold after any run.
fn checked_run(
    scenario: &Scenario,
    random: &mut Rng,
    faults: &RunFaults,
    log: &mut Vec<String>,
) -> Ran {
    log.push(format!("{faults:?}"));
    let recorded_before = scenario.recorded_prompts();
    scenario.prepare_run(random, &faults.services);
    let ran = faults.process.run_night(scenario);
    let last_line = ran.stderr.lines().next_back().unwrap_or_default();
    log.push(format!("  exit status {}: {last_line}", ran.code));

    checks::assert_exit_status(&ran, faults);
    checks::assert_only_the_right_file(scenario, &ran);
    checks::assert_verdicts_are_kept(scenario, &ran, faults, &recorded_before);
    ran
}

#[test]
fn a_kill_repeats_at_most_a_second_of_calls_even_while_the_ledger_hangs() {
    for ledger_hangs in [false, true] {
        let mut world = World::with_sessions(100);
        world.llm.delay(Duration::from_millis(100));
        let mut child = world.set("LLM_MAX_CONCURRENCY", "5").start_night("");
        wait_until("it is well under way", || world.llm.calls().len() > 80);
        if ledger_hangs {
            let lock = lock_sqlite(&world);
            std::thread::sleep(Duration::from_secs(3));
            kill(&mut child);
            drop(lock);
        } else {
            kill(&mut child);
        }
        world.llm.delay(Duration::ZERO);
        world.night("", 0);
        // The judge answers at most fifty calls a second, and has five in flight.
        let repeated = world.llm.calls().len() - 300;
        assert!(repeated <= 50 + 5, "{repeated}");
    }
}

//! What goes wrong with the process during one run.

use std::process::Child;
use std::sync::mpsc;
use std::time::Duration;

use fastrand::Rng;

use super::scenario::Scenario;
use crate::world::*;

/// A run that takes longer than this is taken to hang.
const RUN_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, Default)]
pub enum ProcessFault {
    #[default]
    None,
    Kill(Moment),
    CtrlC(Moment),
    /// No file can grow past this many blocks of 512 bytes.
    FullDisk {
        blocks: usize,
    },
    /// Another connection keeps SQLite locked for a while.
    Locked {
        from: Moment,
        duration: Duration,
    },
    SecondRunner,
}

/// A point in a run, which is a delay after it has sent some number of requests.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    requests: usize,
    delay: Duration,
}

impl ProcessFault {
    /// Draws a fault, which is never `None` if one `is_required`.
    pub fn draw(random: &mut Rng, scenario: &Scenario, is_required: bool) -> Self {
        let usual_requests: usize = scenario
            .dependencies()
            .map(|dependency| scenario.usual_requests(dependency))
            .sum();
        let requests = random.usize(..usual_requests);
        let delay = Duration::from_millis(random.u64(..150));
        let on_sqlite = scenario.oracle.is_none();
        let choices = if is_required { 9 } else { 14 };
        match random.u8(..choices) {
            0..4 => Self::Kill(Moment { requests, delay }),
            4..6 => Self::CtrlC(Moment { requests, delay }),
            6 => {
                let max_blocks = if on_sqlite { 1500 } else { 20 };
                let blocks = random.usize(..max_blocks);
                Self::FullDisk { blocks }
            }
            7 if on_sqlite => Self::Locked {
                from: Moment {
                    requests,
                    delay: Duration::ZERO,
                },
                duration: delay * 20,
            },
            7 | 8 => Self::SecondRunner,
            _ => Self::None,
        }
    }

    pub fn sends_a_signal(self) -> bool {
        matches!(self, Self::Kill(_) | Self::CtrlC(_))
    }

    pub fn may_fail_the_run(self) -> bool {
        self.sends_a_signal() || matches!(self, Self::FullDisk { .. })
    }

    /// Says whether the process may be kept from recording a verdict that it has been given.
    pub fn may_lose_calls(self) -> bool {
        matches!(self, Self::Kill(_) | Self::FullDisk { .. })
    }

    /// Runs the night with this fault.
    pub fn run_night(self, scenario: &Scenario) -> Ran {
        let world = &scenario.world;
        match self {
            Self::FullDisk { blocks } => {
                let night = format!("run-agents --json --date {DAY}");
                let mut limited = world.limited(&format!("-f {blocks}"), &night);
                wait_for(limited.spawn().unwrap())
            }
            Self::SecondRunner => run_two_at_once(world),
            _ => {
                let mut child = world.start_night("");
                self.interfere_with(&mut child, scenario);
                wait_for(child)
            }
        }
    }

    fn interfere_with(self, child: &mut Child, scenario: &Scenario) {
        let (Self::Kill(moment) | Self::CtrlC(moment) | Self::Locked { from: moment, .. }) = self
        else {
            return;
        };
        while scenario.requests() < moment.requests && is_running(child) {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(moment.delay);
        if !is_running(child) {
            return;
        }
        match self {
            Self::Kill(_) => child.kill().unwrap(),
            Self::CtrlC(_) => signal(child.id(), "INT"),
            Self::Locked { duration, .. } => {
                let lock = lock_sqlite(&scenario.world);
                std::thread::sleep(duration);
                drop(lock);
            }
            _ => {}
        }
    }
}

/// Starts two runners together, and returns the one with the lower exit status.
fn run_two_at_once(world: &World) -> Ran {
    let children = [world.start_night(""), world.start_night("")];
    let mut runs = children.map(wait_for);
    runs.sort_by_key(|ran| ran.code);
    let [better, worse] = runs;
    assert!(worse.code <= 1, "{}", worse.stderr);
    better
}

/// Waits for the run to end, and fails the test if it hangs.
fn wait_for(child: Child) -> Ran {
    let process = child.id();
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(Ran::of(child)));
    ended.recv_timeout(RUN_TIMEOUT).unwrap_or_else(|_| {
        signal(process, "KILL");
        panic!("it hangs: {}", ended.recv().unwrap().stderr)
    })
}

/// Holds the ledger's write lock until the connection is dropped.
pub fn lock_sqlite(world: &World) -> rusqlite::Connection {
    let ledger = world.open_ledger();
    ledger.busy_timeout(RUN_TIMEOUT).unwrap();
    ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
    ledger
}

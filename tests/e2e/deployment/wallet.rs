//! Connecting to Oracle with a wallet whose descriptors are those of an Autonomous Database.

use std::sync::{Arc, Mutex};

use af_standins::oracle::{NOT_IN_ACL, stock_descriptor};
use af_standins::relay::Relay;

use super::*;

/// The emulator, behind TLS with a private CA.
struct SecureOracle {
    _oracle: Oracle,
    _tls: Service,
}

impl SecureOracle {
    /// Makes the wallets `trusting` and `keyed`, in each of which `db_tp` names the server.
    fn start(world: &mut World, mode: &str) -> Option<Self> {
        let oracle = Oracle::attach(world)?;
        let python = tool("oracle/bin/python")?;
        let dsn = world.env["ADB_DSN"].clone();
        let (emulator_port, service) = dsn.strip_prefix("127.0.0.1:")?.split_once('/')?;
        let tls = Service::start(|port| {
            let mut command = world.program(&python);
            command.arg(project("tests/standins/oracle_tls.py"));
            command.args([".", &port.to_string(), emulator_port, mode]);
            command
        });
        let descriptor = stock_descriptor(&format!("127.0.0.1:{}/{service}", tls.port), "tcps")?;
        for wallet in ["trusting", "keyed"] {
            let aliases = format!("db_tp = {descriptor}\n");
            world.write(&format!("{wallet}/tnsnames.ora"), &aliases);
        }
        world.set("ADB_DSN", "db_tp");
        Some(Self {
            _oracle: oracle,
            _tls: tls,
        })
    }
}

#[test]
fn a_night_runs_over_tls_and_each_wrong_wallet_has_its_remedy() {
    let mut world = World::with_sessions(1);
    let Some(_oracle) = SecureOracle::start(&mut world, "one-way") else {
        return;
    };
    world.set("ADB_WALLET_LOCATION", "trusting");
    world.run("init-db").exits(0);
    world.night("", 0);

    world
        .set("ADB_WALLET_LOCATION", "keyed")
        .set("ADB_WALLET_PASSWORD", "hunter2");
    let refused = world.usage_error("runs");
    assert_says(&refused, &["Check ADB_WALLET_PASSWORD"]);
    assert_omits(&refused, &["hunter2"]);

    world.set("ADB_WALLET_PASSWORD", "wallet-only");
    assert_says(
        &world.usage_error("runs"),
        &["UnknownIssuer", "ADB_DRIVER=thick"],
    );
}

#[test]
fn a_server_that_needs_a_clients_certificate_says_so() {
    let mut world = World::with_sessions(0);
    let Some(_oracle) = SecureOracle::start(&mut world, "mutual") else {
        return;
    };
    world.set("ADB_WALLET_LOCATION", "trusting");
    assert_says(&world.usage_error("init-db"), &["needs its current wallet"]);
}

/// Starts a relay to the emulator, and points the world at it with a wallet's descriptor.
fn relay_with_stock_descriptor(world: &mut World) -> Option<Relay> {
    let relay = Relay::to(&world.env["ADB_DSN"])?;
    world.set("ADB_DSN", &stock_descriptor(&relay.address, "tcp")?);
    Some(relay)
}

#[test]
fn an_address_that_is_not_allowed_is_told_so_after_one_try() {
    let mut world = World::with_sessions(0);
    let Some(_oracle) = Oracle::attach(&mut world) else {
        return;
    };
    let Some(relay) = relay_with_stock_descriptor(&mut world) else {
        return;
    };
    let requests = Arc::new(Mutex::new(0));
    let counted = Arc::clone(&requests);
    relay.script(move |_| {
        *counted.lock().unwrap() += 1;
        Some(NOT_IN_ACL)
    });
    assert_says(&world.usage_error("init-db"), &["access control list"]);
    assert_eq!(*requests.lock().unwrap(), 1);
}

#[test]
fn a_session_turns_parallel_statements_off() {
    let mut world = World::with_sessions(0);
    let Some(_oracle) = Oracle::attach(&mut world) else {
        return;
    };
    let Some(relay) = relay_with_stock_descriptor(&mut world) else {
        return;
    };
    let sent = Arc::new(Mutex::new(String::new()));
    let log = Arc::clone(&sent);
    relay.script(move |request| {
        *log.lock().unwrap() += &String::from_utf8_lossy(request);
        None
    });
    world.run("init-db").exits(0);
    assert_says(
        &sent.lock().unwrap(),
        &["DISABLE PARALLEL DML", "DISABLE PARALLEL QUERY"],
    );
}

//! The Oracle database that tests may use.

use std::collections::BTreeMap;

use crate::relay::NetworkFault;

/// Returns the `ADB_*` settings that the `AF_TEST_ADB_*` variables give, with a random table
/// prefix. Returns `None` if there is no database, so that the test is skipped.
pub fn settings() -> Option<BTreeMap<String, String>> {
    let mut settings = BTreeMap::new();
    for (name, value) in std::env::vars() {
        if let Some(rest) = name.strip_prefix("AF_TEST_ADB_") {
            settings.insert(format!("ADB_{rest}"), value);
        }
    }
    if !settings.contains_key("ADB_DSN") {
        crate::skip_unless_ci(
            "there is no Oracle database or emulator; \
             `tests/run` starts one where PostgreSQL 16 can be had",
        );
        return None;
    }
    let prefix = format!("T{:08X}", fastrand::u32(..));
    settings.insert("ADB_TABLE_PREFIX".into(), prefix);
    Some(settings)
}

/// Returns a descriptor for `127.0.0.1:<port>/<service>` as an Autonomous Database's wallet writes
/// it, with retries that last a minute. Returns `None` for a database that is not on loopback.
pub fn stock_descriptor(dsn: &str, protocol: &str) -> Option<String> {
    let (port, service) = dsn.strip_prefix("127.0.0.1:")?.split_once('/')?;
    Some(format!(
        "(description= (retry_count=20)(retry_delay=3)\
         (address=(protocol={protocol})(port={port})(host=127.0.0.1))\
         (connect_data=(service_name={service}))(security=(ssl_server_dn_match=no)))"
    ))
}

/// This is a listener's refusal of an address that is not in its access control list.
pub const NOT_IN_ACL: NetworkFault =
    NetworkFault::Reply("\0\x25\0\0\x04\0\0\0\x22\0\0\x19(DESCRIPTION=(ERR=12506))");
/// This is a listener's refusal while the database has no session to spare.
pub const NO_SESSION_FREE: NetworkFault =
    NetworkFault::Reply("\0\x25\0\0\x04\0\0\0\x22\0\0\x19(DESCRIPTION=(ERR=12516))");

/// Returns whether a request is the packet that opens a connection.
pub fn is_connect_packet(request: &[u8]) -> bool {
    const PACKET_TYPE_OFFSET: usize = 4;
    const CONNECT: u8 = 1;
    request.get(PACKET_TYPE_OFFSET) == Some(&CONNECT)
}

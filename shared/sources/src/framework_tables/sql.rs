//! Reads the Agent Framework's session and message tables. Nothing is ever written to them.

use af_db::{Db, Row, params};
use af_model::fault::Result;
use af_model::time::{Time, Window};

use crate::read::stored::StoredMessage;

/// A page this long is read in well under a second, so a scan can stop promptly.
const CUSTOMER_MESSAGES_PER_PAGE: u64 = 2000;

const CUSTOMER_MESSAGES: &str = "\
    SELECT m.ID, m.SESSION_ID, m.CREATED_AT, s.TENANT_ID, s.AGENT_ID
    FROM #AGENT_MESSAGE m LEFT JOIN #AGENT_SESSION s ON s.SESSION_ID = m.SESSION_ID
    WHERE m.ID > $after AND m.CREATED_AT >= $start:time AND m.CREATED_AT < $end:time
    AND LOWER(m.ROLE) IN ('user', 'human')
    ORDER BY m.ID $limit:rows";

const SESSION_MESSAGES: &str = "\
    SELECT m.ID, m.SESSION_ID, m.MESSAGE_ID, m.ROLE, s.CHANNEL, s.USER_ID, m.CONTENT,
        m.METADATA_JSON
    FROM #AGENT_MESSAGE m LEFT JOIN #AGENT_SESSION s ON s.SESSION_ID = m.SESSION_ID
    WHERE m.SESSION_ID IN ($s0, $s1, $s2, $s3, $s4, $s5, $s6, $s7, $s8, $s9,
        $s10, $s11, $s12, $s13, $s14, $s15, $s16, $s17, $s18, $s19)
    AND m.ID >= $first AND m.CREATED_AT < $until:time
    ORDER BY m.ID";
/// The names of the session ids in [`SESSION_MESSAGES`].
const SESSION_PARAMETERS: [&str; 20] = [
    "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "s12", "s13", "s14",
    "s15", "s16", "s17", "s18", "s19",
];

/// A customer's message, as far as the index needs it.
pub struct CustomerMessage {
    pub id: u64,
    pub session_id: String,
    pub at: Time,
    pub tenant: Option<String>,
    pub agent: Option<String>,
}

/// Returns the next page of the customers' messages in `window`, from the row after `after`.
pub async fn customer_messages(
    db: &Db,
    window: Window,
    after: u64,
) -> Result<Vec<CustomerMessage>> {
    let params = params![
        after = after,
        start = window.start,
        end = window.end,
        limit = CUSTOMER_MESSAGES_PER_PAGE,
    ];
    db.call(move |connection| connection.all(CUSTOMER_MESSAGES, &params, read_customer_message))
        .await
}

/// Returns these sessions' messages from the row `first` on, that were stored before `until`. Each
/// session's messages are in order.
pub async fn session_messages(
    db: &Db,
    session_ids: &[&str],
    first: u64,
    until: Time,
) -> Result<Vec<StoredMessage>> {
    let mut messages = Vec::new();
    for group in session_ids.chunks(SESSION_PARAMETERS.len()) {
        let mut params = params![first = first, until = until];
        // A short group is filled up with repeats, so that the database parses only one statement.
        for (name, session_id) in SESSION_PARAMETERS.into_iter().zip(group.iter().cycle()) {
            params.push(name, *session_id);
        }
        let query =
            db.call(move |connection| connection.all(SESSION_MESSAGES, &params, read_message));
        messages.extend(query.await?);
    }
    Ok(messages)
}

fn read_customer_message(row: &Row) -> af_db::Result<CustomerMessage> {
    Ok(CustomerMessage {
        id: row.get("ID")?,
        session_id: row.text_or_empty("SESSION_ID")?.to_owned(),
        at: row.get("CREATED_AT")?,
        tenant: row.get("TENANT_ID")?,
        agent: row.get("AGENT_ID")?,
    })
}

fn read_message(row: &Row) -> af_db::Result<StoredMessage> {
    // Metadata only adds to a turn, so a message whose metadata is missing or broken is still read.
    let metadata = serde_json::from_str(row.text_or_empty("METADATA_JSON")?).unwrap_or_default();
    Ok(StoredMessage {
        id: row.get("ID")?,
        session_id: row.text_or_empty("SESSION_ID")?.to_owned(),
        message_id: row.get("MESSAGE_ID")?,
        role: row.text_or_empty("ROLE")?.to_lowercase(),
        channel: row.get("CHANNEL")?,
        user_id: row.get("USER_ID")?,
        content: row.text_or_empty("CONTENT")?.to_owned(),
        metadata,
    })
}

#[cfg(test)]
mod tests {
    use af_db::lint::{Lint, string_literals};

    #[test]
    fn oracle_would_accept_every_statement() {
        let (source, _) = include_str!("sql.rs").split_once("#[cfg(test)]").unwrap();
        let mut statements = string_literals(source);
        statements.retain(|literal| literal.contains(' '));
        assert_eq!(statements.len(), 2);

        let lint = Lint::new(&["CONTENT", "METADATA_JSON"]);
        for statement in statements {
            assert_eq!(lint.objections(&statement), [""; 0], "{statement}");
        }
    }
}

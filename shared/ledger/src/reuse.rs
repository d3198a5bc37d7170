//! Finds the verdicts of earlier runs that a run need not pay for again.

use std::collections::HashMap;

use af_db::{Row, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::{Judgement, Outcome, Verdict};
use af_model::run::Run;

use crate::Ledger;
use crate::columns::{diagnosis, dimensions, range_params, scores};

/// Every query lists this many keys, so that the database parses only one statement.
const KEYS_PER_QUERY: usize = 64;

/// Where a verdict comes from, and whether later runs may reuse it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A model gave it, and later runs find it under this key.
    Reusable(String),
    /// It was asked for, and a later run must ask again.
    NotReusable,
    /// It was taken from an earlier run.
    Reused {
        /// An estimate of its share of the prompt that was not sent.
        saved_tokens: u64,
    },
}

/// What a run took from earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reuse {
    /// The number of verdicts.
    pub verdicts: u64,
    /// An estimate of the prompt tokens that asking for them would have used.
    pub saved_tokens: u64,
}

impl Origin {
    pub(crate) fn reuse_key(&self) -> Option<&String> {
        match self {
            Self::Reusable(key) => Some(key),
            Self::NotReusable | Self::Reused { .. } => None,
        }
    }

    pub(crate) fn saved_tokens(&self) -> Option<u64> {
        match self {
            Self::Reused { saved_tokens } => Some(*saved_tokens),
            Self::Reusable(_) | Self::NotReusable => None,
        }
    }
}

impl Ledger {
    /// Returns, for each of the keys that has one, the newest verdict from before `run` began.
    ///
    /// Categories are stored among a result's dimensions, so each verdict has all of those as its
    /// categories. The caller knows which to keep.
    pub async fn reusable(
        &self,
        run: &Run,
        keys: Vec<String>,
    ) -> Result<HashMap<String, Judgement>> {
        let marks: Vec<_> = (0..KEYS_PER_QUERY).map(|n| format!("$key_{n}")).collect();
        let select = format!(
            "SELECT r.REUSE_KEY, r.JUDGE_MODE, r.CUT_CHARS, r.REPLY_MODEL, {},
                {}, r.PROBLEM_KIND, r.PROBLEM, r.RATIONALE
            FROM (SELECT REUSE_KEY AS NEWEST_KEY, MAX(CREATED_AT) AS NEWEST_AT FROM @RESULT
                WHERE REUSE_KEY IN ({}) AND CREATED_AT < $began_at:time GROUP BY REUSE_KEY) n
            JOIN @RESULT r ON r.REUSE_KEY = n.NEWEST_KEY AND r.CREATED_AT = n.NEWEST_AT",
            scores::select_all("r"),
            dimensions::select("r"),
            marks.join(", "),
        );
        let mut found = HashMap::new();
        for some_keys in keys.chunks(KEYS_PER_QUERY) {
            let mut params = params![began_at = run.created_at];
            for (n, key) in some_keys.iter().cycle().take(KEYS_PER_QUERY).enumerate() {
                params.push(format!("key_{n}"), key);
            }
            found.extend(self.query(select.clone(), params, read_reusable).await?);
        }
        Ok(found)
    }

    /// Returns what a run took from earlier ones.
    pub async fn reuse(&self, run_id: &RunId) -> Result<Reuse> {
        let select = "SELECT COUNT(*) AS VERDICTS, SUM(SAVED_TOKENS) AS TOKENS FROM @RESULT
            WHERE RESULT_ID > $after AND RESULT_ID < $before AND IS_REUSED = 1";
        let range = range_params(run_id.batches_range());
        let read = |row: &Row| {
            Ok(Reuse {
                verdicts: row.get("VERDICTS")?,
                saved_tokens: row.get::<Option<u64>>("TOKENS")?.unwrap_or(0),
            })
        };
        let reuse = self
            .db
            .long_read(move |connection| connection.one(select, &range, read))
            .await?;
        Ok(reuse.unwrap_or_default())
    }
}

fn read_reusable(row: &Row) -> af_db::Result<(String, Judgement)> {
    let verdict = Verdict {
        scores: scores::read_all(row)?,
        categories: dimensions::read(row)?,
        diagnosis: diagnosis::read(row)?,
        rationale: row.text_or_empty("RATIONALE")?.to_owned(),
    };
    let judgement = Judgement {
        cut_chars: row.get::<u64>("CUT_CHARS")? as usize,
        mode: row.parse("JUDGE_MODE")?,
        reply_model: row.get("REPLY_MODEL")?,
        ..Judgement::new(Outcome::Scored(verdict))
    };
    Ok((row.get("REUSE_KEY")?, judgement))
}

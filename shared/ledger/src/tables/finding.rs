//! The finding table. A row is something in a run that deserves a person's attention.

use af_db::ColumnType::{LongText, Text, Time};
use af_db::{Row, params};
use af_model::analysis::{Finding, FindingEvidence};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::mask::shown_id;
use af_model::text::clip;
use chrono::Utc;

use crate::Ledger;
use crate::columns::{json, range_params};
use crate::schema::{ID, Table};

const MAX_TITLE_BYTES: usize = 512;

pub static TABLE: Table = Table {
    name: "FINDING",
    primary_key: Some("FINDING_ID"),
    columns: &[
        ("FINDING_ID", ID),
        ("RUN_ID", ID),
        ("ITEM_ID", ID),
        ("SEVERITY", Text(32)),
        ("CATEGORY", Text(128)),
        ("TITLE", Text(MAX_TITLE_BYTES)),
        ("CREATED_AT", Time),
        ("DESCRIPTION", LongText),
        ("EVIDENCE_JSON", LongText),
    ],
    indexes: &[("FINDING_IX", "RUN_ID")],
};

impl Ledger {
    /// Replaces the run's findings.
    pub async fn store_findings(&self, run_id: &RunId, findings: &[Finding]) -> Result<()> {
        let mut rows = Vec::new();
        for (number, finding) in findings.iter().enumerate() {
            rows.push(params![
                finding_id = run_id.finding_id(number),
                run_id = run_id,
                item_id = finding.item_id.as_ref(),
                severity = finding.severity.as_str(),
                category = finding.category.as_str(),
                title = clip(&finding.title, MAX_TITLE_BYTES),
                created_at = Utc::now(),
                description = &finding.description,
                evidence_json = json::write(&finding.evidence)?,
            ]);
        }
        self.replace_rows(&TABLE, run_id, rows).await
    }

    /// Returns the run's findings, in the order in which they were stored. The Python evaluator's
    /// findings have other ids, and are left out.
    pub async fn findings(&self, run_id: &RunId) -> Result<Vec<Finding>> {
        let select = "SELECT * FROM @FINDING
            WHERE FINDING_ID > $after AND FINDING_ID < $before ORDER BY FINDING_ID";
        self.query(select, range_params(run_id.findings_range()), read)
            .await
    }
}

fn read(row: &Row) -> af_db::Result<Finding> {
    let mut evidence: FindingEvidence = json::read(row, "EVIDENCE_JSON")?.unwrap_or_default();
    // A ledger can hold quotes whose ids were stored whole.
    if let Some(quote) = &mut evidence.quote {
        quote.trace_id = shown_id(&quote.trace_id);
        quote.session_id = shown_id(&quote.session_id);
    }
    Ok(Finding {
        category: row.parse("CATEGORY")?,
        severity: row.parse("SEVERITY")?,
        title: row.get("TITLE")?,
        description: row.get("DESCRIPTION")?,
        item_id: row.parse_optional("ITEM_ID")?,
        evidence,
    })
}

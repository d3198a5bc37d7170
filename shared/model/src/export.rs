//! The file that the analytics team loads.

use std::io::{self, Write};

use chrono::{NaiveDate, NaiveTime};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::text::one_line;
use crate::verdict::{self, METRICS, Scale};

const MARK: &str = "_LLM_JUDGE_";
const HEADER: [&str; 12] = [
    verdict::JUDGE_SCORE,
    verdict::ACCURACY,
    verdict::HALLUCINATION,
    "promptLength",
    "loop",
    verdict::SATISFACTION,
    verdict::RESOLUTION,
    verdict::PRECISION,
    "uraCallId",
    "channelId",
    "sessionId",
    "messageId",
];

crate::spelled_enum! {
    pub enum Layout {
        V1 = "v1",
        V2 = "v2",
    }
}

impl Layout {
    pub fn file_name(self, agent_id: &str, date: NaiveDate, started: NaiveTime) -> String {
        let stamp = match self {
            Self::V1 => date.format("%Y%m%d").to_string(),
            Self::V2 => date.and_time(started).format("%Y%m%d_%H%M%S").to_string(),
        };
        format!("AGENTE_{agent_id}{MARK}{stamp}.TXT.GZ")
    }
}

/// Whether two names are of one agent and one date, whatever their layout and clock time.
pub fn is_same_day(name: &str, other: &str) -> bool {
    let date_ends = name
        .rfind(MARK)
        .map(|at| at + MARK.len() + "YYYYMMDD".len());
    date_ends
        .and_then(|end| name.get(..end))
        .is_some_and(|stem| other.starts_with(stem) && other.ends_with(".TXT.GZ"))
}

/// One turn, with its session's verdict.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// In the order of [`METRICS`]. The file has no way to say "unscored", and shows zero.
    pub scores: [Option<f64>; 6],
    pub input_chars: u64,
    pub prompt_size: u64,
    pub intent_streak: u64,
    pub repeated: bool,
    pub call_id: String,
    pub channel: String,
    pub session_id: String,
    pub message_id: String,
}

/// Builds the gzipped file. The same rows always give the same bytes.
pub struct FileWriter {
    layout: Layout,
    out: GzEncoder<Vec<u8>>,
    rows: u64,
}

impl FileWriter {
    pub fn new(layout: Layout) -> io::Result<Self> {
        let mut writer = Self {
            layout,
            out: GzEncoder::new(Vec::new(), Compression::default()),
            rows: 0,
        };
        if layout == Layout::V2 {
            writer.line(&HEADER)?;
        }
        Ok(writer)
    }

    pub fn push(&mut self, row: &Row) -> io::Result<()> {
        let score = |n: usize| match (row.scores[n].unwrap_or(0.0), self.layout, METRICS[n].scale) {
            (score, Layout::V2, Scale::Score) => format!("{score:.2}"),
            (score, ..) => score.to_string(),
        };
        let (length, looped) = match self.layout {
            Layout::V1 => (row.prompt_size, u64::from(row.repeated)),
            Layout::V2 => (row.input_chars, row.intent_streak),
        };
        let numbers = [
            score(0),
            score(1),
            score(2),
            length.to_string(),
            looped.to_string(),
            score(3),
            score(4),
            score(5),
        ];
        let ids = [&row.call_id, &row.channel, &row.session_id, &row.message_id];
        self.rows += 1;
        self.line(
            &numbers
                .iter()
                .chain(ids)
                .map(String::as_str)
                .collect::<Vec<_>>(),
        )
    }

    /// The file, and the number of rows in it.
    pub fn finish(mut self) -> io::Result<(Vec<u8>, u64)> {
        self.line(&["TOTAL", &self.rows.to_string()])?;
        Ok((self.out.finish()?, self.rows))
    }

    fn line(&mut self, fields: &[&str]) -> io::Result<()> {
        let fields: Vec<_> = fields
            .iter()
            .map(|field| one_line(field).replace('"', "\"\""))
            .collect();
        self.out
            .write_all(format!("\"{}\"\n", fields.join("\"|;\"")).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(layout: Layout) -> String {
        let scored = Row {
            scores: [0.8, 1.0, 0.125, 0.5, 1.0, 0.0].map(Some),
            input_chars: 41,
            prompt_size: 637,
            intent_streak: 3,
            repeated: true,
            call_id: "a\"b\r\nc".into(),
            channel: "web".into(),
            session_id: "sessão".into(),
            message_id: "m".into(),
        };
        let mut writer = FileWriter::new(layout).unwrap();
        writer.push(&scored).unwrap();
        writer.push(&Row::default()).unwrap();
        io::read_to_string(flate2::read::GzDecoder::new(
            &writer.finish().unwrap().0[..],
        ))
        .unwrap()
    }

    #[test]
    fn layout_v2() {
        assert_eq!(
            file(Layout::V2),
            r#""judgeScore"|;"accuracyScore"|;"alucinationScore"|;"promptLength"|;"loop"|;"inferredCsiScore"|;"resolution"|;"conversationPrecision"|;"uraCallId"|;"channelId"|;"sessionId"|;"messageId"
"0.80"|;"1.00"|;"0.12"|;"41"|;"3"|;"0.50"|;"1"|;"0"|;"a""b  c"|;"web"|;"sessão"|;"m"
"0.00"|;"0.00"|;"0.00"|;"0"|;"0"|;"0.00"|;"0"|;"0"|;""|;""|;""|;""
"TOTAL"|;"2"
"#
        );
    }

    #[test]
    fn layout_v1() {
        assert_eq!(
            file(Layout::V1),
            r#""0.8"|;"1"|;"0.125"|;"637"|;"1"|;"0.5"|;"1"|;"0"|;"a""b  c"|;"web"|;"sessão"|;"m"
"0"|;"0"|;"0"|;"0"|;"0"|;"0"|;"0"|;"0"|;""|;""|;""|;""
"TOTAL"|;"2"
"#
        );
    }

    #[test]
    fn names() {
        let name = |layout: Layout| {
            layout.file_name(
                "billing",
                "2026-08-14".parse().unwrap(),
                "02:00:15".parse().unwrap(),
            )
        };
        assert_eq!(
            name(Layout::V2),
            "AGENTE_billing_LLM_JUDGE_20260814_020015.TXT.GZ"
        );
        assert_eq!(name(Layout::V1), "AGENTE_billing_LLM_JUDGE_20260814.TXT.GZ");
    }
}

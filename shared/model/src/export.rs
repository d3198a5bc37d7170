//! The file that the analytics team loads.

use std::io::{self, Write};

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::judging::{Metric, Scale, Scores, metric};
use crate::text::one_line;

/// What stands between the agent and the date in a file's name.
const NAME_INFIX: &str = "_LLM_JUDGE_";
const NAME_SUFFIX: &str = ".TXT.GZ";
const FIELD_SEPARATOR: &str = "|;";

/// The file's twelve columns, in order.
const COLUMNS: [Column; 12] = [
    Column::Score(metric::JUDGE_SCORE),
    Column::Score(metric::ACCURACY),
    Column::Score(metric::HALLUCINATION),
    Column::PromptLength,
    Column::Loop,
    Column::Score(metric::SATISFACTION),
    Column::Score(metric::RESOLUTION),
    Column::Score(metric::PRECISION),
    Column::CallId,
    Column::Channel,
    Column::SessionId,
    Column::MessageId,
];

crate::spelled_enum! {
    /// The version of the file's name and contents.
    pub enum Layout {
        /// It has no header, and its name has only a date.
        V1 = "v1",
        /// It has a header and two decimals, and its name has a date and a time.
        V2 = "v2",
    }
}

impl Layout {
    /// Returns the name of an agent's file, given the date and time at which its night began.
    pub fn file_name(self, agent_id: &str, date: NaiveDate, started: NaiveTime) -> String {
        let stamp = match self {
            Self::V1 => date.format("%Y%m%d"),
            Self::V2 => date.and_time(started).format("%Y%m%d_%H%M%S"),
        };
        format!("AGENTE_{agent_id}{NAME_INFIX}{stamp}{NAME_SUFFIX}")
    }
}

/// Returns whether two file names are of one agent and one date, whatever their layout and time.
pub fn is_same_day(name: &str, other: &str) -> bool {
    up_to_date(name).is_some_and(|stem| other.starts_with(stem) && other.ends_with(NAME_SUFFIX))
}

/// Returns the name with its time a second later. A name without a time is given midnight.
pub fn next_name(name: &str) -> String {
    let stem = up_to_date(name).unwrap_or(name);
    let time = match NaiveTime::parse_and_remainder(&name[stem.len()..], "_%H%M%S") {
        Ok((time, _)) => time + TimeDelta::seconds(1),
        Err(_) => NaiveTime::MIN,
    };
    format!("{stem}{}{NAME_SUFFIX}", time.format("_%H%M%S"))
}

/// Returns the start of a file's name, up to the end of its date.
fn up_to_date(name: &str) -> Option<&str> {
    let date_end = name.rfind(NAME_INFIX)? + NAME_INFIX.len() + "YYYYMMDD".len();
    name.get(..date_end)
}

/// One row of the file: a turn, with its own scores and its session's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileRow {
    /// The built-in scores. The file has no way to say that one is missing, and shows zero.
    pub scores: Scores,
    /// The value of `promptLength` in layout v2.
    pub input_chars: u64,
    /// The value of `promptLength` in layout v1.
    pub prompt_size: u64,
    /// The value of `loop` in layout v2.
    pub intent_streak: u64,
    /// The value of `loop` in layout v1.
    pub repeated: bool,
    /// The value of `uraCallId`.
    pub call_id: String,
    /// The value of `channelId`.
    pub channel: String,
    /// The value of `sessionId`.
    pub session_id: String,
    /// The value of `messageId`.
    pub message_id: String,
}

#[derive(Clone, Copy)]
enum Column {
    /// The score of the built-in metric with this name.
    Score(&'static str),
    PromptLength,
    Loop,
    CallId,
    Channel,
    SessionId,
    MessageId,
}

impl Column {
    fn header(self) -> &'static str {
        match self {
            Self::Score(name) => name,
            Self::PromptLength => "promptLength",
            Self::Loop => "loop",
            Self::CallId => "uraCallId",
            Self::Channel => "channelId",
            Self::SessionId => "sessionId",
            Self::MessageId => "messageId",
        }
    }

    fn field(self, row: &FileRow, layout: Layout) -> String {
        match (self, layout) {
            (Self::Score(name), _) => score_field(name, &row.scores, layout),
            (Self::PromptLength, Layout::V1) => row.prompt_size.to_string(),
            (Self::PromptLength, Layout::V2) => row.input_chars.to_string(),
            (Self::Loop, Layout::V1) => u8::from(row.repeated).to_string(),
            (Self::Loop, Layout::V2) => row.intent_streak.to_string(),
            (Self::CallId, _) => row.call_id.clone(),
            (Self::Channel, _) => row.channel.clone(),
            (Self::SessionId, _) => row.session_id.clone(),
            (Self::MessageId, _) => row.message_id.clone(),
        }
    }
}

fn score_field(name: &str, scores: &Scores, layout: Layout) -> String {
    let score = scores.get(name).copied().unwrap_or(0.0);
    let is_flag = Metric::built_in(name).is_some_and(|metric| metric.scale == Scale::Flag);
    if layout == Layout::V1 || is_flag {
        score.to_string()
    } else {
        format!("{score:.2}")
    }
}

/// A finished file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuiltFile {
    /// The gzipped contents.
    pub bytes: Vec<u8>,
    /// The number of rows, not counting the header and the total.
    pub rows: u64,
}

/// Builds the gzipped file. The same rows always give the same bytes.
pub struct FileWriter {
    layout: Layout,
    out: GzEncoder<Vec<u8>>,
    rows: u64,
}

impl FileWriter {
    /// Starts a file, with its header if the layout has one.
    pub fn new(layout: Layout) -> io::Result<Self> {
        let mut writer = Self {
            layout,
            out: GzEncoder::new(Vec::new(), Compression::default()),
            rows: 0,
        };
        if layout == Layout::V2 {
            writer.write_line(&COLUMNS.map(Column::header))?;
        }
        Ok(writer)
    }

    /// Adds a row.
    pub fn push(&mut self, row: &FileRow) -> io::Result<()> {
        self.rows += 1;
        self.write_line(&COLUMNS.map(|column| column.field(row, self.layout)))
    }

    /// Adds the line with the total, and ends the file.
    pub fn finish(mut self) -> io::Result<BuiltFile> {
        self.write_line(&["TOTAL", &self.rows.to_string()])?;
        Ok(BuiltFile {
            bytes: self.out.finish()?,
            rows: self.rows,
        })
    }

    fn write_line(&mut self, fields: &[impl AsRef<str>]) -> io::Result<()> {
        let quoted: Vec<_> = fields.iter().map(|field| quote(field.as_ref())).collect();
        let line = quoted.join(FIELD_SEPARATOR) + "\n";
        self.out.write_all(line.as_bytes())
    }
}

fn quote(field: &str) -> String {
    format!("\"{}\"", one_line(field).replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(layout: Layout) -> String {
        let scores = [
            (metric::JUDGE_SCORE, 0.8),
            (metric::ACCURACY, 1.0),
            (metric::HALLUCINATION, 0.125),
            (metric::SATISFACTION, 0.5),
            (metric::RESOLUTION, 1.0),
            (metric::PRECISION, 0.0),
        ];
        let scored = FileRow {
            scores: scores.map(|(name, score)| (name.into(), score)).into(),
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
        writer.push(&FileRow::default()).unwrap();
        let bytes = writer.finish().unwrap().bytes;
        io::read_to_string(flate2::read::GzDecoder::new(&bytes[..])).unwrap()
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

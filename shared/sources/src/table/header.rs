//! Finds a table's header and its separator.

use af_model::text::fold_key;

use super::records::Records;

const SEPARATORS: [u8; 4] = *b",;\t|";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Excel takes a first line such as `sep=;` as a setting, and does not show it as a row.
const SEPARATOR_SETTING: &[u8] = b"sep=";

/// Where a table's header is.
pub struct Header {
    /// The position of its first byte.
    pub offset: usize,
    /// The byte between its cells.
    pub separator: u8,
    /// The number of rows that a spreadsheet shows above it.
    pub rows_above: usize,
}

/// Returns the first line of `text` that some separator splits into names that `is_header` accepts.
pub fn find(text: &[u8], is_header: impl Fn(&[String]) -> bool) -> Option<Header> {
    let body = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let mut title_bytes = 0;
    for line in body.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
        for separator in SEPARATORS {
            if is_header(&folded_names(line, separator)) {
                return Some(Header {
                    offset: text.len() - body.len() + title_bytes,
                    separator,
                    rows_above: count_rows(&body[..title_bytes], separator),
                });
            }
        }
        title_bytes += line.len();
    }
    None
}

/// Splits one line at each separator outside quotes. Lines are tried one by one, so that a stray
/// quote in a title cannot hide the header.
fn folded_names(line: &[u8], separator: u8) -> Vec<String> {
    let mut in_quotes = false;
    // A quote in the middle of a bare name is only a character.
    let mut quote_can_open = true;
    let ends_name = |&byte: &u8| {
        let is_delimiting_quote = byte == b'"' && (in_quotes || quote_can_open);
        if is_delimiting_quote {
            in_quotes = !in_quotes;
        }
        quote_can_open = is_delimiting_quote || byte == separator;
        byte == separator && !in_quotes
    };
    line.split(ends_name)
        .map(|name| fold_key(&String::from_utf8_lossy(name)).replace('"', ""))
        .collect()
}

fn count_rows(titles: &[u8], separator: u8) -> usize {
    let text = String::from_utf8_lossy(titles);
    let mut records = Records::new(text.as_bytes(), separator);
    while let Ok(Some(_)) = records.next_row() {}
    records.row_number - usize::from(titles.starts_with(SEPARATOR_SETTING))
}

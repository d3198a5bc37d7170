//! Gives each cell of a table its column's name as its key. A table can be in Markdown, CSV, TSV or
//! aligned text, or be lists of lists in JSON.

use std::ops::Range;

use super::parser::{Field, Group, Outline, ROOT, Style};
use crate::mask::tokens::{Form, Token, Tokens};
use crate::mask::vocabulary::Class;

/// A longer cell is a sentence, and not a column's name.
const MAX_HEADER_CELL_TOKENS: usize = 9;

/// What separates the cells of a row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delimiter {
    Symbol(u8),
    /// A tab, or more than one space.
    Gap,
}

const DELIMITERS: [Delimiter; 4] = [
    Delimiter::Symbol(b'|'),
    Delimiter::Symbol(b';'),
    Delimiter::Gap,
    Delimiter::Symbol(b','),
];

type Cells = Vec<Range<usize>>;

struct Header {
    delimiter: Delimiter,
    cells: Cells,
}

/// Adds the cells of the tables that are written as lines, in the text and in its strings.
pub fn add_written(tokens: &Tokens, outline: &mut Outline) {
    let is_json = tokens.slice(0..2).iter().any(|token| token.is_symbol("{"))
        || (tokens[0].is_symbol("[") && !tokens[1].is_word());
    let mut regions = Vec::new();
    if !is_json {
        regions.push((tokens.all(), ROOT));
    }
    let strings = outline.fields.iter();
    let strings = strings.filter(|field| field.style == Style::Quoted);
    regions.extend(strings.map(|field| (field.value.clone(), field.group)));
    for (range, group) in regions {
        let later = tokens.slice(range.start + 1..range.end);
        if later.iter().any(|token| token.starts_line) {
            add_lines(tokens, range, group, outline);
        }
    }
}

fn add_lines(tokens: &Tokens, range: Range<usize>, parent: usize, outline: &mut Outline) {
    let mut header: Option<Header> = None;
    let mut start = range.start;
    let mut previous = 0..0;
    for end in range.start + 1..=range.end {
        if end < range.end && !tokens[end].starts_line {
            continue;
        }
        let line = start..end;
        start = end;
        let mut content = tokens.slice(line.clone()).iter();
        if !content.any(|token| token.is_alphanumeric() || token.form == Form::Placeholder) {
            continue;
        }
        if let Some(header) = &header
            && let Some(cells) = row_under(tokens, header, &line)
        {
            add_row(&header.cells, &cells, parent, outline);
        } else {
            header =
                read_header(tokens, &line).filter(|found| !continues(tokens, &previous, found));
        }
        add_key_and_value(tokens, &line, parent, outline);
        previous = line;
    }
}

/// Returns whether a header is really a row, in a table that the line before it is part of.
fn continues(tokens: &Tokens, previous: &Range<usize>, header: &Header) -> bool {
    header.delimiter == Delimiter::Symbol(b'|')
        && !previous.is_empty()
        && row_under(tokens, header, previous).is_some()
}

fn read_header(tokens: &Tokens, line: &Range<usize>) -> Option<Header> {
    let content = tokens.slice(line.clone());
    let is_data = |token: &Token| {
        let is_name = token.is(Class::GivenName) && token.is_name_or_unknown();
        is_name || token.is_symbol(":{@") || (token.is_number() && token.length() > 2)
    };
    if !content.iter().any(names_a_column) || content.iter().any(is_data) {
        return None;
    }
    DELIMITERS.into_iter().find_map(|delimiter| {
        let cells = split(tokens, line, delimiter);
        let are_short = cells
            .iter()
            .all(|cell| cell.len() <= MAX_HEADER_CELL_TOKENS);
        let headings = cells.iter().filter(|cell| !cell.is_empty());
        (headings.count() > 1 && are_short).then_some(Header { delimiter, cells })
    })
}

fn names_a_column(token: &Token) -> bool {
    token.label.is_some() || token.is(Class::Person)
}

fn row_under(tokens: &Tokens, header: &Header, line: &Range<usize>) -> Option<Cells> {
    let mut cells = split(tokens, line, header.delimiter);
    // pandas prints each row's index under no heading.
    if header.delimiter == Delimiter::Gap && cells.len() == header.cells.len() + 1 {
        cells.remove(0);
    }
    (cells.len() == header.cells.len()).then_some(cells)
}

fn add_row(keys: &[Range<usize>], values: &[Range<usize>], parent: usize, outline: &mut Outline) {
    let group = outline.add_group(Group {
        parent,
        ..Group::default()
    });
    for (key, value) in keys.iter().zip(values) {
        add_cell(key, value, group, outline);
    }
}

/// Adds a row of a table that has its keys down its first column, as in `| CPF | 123 |`.
fn add_key_and_value(tokens: &Tokens, line: &Range<usize>, group: usize, outline: &mut Outline) {
    if tokens[line.start].is_symbol("|")
        && let [key, value] = &*split(tokens, line, Delimiter::Symbol(b'|'))
        && names_a_column_alone(tokens, key)
        && !names_a_column_alone(tokens, value)
    {
        add_cell(key, value, group, outline);
    }
}

fn names_a_column_alone(tokens: &Tokens, cell: &Range<usize>) -> bool {
    let content = tokens.slice(cell.clone());
    content.len() <= MAX_HEADER_CELL_TOKENS && content.first().is_some_and(names_a_column)
}

fn add_cell(key: &Range<usize>, value: &Range<usize>, group: usize, outline: &mut Outline) {
    if !key.is_empty() && !value.is_empty() {
        outline.fields.push(Field {
            key: key.clone(),
            value: value.clone(),
            group,
            style: Style::Cell,
        });
    }
}

/// Splits a line into cells, which are given without their quotes.
fn split(tokens: &Tokens, line: &Range<usize>, delimiter: Delimiter) -> Cells {
    let mut line = line.clone();
    if delimiter == Delimiter::Symbol(b'|') {
        line.start += usize::from(tokens[line.start].is_symbol("|"));
        line.end -= usize::from(!line.is_empty() && tokens[line.end - 1].is_symbol("|"));
    }
    let mut cells = Vec::new();
    let mut start = line.start;
    let mut is_in_quotes = false;
    for position in line.clone() {
        let token = &tokens[position];
        if delimiter == Delimiter::Gap && token.spaces > 1 && position > start {
            cells.push(unquoted(tokens, start..position));
            start = position;
        }
        match token.form {
            Form::Quote { mark: b'"', .. } => is_in_quotes = !is_in_quotes,
            Form::Symbol(symbol) if delimiter == Delimiter::Symbol(symbol) && !is_in_quotes => {
                cells.push(unquoted(tokens, start..position));
                start = position + 1;
            }
            _ => {}
        }
    }
    cells.push(unquoted(tokens, start..line.end));
    cells
}

fn unquoted(tokens: &Tokens, mut cell: Range<usize>) -> Range<usize> {
    let is_wrapping = |token: &Token| token.is_quote() || token.is_symbol("*");
    while !cell.is_empty() && is_wrapping(&tokens[cell.start]) {
        cell.start += 1;
    }
    while !cell.is_empty() && is_wrapping(&tokens[cell.end - 1]) {
        cell.end -= 1;
    }
    cell
}

/// Gives keys to the items of lists that follow a list of columns' names, as in
/// `{"columns": ["cpf"], "rows": [["123"]]}`.
pub fn name_listed(tokens: &Tokens, outline: &mut Outline) {
    let groups = &outline.groups;
    let is_row = |group: &Group| group.is_list && groups[group.parent].is_list;
    if !groups.iter().any(is_row) {
        return;
    }
    let mut items = vec![Vec::new(); groups.len()];
    for (position, field) in outline.fields.iter().enumerate() {
        if groups[field.group].is_list {
            items[field.group].push(position);
        }
    }

    let mut header: &[usize] = &[];
    for (group, items) in groups.iter().zip(&items) {
        if is_row(group) && items.len() == header.len() {
            for (item, heading) in items.iter().zip(header) {
                outline.fields[*item].key = outline.fields[*heading].value.clone();
            }
            continue;
        }
        let values = items.iter().map(|item| outline.fields[*item].value.clone());
        let are_short = values
            .clone()
            .all(|value| value.len() <= MAX_HEADER_CELL_TOKENS);
        if are_short
            && values
                .flat_map(|value| tokens.slice(value))
                .any(names_a_column)
        {
            header = items;
        }
    }
}

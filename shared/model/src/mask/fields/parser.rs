//! Finds the keys and values in a text. One lenient reader covers JSON, JSON inside JSON, Python's
//! literals, YAML, XML, query strings and `Key: value` lines, whole or cut short.

use std::ops::Range;

use crate::mask::tokens::{Form, Tokens};

/// Brackets and tags that are nested deeper than this are read as if they were at this depth.
const MAX_NESTING: usize = 64;
/// A string is read again for each string that it is in, so this bounds the work.
const MAX_STRING_DEPTH: usize = 4;
const MAX_QUOTED_KEY_TOKENS: usize = 24;
/// In a sentence, the key of a value is the last few words before its colon.
const MAX_UNQUOTED_KEY_TOKENS: usize = 7;
/// The position of the group that holds the whole text.
pub const ROOT: usize = 0;

/// How a value's end is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Quoted,
    /// It is a number or a constant between the commas and brackets of JSON.
    Bare,
    /// It is a table's cell or an XML element.
    Cell,
    /// It is the rest of a line, which may hold more than the value.
    Open,
}

/// A value, with its key. Both are ranges of tokens. An item of a list has an empty key.
#[derive(Clone, Debug)]
pub struct Field {
    pub key: Range<usize>,
    pub value: Range<usize>,
    pub group: usize,
    pub style: Style,
}

/// An object, a list, an element, an indented block or a table's row.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub key: Range<usize>,
    pub parent: usize,
    pub is_list: bool,
    /// The position of a quote of the kind that JSON at this depth uses, if one has been seen.
    pub quote: Option<usize>,
}

/// The fields of a text. A group comes after its parent.
#[derive(Debug)]
pub struct Outline {
    pub fields: Vec<Field>,
    pub groups: Vec<Group>,
}

impl Outline {
    pub fn of(tokens: &Tokens) -> Self {
        let mut outline = Self {
            fields: Vec::new(),
            groups: vec![Group::default()],
        };
        let mut parser = Parser::new(tokens, &mut outline, tokens.all(), ROOT, 0);
        match parser.closing_quote(0) {
            Some(last) if last + 1 == tokens.all().end => parser.read_string(0..0, 1..last),
            _ => parser.run(),
        }
        outline
    }

    pub fn add_group(&mut self, group: Group) -> usize {
        self.groups.push(group);
        self.groups.len() - 1
    }
}

/// What ends a group.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Closer {
    Bracket,
    Tag,
    /// A line that is indented no more than this ends it, unless it is an item of a list.
    Outdent(u8),
}

struct OpenGroup {
    group: usize,
    closer: Closer,
}

/// Reads a text, or the inside of one of its strings.
struct Parser<'a> {
    tokens: &'a Tokens,
    outline: &'a mut Outline,
    range: Range<usize>,
    outer_group: usize,
    string_depth: usize,
    stack: Vec<OpenGroup>,
    /// The field of the style [`Style::Open`] whose end has not been reached.
    open_field: Option<usize>,
    indentation: u8,
    /// The name of the XML tag whose `>` has not been reached.
    tag: Option<Range<usize>>,
}

impl<'a> Parser<'a> {
    fn new(
        tokens: &'a Tokens,
        outline: &'a mut Outline,
        range: Range<usize>,
        outer_group: usize,
        string_depth: usize,
    ) -> Self {
        Self {
            tokens,
            outline,
            range,
            outer_group,
            string_depth,
            stack: Vec::new(),
            open_field: None,
            indentation: 0,
            tag: None,
        }
    }

    fn run(mut self) {
        let mut position = self.range.start;
        while position < self.range.end {
            if self.tokens[position].starts_line {
                self.begin_line(position);
            }
            position = match self.tokens[position].form {
                Form::Symbol(symbol) => self.read_symbol(symbol, position),
                _ => position + 1,
            };
        }
        self.close_open_field(self.range.end);
    }

    /// Acts on a symbol, and returns the position to go on from.
    fn read_symbol(&mut self, symbol: u8, position: usize) -> usize {
        let next = position + 1;
        match symbol {
            b':' | b'=' => return self.read_pair(position),
            b'{' | b'[' => return self.open_bracket(0..0, position),
            b',' if self.is_in_list() => return self.read_value(0..0, next),
            b'}' | b']' => self.close(Closer::Bracket, position),
            b')' if self.is_in_list() => self.close(Closer::Bracket, position),
            b'|' | b';' | b'&' => self.close_open_field(position),
            b'<' => self.begin_tag(position),
            b'>' => self.end_tag(position),
            _ => {}
        }
        next
    }

    fn group(&self) -> usize {
        self.stack
            .last()
            .map_or(self.outer_group, |open| open.group)
    }

    fn is_in_list(&self) -> bool {
        !self.stack.is_empty() && self.outline.groups[self.group()].is_list
    }

    fn push(&mut self, key: Range<usize>, closer: Closer, is_list: bool) {
        if self.stack.len() >= MAX_NESTING {
            return;
        }
        let parent = self.group();
        let group = self.outline.add_group(Group {
            key,
            parent,
            is_list,
            quote: self.outline.groups[parent].quote,
        });
        self.stack.push(OpenGroup { group, closer });
    }

    fn close(&mut self, closer: Closer, position: usize) {
        self.close_open_field(position);
        if self.stack.last().is_some_and(|open| open.closer == closer) {
            self.stack.pop();
        }
    }

    fn add_field(&mut self, key: Range<usize>, value: Range<usize>, style: Style) {
        self.outline.fields.push(Field {
            key,
            value,
            group: self.group(),
            style,
        });
    }

    fn begin_open_field(&mut self, key: Range<usize>, start: usize) {
        self.open_field = Some(self.outline.fields.len());
        self.add_field(key, start..start, Style::Open);
    }

    fn close_open_field(&mut self, end: usize) {
        if let Some(field) = self.open_field.take() {
            let value = &mut self.outline.fields[field].value;
            value.end = end.max(value.start);
        }
    }

    /// Ends the blocks that a line is outside of. Inside a block, the line is an item of it.
    fn begin_line(&mut self, position: usize) {
        self.close_open_field(position);
        self.indentation = self.tokens[position].spaces;
        let content = self.after_bullet(position);
        let follows_heading = self.follows_colon(position);
        while let Some(Closer::Outdent(outer)) = self.stack.last().map(|open| open.closer) {
            let is_item = content > position && self.indentation == outer;
            if self.indentation > outer || is_item || follows_heading {
                return self.begin_open_field(0..0, content);
            }
            self.stack.pop();
        }
    }

    fn follows_colon(&self, position: usize) -> bool {
        let mut before = (1..=3).map(|distance| self.tokens.before(position, distance));
        let last = before.find(|token| !token.is_symbol("*"));
        last.is_some_and(|token| token.is_symbol(":"))
    }

    fn after_bullet(&self, position: usize) -> usize {
        let tokens = self.tokens;
        let is_numbered = tokens[position].length() <= 2 && tokens[position].form == Form::Digits;
        let end = if tokens[position].is_symbol("-*\0") {
            position + 1
        } else if is_numbered && tokens[position + 1].is_symbol(".)") {
            position + 2
        } else {
            position
        };
        if tokens[end].spaces > 0 {
            end
        } else {
            position
        }
    }

    fn open_bracket(&mut self, key: Range<usize>, position: usize) -> usize {
        let is_list = !self.tokens[position].is_symbol("{");
        let has_room = self.stack.len() < MAX_NESTING;
        self.close_open_field(position);
        self.push(key, Closer::Bracket, is_list);
        if is_list && has_room {
            return self.read_value(0..0, position + 1);
        }
        position + 1
    }

    fn read_pair(&mut self, separator: usize) -> usize {
        let mut start = separator + 1;
        while start < self.range.end && self.tokens[start].is_symbol("*>") {
            start += 1;
        }
        if let Some(key) = self.quoted_key(separator) {
            self.close_open_field(key.start - 1);
            let group = self.group();
            self.outline.groups[group].quote = Some(key.end);
            return self.read_value(key, start);
        }

        let key = self.unquoted_key(separator);
        let first = &self.tokens[start];
        if key.is_empty() || start >= self.range.end || first.is_symbol("/") {
            return start;
        }
        self.close_open_field_before_key(&key);
        if first.starts_line {
            self.push(key, Closer::Outdent(self.indentation), false);
        } else if first.is_symbol("{[") || self.closing_quote(start).is_some() {
            return self.read_value(key, start);
        } else {
            self.begin_open_field(key, start);
        }
        start
    }

    /// In `Nome: Ana Lima CPF: 123`, only the last word is sure to be the next key's.
    fn close_open_field_before_key(&mut self, key: &Range<usize>) {
        let is_item = self
            .open_field
            .is_some_and(|field| self.outline.fields[field].key.is_empty());
        self.close_open_field(if is_item { 0 } else { key.end - 1 });
    }

    fn quoted_key(&self, separator: usize) -> Option<Range<usize>> {
        let closing = separator.checked_sub(1)?;
        let quote = &self.tokens[closing];
        if !quote.is_quote() {
            return None;
        }
        let earliest = closing.saturating_sub(MAX_QUOTED_KEY_TOKENS);
        let mut before = (earliest.max(self.range.start)..closing).rev();
        let opening = before.find(|position| self.tokens[*position].form == quote.form)?;
        Some(opening + 1..closing)
    }

    fn unquoted_key(&self, separator: usize) -> Range<usize> {
        let tokens = self.tokens;
        let mut end = separator;
        while end > self.range.start && separator - end < 2 && tokens[end - 1].is_symbol("*") {
            end -= 1;
        }
        let earliest = end.saturating_sub(MAX_UNQUOTED_KEY_TOKENS);
        let is_assignment = tokens[separator].is_symbol("=") && tokens[separator].is_attached();
        let mut start = end;
        while start > earliest.max(self.range.start) {
            let token = &tokens[start - 1];
            let is_joiner = token.is_symbol("_-'") && token.is_attached();
            let is_index = token.form == Form::Digits && token.is_attached();
            if !(token.is_word() || is_joiner || is_index) {
                break;
            }
            start -= 1;
            if token.starts_line || (is_assignment && token.spaces > 0) {
                break;
            }
        }
        let has_word = tokens.slice(start..end).iter().any(|token| token.is_word());
        if has_word { start..end } else { 0..0 }
    }

    /// Reads a value that is in quotes or brackets, or between the commas of JSON.
    fn read_value(&mut self, key: Range<usize>, start: usize) -> usize {
        if start >= self.range.end {
            return start;
        }
        let first = &self.tokens[start];
        let is_tuple = first.is_symbol("(") && self.is_in_list();
        if first.is_symbol("{[") || is_tuple {
            return self.open_bracket(key, start);
        }
        if first.is_quote() {
            let closing = self.closing_quote(start).unwrap_or(self.range.end);
            self.read_string(key, start + 1..closing);
            return closing + 1;
        }
        let mut end = start;
        while end < self.range.end && !self.ends_bare_value(start, end) {
            end += 1;
        }
        // In `[Customer(name='Ana')]` or `[nome: Ana]`, the item is itself a pair.
        if end > start && !self.tokens[end].is_symbol(":=") {
            self.add_field(key, start..end, Style::Bare);
        }
        end
    }

    fn ends_bare_value(&self, start: usize, position: usize) -> bool {
        let token = &self.tokens[position];
        token.is_symbol(",:={}[])") || token.is_quote() || (token.starts_line && position > start)
    }

    /// Finds the end of the string that opens at `start`. The search stops at the next quote of the
    /// same kind, so no part of the text is searched twice for one kind.
    fn closing_quote(&self, start: usize) -> Option<usize> {
        let opening = &self.tokens[start];
        if !opening.is_quote() {
            return None;
        }
        (start + 1..self.range.end).find(|position| self.tokens[*position].form == opening.form)
    }

    fn read_string(&mut self, key: Range<usize>, inside: Range<usize>) {
        if inside.is_empty() {
            return;
        }
        if !self.tokens[inside.start].is_symbol("{[<") {
            self.add_field(key.clone(), inside.clone(), Style::Quoted);
        }
        let mut tokens = self.tokens.slice(inside.clone()).iter();
        if self.string_depth >= MAX_STRING_DEPTH || !tokens.any(|token| token.is_symbol(":=[<")) {
            return;
        }
        let parent = self.group();
        let group = self.outline.add_group(Group {
            key,
            parent,
            ..Group::default()
        });
        let depth = self.string_depth + 1;
        Parser::new(self.tokens, self.outline, inside, group, depth).run();
    }

    fn begin_tag(&mut self, position: usize) {
        self.close_open_field(position);
        let first = &self.tokens[position + 1];
        self.tag = None;
        if first.is_symbol("/") {
            self.close(Closer::Tag, position);
        } else if first.is_word() && first.is_attached() {
            let is_in_name = |position: &usize| {
                let token = &self.tokens[*position];
                token.is_attached() && !token.is_symbol("<>/")
            };
            let rest = position + 2..position + MAX_QUOTED_KEY_TOKENS;
            let length = 1 + rest.take_while(is_in_name).count();
            self.tag = Some(position + 1..position + 1 + length);
        }
    }

    fn end_tag(&mut self, position: usize) {
        let Some(name) = self.tag.take() else {
            return;
        };
        if self.tokens[position - 1].is_symbol("/") {
            return;
        }
        let start = position + 1;
        let mut rest = start..self.range.end;
        let Some(end) = rest.find(|position| self.tokens[*position].is_symbol("<")) else {
            return;
        };
        if end > start && self.tokens[end + 1].is_symbol("/") {
            self.add_field(name.clone(), start..end, Style::Cell);
        }
        self.push(name, Closer::Tag, false);
    }
}

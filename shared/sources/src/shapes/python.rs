//! Parses a value that a Python program logged with `str()` or `repr()`.
//!
//! Besides literals, that can hold objects such as `AIMessage(content='hi')`, which no parser of
//! literals accepts. An object becomes its keyword arguments, with its class as its `type`.

use serde_json::{Map, Value};

/// This is as deep as the JSON parser goes, and keeps the recursion from overflowing the stack.
const MAX_NESTING: usize = 128;

/// Returns the value, if all of `text` is a list, a tuple, a dictionary or an object.
pub fn parse(text: &str) -> Option<Value> {
    let mut parser = Parser { rest: text };
    let value = if text.starts_with(['[', '{', '(']) {
        parser.value(0)?
    } else {
        parser.object_at_top()?
    };
    parser.rest.trim().is_empty().then_some(value)
}

struct Parser<'a> {
    rest: &'a str,
}

/// What stands between two brackets.
#[derive(Default)]
struct Items {
    positional: Vec<Value>,
    named: Map<String, Value>,
}

impl<'a> Parser<'a> {
    /// Reads `Class(key=...)`, or the bare `key='...' other=...` that Pydantic's `str()` writes.
    fn object_at_top(&mut self) -> Option<Value> {
        let start = self.rest;
        let name = self.word();
        let is_class = name.starts_with(char::is_uppercase) && self.rest.starts_with('(');
        let is_bare = self.rest.starts_with("='") || self.rest.starts_with("=\"");
        self.rest = start;
        if is_class {
            return self.value(0).filter(Value::is_object);
        }
        if !is_bare {
            return None;
        }
        let items = self.items(None, 0)?;
        let is_object = items.positional.is_empty() && items.named.len() > 1;
        is_object.then_some(Value::Object(items.named))
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_NESTING {
            return None;
        }
        self.rest = self.rest.trim_start();
        match self.rest.chars().next()? {
            quote @ ('\'' | '"') => self.string(quote).map(Value::String),
            '[' => Some(self.bracketed(']', depth)?.positional.into()),
            '(' => Some(self.bracketed(')', depth)?.positional.into()),
            '{' => {
                let items = self.bracketed('}', depth)?;
                items.positional.is_empty().then_some(items.named.into())
            }
            '<' => self.angled(),
            _ => self.named_value(depth),
        }
    }

    /// Reads a constant, a number or a call.
    fn named_value(&mut self, depth: usize) -> Option<Value> {
        let word = self.word();
        if !word.is_empty() && self.rest.starts_with('(') {
            let mut items = self.bracketed(')', depth)?;
            // NumPy writes a list as `array([...], dtype=object)`.
            if items.named.is_empty() || word == "array" {
                return Some(items.positional.into_iter().next().unwrap_or_default());
            }
            items.named.entry("type").or_insert(word.into());
            return Some(items.named.into());
        }
        match word {
            "None" | "nan" => Some(Value::Null),
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "object" => Some(word.into()),
            number => number.parse().ok().map(Value::Number),
        }
    }

    /// Reads `<Role.USER: 'user'>` as its value, and any other `<...>` as a text.
    fn angled(&mut self) -> Option<Value> {
        let (inside, after) = self.rest.split_once('>')?;
        self.rest = after;
        Some(match inside.split_once(": '") {
            Some((_, value)) => value.trim_end_matches('\'').into(),
            None => format!("{inside}>").into(),
        })
    }

    fn bracketed(&mut self, close: char, depth: usize) -> Option<Items> {
        self.rest = &self.rest[1..];
        self.items(Some(close), depth)
    }

    /// Reads items up to `close`, or to the end. NumPy and Pydantic put no commas between them.
    fn items(&mut self, close: Option<char>, depth: usize) -> Option<Items> {
        let mut items = Items::default();
        loop {
            self.rest = self.rest.trim_start();
            match close {
                Some(close) if self.take(close) => return Some(items),
                None if self.rest.is_empty() => return Some(items),
                _ => {}
            }
            if let Some(name) = self.keyword() {
                items.named.insert(name.to_owned(), self.value(depth + 1)?);
            } else {
                let value = self.value(depth + 1)?;
                if self.take(':') {
                    let key = value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned);
                    items.named.insert(key, self.value(depth + 1)?);
                } else {
                    items.positional.push(value);
                }
            }
            self.take(',');
        }
    }

    /// Takes `name=`, if that comes next.
    fn keyword(&mut self) -> Option<&'a str> {
        let start = self.rest;
        let name = self.word();
        if !name.is_empty() && self.take('=') {
            return Some(name);
        }
        self.rest = start;
        None
    }

    fn word(&mut self) -> &'a str {
        let ends_word = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '.' | '-' | '+');
        let length = self.rest.find(ends_word).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        word
    }

    fn take(&mut self, wanted: char) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(wanted) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn string(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        let mut characters = self.rest[1..].chars();
        loop {
            match characters.next()? {
                '\\' => text.push(unescape(&mut characters)?),
                last if last == quote => {
                    self.rest = characters.as_str();
                    return Some(text);
                }
                plain => text.push(plain),
            }
        }
    }
}

/// Reads what follows a backslash.
fn unescape(characters: &mut std::str::Chars) -> Option<char> {
    let digits = match characters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        literal => return Some(literal),
    };
    let hex: String = characters.take(digits).collect();
    let code = u32::from_str_radix(&hex, 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

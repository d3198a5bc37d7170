//! Parses YAML into a tree in which every scalar is the text that was written.
//!
//! A YAML parser guesses types, and would read the id `007` as a number. So wherever it has
//! guessed, the text is taken from the source by the scalar's position.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

/// A YAML value whose scalars are all text.
pub enum Tree {
    Null,
    Text(String),
    List(Vec<Tree>),
    /// The entries are in the order of the file.
    Map(Vec<(String, Tree)>),
}

impl Tree {
    /// Parses a YAML document. An error says what is wrong and where, without quoting the source.
    pub fn parse(source: &str) -> Result<Self, String> {
        // A snippet would quote the lines around the mistake, and they may hold a key.
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        match serde_saphyr::from_str_with_options::<Option<Typed>>(source, options) {
            Ok(Some(root)) => Ok(root.into_tree(source, "")),
            Ok(None) => Ok(Self::Null),
            Err(error) => Err(error.render_with_formatter(&serde_saphyr::UserMessageFormatter)),
        }
    }
}

/// A YAML value as the parser has typed it.
enum Typed {
    Null,
    Text(String),
    NumberOrFlag,
    List(Vec<Spanned<Typed>>),
    Map(Vec<(String, Spanned<Typed>)>),
}

impl Typed {
    /// Converts the value, given the part of `source` in which it is `written`.
    fn into_tree(self, source: &str, written: &str) -> Tree {
        let convert = |child: Spanned<Self>| {
            let written = written_text(&child, source).unwrap_or_default();
            child.value.into_tree(source, written)
        };
        match self {
            Self::Null => Tree::Null,
            Self::Text(text) => Tree::Text(text),
            Self::NumberOrFlag => Tree::Text(written.to_owned()),
            Self::List(items) => Tree::List(items.into_iter().map(convert).collect()),
            Self::Map(entries) => {
                let entries = entries.into_iter();
                Tree::Map(entries.map(|(key, value)| (key, convert(value))).collect())
            }
        }
    }
}

/// Returns the part of `source` that defines `value`. For an alias, that is at its anchor.
fn written_text<'a>(value: &Spanned<Typed>, source: &'a str) -> Option<&'a str> {
    let span = value.defined.span();
    let start = span.byte_offset()? as usize;
    let length = span.byte_len()? as usize;
    source.get(start..start + length)
}

impl<'de> Deserialize<'de> for Typed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TypedVisitor)
    }
}

struct TypedVisitor;

impl<'de> Visitor<'de> for TypedVisitor {
    type Value = Typed;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value, a list or `key: value` lines")
    }

    fn visit_unit<E: Error>(self) -> Result<Typed, E> {
        Ok(Typed::Null)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Typed, E> {
        Ok(Typed::Text(text.to_owned()))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<Typed, E> {
        Ok(Typed::NumberOrFlag)
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<Typed, E> {
        Ok(Typed::NumberOrFlag)
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<Typed, E> {
        Ok(Typed::NumberOrFlag)
    }

    fn visit_i128<E: Error>(self, _: i128) -> Result<Typed, E> {
        Ok(Typed::NumberOrFlag)
    }

    fn visit_u128<E: Error>(self, _: u128) -> Result<Typed, E> {
        Ok(Typed::NumberOrFlag)
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<Typed, E> {
        Ok(Typed::NumberOrFlag)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Typed, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            items.push(item);
        }
        Ok(Typed::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Typed, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Typed::Map(entries))
    }
}

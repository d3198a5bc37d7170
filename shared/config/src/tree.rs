//! A YAML document whose values are all text. Left to guess, YAML reads the id `007` as 7.0.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

pub enum Tree {
    Null,
    Text(String),
    /// It looked like a number or a flag, so its text has to be taken from the source.
    Guessed,
    List(Vec<Spanned<Tree>>),
    Map(Vec<(String, Spanned<Tree>)>),
}

impl Tree {
    /// `written` is this node's own part of `source`.
    pub fn as_written(&self, source: &str, written: &str) -> Value {
        let child = |child: &Spanned<Self>| {
            let span = child.defined.span();
            let bytes = span.byte_offset().zip(span.byte_len());
            let written = bytes
                .and_then(|(start, length)| source.get(start as usize..(start + length) as usize));
            child.value.as_written(source, written.unwrap_or_default())
        };
        match self {
            Self::Null => Value::Null,
            Self::Text(text) => text.as_str().into(),
            Self::Guessed => written.into(),
            Self::List(items) => items.iter().map(child).collect(),
            Self::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.clone(), child(value)))
                .collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::Null)
    }
}

macro_rules! guessed {
    ($($method:ident($type:ty)),+) => {
        $(fn $method<E: Error>(self, _: $type) -> Result<Self, E> { Ok(Self::Guessed) })+
    };
}

impl<'de> Visitor<'de> for Tree {
    type Value = Self;

    guessed!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64)
    );

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value, a list or `key: value` lines")
    }

    fn visit_unit<E: Error>(self) -> Result<Self, E> {
        Ok(Self::Null)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Self::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Self::Map)
    }
}

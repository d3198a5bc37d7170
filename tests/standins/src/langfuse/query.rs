//! Query parameters. Those that nobody asks for are dropped, as Langfuse drops them.

use super::errors;
use crate::http::Reply;
use crate::values::millis;

const DEFAULT_LIMIT: usize = 50;

pub(super) struct Query(pub Vec<(String, String)>);

impl Query {
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0
            .iter()
            .filter(move |(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    /// A parameter that must not be repeated.
    pub fn one(&self, name: &str) -> Result<Option<&str>, Reply> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (_, Some(_)) => Err(errors::invalid(name, "Expected string, received array")),
            (value, None) => Ok(value),
        }
    }

    /// A parameter that is repeated or separated by commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self
            .all(name)
            .flat_map(|value| value.split(','))
            .map(str::trim);
        items
            .filter(|item| !item.is_empty())
            .map(String::from)
            .collect()
    }

    pub fn time(&self, name: &str) -> Result<Option<i64>, Reply> {
        let parse =
            |text| millis(text).ok_or_else(|| errors::invalid(name, "Invalid ISO datetime"));
        self.one(name)?.map(parse).transpose()
    }

    pub fn limit(&self, max: usize) -> Result<usize, Reply> {
        Ok(self.count("limit", max)?.unwrap_or(DEFAULT_LIMIT))
    }

    pub fn page(&self) -> Result<usize, Reply> {
        Ok(self.count("page", u32::MAX as usize)?.unwrap_or(1))
    }

    fn count(&self, name: &str, max: usize) -> Result<Option<usize>, Reply> {
        let parse = |text: &str| {
            let count = text.parse().ok().filter(|count| (1..=max).contains(count));
            count
                .ok_or_else(|| errors::invalid(name, &format!("Expected a number from 1 to {max}")))
        };
        self.one(name)?.map(parse).transpose()
    }
}

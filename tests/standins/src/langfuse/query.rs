//! Query parameters. Those that nobody asks for are dropped, as Langfuse drops them.

use std::ops::Range;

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

    /// Returns a parameter that must not be repeated.
    pub fn one(&self, name: &str) -> Result<Option<&str>, Reply> {
        let mut values = self.all(name);
        let first = values.next();
        if values.next().is_some() {
            return Err(errors::invalid(name, "Expected string, received array"));
        }
        Ok(first)
    }

    /// Returns the items of a parameter that is repeated or separated by commas.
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

    /// Returns the milliseconds between two time parameters, either of which may be absent.
    pub fn window(&self, from: &str, to: &str) -> Result<Range<i64>, Reply> {
        let start = self.time(from)?.unwrap_or(i64::MIN);
        let end = self.time(to)?.unwrap_or(i64::MAX);
        Ok(start..end)
    }

    fn time(&self, name: &str) -> Result<Option<i64>, Reply> {
        let Some(text) = self.one(name)? else {
            return Ok(None);
        };
        match millis(text) {
            Some(time) => Ok(Some(time)),
            None => Err(errors::invalid(name, "Invalid ISO datetime")),
        }
    }

    pub fn limit(&self, max: usize) -> Result<usize, Reply> {
        Ok(self.count("limit", max)?.unwrap_or(DEFAULT_LIMIT))
    }

    pub fn page(&self) -> Result<usize, Reply> {
        Ok(self.count("page", u32::MAX as usize)?.unwrap_or(1))
    }

    fn count(&self, name: &str, max: usize) -> Result<Option<usize>, Reply> {
        let Some(text) = self.one(name)? else {
            return Ok(None);
        };
        match text.parse() {
            Ok(count) if (1..=max).contains(&count) => Ok(Some(count)),
            _ => Err(errors::invalid(
                name,
                &format!("Expected a number from 1 to {max}"),
            )),
        }
    }
}

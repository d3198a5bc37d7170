//! Parses the parameters of an address.

use std::collections::HashMap;
use std::str::FromStr;

use af_ledger::ResultFilter;
use af_model::conversation::{Dimension, Level};
use axum::http::Uri;
use url::form_urlencoded;

use crate::error::{HttpError, HttpResult};

/// A list has this many entries unless the request asks for another number.
pub const DEFAULT_LIMIT: u64 = 50;
/// This bounds the time and the memory that one request can take.
pub const MAX_LIMIT: u64 = 1000;
/// A period is a month unless the request asks for another.
pub const DEFAULT_DAYS: u64 = 30;
/// The periods that the charts offer, in days: a week, a month, a quarter and a year.
pub const PERIODS: [u64; 4] = [7, 30, 90, 365];
/// Two years, one of them a leap year, is the most that one request may read.
const MAX_DAYS: u64 = 731;
/// Mail and chat programs add parameters that start so to the links that pass through them.
const TRACKING_PREFIX: &str = "utm_";
/// The parameters of a list of results that are not dimensions.
const RESERVED_NAMES: [&str; 7] = [
    "after", "as_of", "level", "limit", "page", "sort", "unscored",
];

/// The error for a parameter that is unknown, is given twice, or cannot be parsed.
pub const BAD_PARAMETER: HttpError = HttpError::bad_request(
    "The address has a parameter that is unknown, or a value that it cannot take.",
);

/// The parameters of an address that have not been taken yet.
///
/// A handler takes each parameter that it knows. Unlike a struct that serde fills, this allows
/// names that are data, as the dimensions' are. A page ignores the rest, since it shows which
/// filters are in effect. The API cannot show that, and so calls [`Parameters::reject_unknown`].
pub struct Parameters(HashMap<String, Vec<String>>);

impl Parameters {
    /// Decodes the query string of `uri`.
    pub fn of(uri: &Uri) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (name, value) in query_pairs(uri).into_owned() {
            if !name.starts_with(TRACKING_PREFIX) {
                by_name.entry(name).or_default().push(value);
            }
        }
        Self(by_name)
    }

    /// Removes a parameter and parses its value. An empty value, which a form sends for "any", is
    /// the same as none.
    pub fn take<T: FromStr>(&mut self, name: &str) -> HttpResult<Option<T>> {
        match self.0.remove(name).unwrap_or_default().as_slice() {
            [] => Ok(None),
            [value] if value.is_empty() => Ok(None),
            [value] => value.parse().map(Some).map_err(|_| BAD_PARAMETER),
            _ => Err(BAD_PARAMETER),
        }
    }

    /// Returns an error if any parameter has not been taken.
    pub fn reject_unknown(self) -> HttpResult<()> {
        if !self.0.is_empty() {
            return Err(BAD_PARAMETER);
        }
        Ok(())
    }

    /// Removes `limit`, which is the most entries that a list may have.
    pub fn take_limit(&mut self) -> HttpResult<u64> {
        let limit = self.take("limit")?.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(HttpError::bad_request("`limit` must be from 1 to 1000."));
        }
        Ok(limit)
    }

    /// Removes `days`, which is the length of a period.
    pub fn take_days(&mut self) -> HttpResult<u64> {
        let days = self.take("days")?.unwrap_or(DEFAULT_DAYS);
        if !(1..=MAX_DAYS).contains(&days) {
            return Err(HttpError::bad_request("`days` must be from 1 to 731."));
        }
        Ok(days)
    }

    /// Removes `by`, which names a dimension.
    pub fn take_by(&mut self) -> HttpResult<Option<Dimension>> {
        let name: Option<String> = self.take("by")?;
        Ok(name.as_deref().map(Dimension::named))
    }

    /// Removes `level` and `unscored`, and returns a filter that has no dimensions yet.
    pub fn take_filter(&mut self) -> HttpResult<ResultFilter> {
        let noun: Option<String> = self.take("level")?;
        let level = noun.as_deref().map(Level::from_noun).transpose();
        Ok(ResultFilter {
            level: level.map_err(|_| HttpError::bad_request("`level` must be turn or session."))?,
            only_unscored: self.take("unscored")?.unwrap_or(false),
            ..ResultFilter::default()
        })
    }

    /// Moves the parameter of each of `dimensions`, such as `intent=billing`, into `filter`.
    pub fn take_dimensions(
        &mut self,
        dimensions: &[Dimension],
        filter: &mut ResultFilter,
    ) -> HttpResult<()> {
        for dimension in dimensions {
            if let Some(value) = self.take(&dimension_parameter(dimension))? {
                filter.dimensions.set(dimension.clone(), Some(value));
            }
        }
        Ok(())
    }
}

/// Returns the name of the parameter that filters by a dimension. A team can call a dimension
/// anything, so one whose name has another use gets a prefix.
pub fn dimension_parameter(dimension: &Dimension) -> String {
    let name = dimension.name();
    if RESERVED_NAMES.contains(&name) || name.starts_with(TRACKING_PREFIX) {
        format!("dimension.{name}")
    } else {
        name.to_owned()
    }
}

/// Returns the relative address that has `uri`'s parameters, with `changes` in place of those of
/// the same names.
pub fn with_changes(uri: &Uri, changes: &[(&str, String)]) -> String {
    let is_changed = |name: &str| changes.iter().any(|(changed, _)| *changed == name);
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(query_pairs(uri).filter(|(name, _)| !is_changed(name)))
        .extend_pairs(changes.iter().filter(|(_, value)| !value.is_empty()))
        .finish();
    format!("?{query}")
}

fn query_pairs(uri: &Uri) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
}

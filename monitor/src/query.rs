//! Parses the parameters of an address.

use std::collections::HashMap;
use std::str::FromStr;

use af_ledger::ResultFilter;
use af_model::conversation::{Dimension, DimensionValues, Level};
use af_model::ids::RunId;
use axum::http::Uri;
use url::form_urlencoded;

use crate::error::{HttpError, HttpResult};

/// A list has this many entries unless the request asks for another number.
pub const DEFAULT_LIMIT: u64 = 50;
/// This bounds the time and the memory that one request can take.
pub const MAX_LIMIT: u64 = 1000;

/// The error for a parameter that is unknown, is given twice, or cannot be parsed.
pub const BAD_PARAMETER: HttpError = HttpError::bad_request(
    "The address has a parameter that is unknown, or a value that it cannot take.",
);

/// The parameters of an address that have not been taken yet.
///
/// A handler takes each parameter that it knows, and then calls [`Parameters::reject_unknown`].
/// Unlike a struct that serde fills, this allows names that are data, as the dimensions' are.
pub struct Parameters(HashMap<String, String>);

impl Parameters {
    /// Decodes the query string of `uri`.
    pub fn of(uri: &Uri) -> HttpResult<Self> {
        let mut by_name = HashMap::new();
        for (name, value) in query_pairs(uri).into_owned() {
            let earlier_value = by_name.insert(name, value);
            if earlier_value.is_some() {
                return Err(BAD_PARAMETER);
            }
        }
        Ok(Self(by_name))
    }

    /// Removes a parameter and parses its value.
    pub fn take<T: FromStr>(&mut self, name: &str) -> HttpResult<Option<T>> {
        match self.0.remove(name) {
            Some(value) => value.parse().map(Some).map_err(|_| BAD_PARAMETER),
            None => Ok(None),
        }
    }

    /// Returns an error if any parameter has not been taken.
    pub fn reject_unknown(self) -> HttpResult<()> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(BAD_PARAMETER)
        }
    }

    /// Removes a parameter that a form's drop-down list sends, where an empty value means "any".
    fn take_choice(&mut self, name: &str) -> Option<String> {
        self.0.remove(name).filter(|value| !value.is_empty())
    }

    fn take_limit(&mut self) -> HttpResult<u64> {
        let limit = self.take("limit")?.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(HttpError::bad_request("`limit` must be from 1 to 1000."));
        }
        Ok(limit)
    }

    fn take_level(&mut self) -> HttpResult<Option<Level>> {
        let Some(noun) = self.take_choice("level") else {
            return Ok(None);
        };
        match Level::from_noun(&noun) {
            Ok(level) => Ok(Some(level)),
            Err(_) => Err(HttpError::bad_request("`level` must be turn or session.")),
        }
    }

    /// Removes each parameter that is named after a dimension, such as `intent=billing`.
    fn take_dimensions(&mut self) -> DimensionValues {
        let mut values = DimensionValues::default();
        for dimension in Dimension::BUILT_IN {
            let value = self.take_choice(dimension.name());
            values.set(dimension.clone(), value);
        }
        values
    }
}

/// Iterates over the decoded name and value of each parameter of `uri`, in order.
pub fn query_pairs(uri: &Uri) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
}

/// Which runs a request lists.
pub struct RunsQuery {
    /// The only agent whose runs are listed.
    pub agent_id: Option<String>,
    /// The run after which the list starts.
    pub after: Option<RunId>,
    /// The most runs that are listed.
    pub limit: u64,
}

impl RunsQuery {
    /// Parses the parameters of `uri`.
    pub fn parse(uri: &Uri) -> HttpResult<Self> {
        let mut parameters = Parameters::of(uri)?;
        let query = Self {
            agent_id: parameters.take("agent_id")?,
            after: parameters.take("after")?,
            limit: parameters.take_limit()?,
        };
        parameters.reject_unknown()?;
        Ok(query)
    }
}

/// Which of a run's results a request lists.
pub struct ResultsQuery {
    /// What a result must be like.
    pub filter: ResultFilter,
    /// The cursor of the result after which the list starts.
    pub after: Option<String>,
    /// The most results that are listed.
    pub limit: u64,
}

impl ResultsQuery {
    /// Parses the parameters of `uri`. If they name no level, `default_level` is used.
    pub fn parse(uri: &Uri, default_level: Option<Level>) -> HttpResult<Self> {
        let mut parameters = Parameters::of(uri)?;
        let filter = ResultFilter {
            level: parameters.take_level()?.or(default_level),
            only_unscored: parameters.take("unscored")?.unwrap_or(false),
            dimensions: parameters.take_dimensions(),
        };
        let after = parameters.take("after")?;
        let limit = parameters.take_limit()?;
        parameters.reject_unknown()?;
        if filter.only_unscored && filter.level.is_none() {
            return Err(HttpError::bad_request("`unscored` needs a `level`."));
        }
        Ok(Self {
            filter,
            after,
            limit,
        })
    }
}

//! Statement templates: SQL with marks for what differs between deployments and databases.
//!
//! | Mark | Stands for |
//! |---|---|
//! | `@RUN` | The ledger's table `<prefix>_EVALUATION_RUN` |
//! | `#AGENT_MESSAGE` | Another program's table `<prefix>_AGENT_MESSAGE` |
//! | `$name` | The value of that name. It can be used more than once |
//! | `$name:time` | The same, for a time |
//! | `$name:rows` | The clause that keeps only that many rows |
//!
//! To suit Oracle, a template has no upsert and no `AS` before a table's alias, and it binds long
//! texts last and never compares them.

use std::sync::LazyLock;

use af_model::text::pattern;
use regex::{Captures, Regex};

use crate::{Dialect, Error, Params, Result, Value};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\$(\w+)(?::(time|rows))?"));

/// A template, rendered for one database.
pub(crate) struct Statement {
    pub sql: String,
    /// The name of the value that goes into each placeholder, in order.
    names: Vec<String>,
}

impl Statement {
    pub fn render(template: &str, table_prefix: &str, dialect: &Dialect) -> Self {
        let with_tables = template
            .replace('@', "#EVALUATION_")
            .replace('#', &format!("{table_prefix}_"));
        let mut names = Vec::new();
        let sql = PLACEHOLDER.replace_all(&with_tables, |found: &Captures| {
            names.push(found[1].to_owned());
            let placeholder = (dialect.placeholder)(names.len());
            match found.get(2).map(|kind| kind.as_str()) {
                Some("time") => (dialect.time)(&placeholder),
                Some(_) => (dialect.limit)(&placeholder),
                None => placeholder,
            }
        });
        Self {
            sql: sql.into_owned(),
            names,
        }
    }

    /// Puts the values in the order of the placeholders.
    pub fn bind(&self, Params(mut params): Params) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(self.names.len());
        for (position, name) in self.names.iter().enumerate() {
            let given = params
                .iter_mut()
                .find(|(given, _)| given.eq_ignore_ascii_case(name));
            let Some((_, value)) = given else {
                return Err(Error::Refused(format!("a statement was given no ${name}")));
            };
            // A value can be megabytes long, so it is copied only if it is needed again.
            if self.names[position + 1..].contains(name) {
                values.push(value.clone());
            } else {
                values.push(std::mem::replace(value, Value::Null));
            }
        }
        Ok(values)
    }
}

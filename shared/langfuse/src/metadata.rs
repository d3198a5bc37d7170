//! Gets version 4's metadata whole.
//!
//! The API cuts each value to 200 characters, with no mark, and promises the whole only for the
//! keys that `expandMetadata` names. Those keys are the application's own, so they are learnt from
//! the rows: a page in which a value has just that length is asked for again with its key.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use crate::by_ids::bytes_in_address;
use crate::http::RequestError;
use crate::item::ListItem;
use crate::query::{Detail, Parameters, Route};
use crate::wire::Page;
use crate::{Langfuse, lock};

const CUT_CHARS: usize = 200;
/// The keys share an address of 8 KB with a list of trace ids.
const MAX_KEY_BYTES: usize = 2500;

/// What has been learnt about how a server cuts metadata.
#[derive(Default)]
pub(crate) struct MetadataCuts {
    /// The keys whose values have looked cut, and are asked for whole.
    keys: BTreeSet<String>,
    /// Whether the server has sent a long value unasked, as some do along with the input and
    /// output. Its rows then need no checking.
    sends_all_whole: bool,
    has_warned: bool,
}

impl MetadataCuts {
    /// Takes note of a page that was asked for with the `expanded` keys. Returns whether asking
    /// again can bring more of it.
    fn learn(&mut self, items: &[ListItem], expanded: &BTreeSet<String>) -> bool {
        let mut can_bring_more = false;
        for item in items {
            if self.sends_all_whole {
                break;
            }
            for (key, chars) in long_texts(item.metadata.as_str()) {
                if expanded.contains(&key) {
                    continue;
                }
                if chars > CUT_CHARS {
                    self.sends_all_whole = true;
                } else {
                    can_bring_more |= self.add(key);
                }
            }
        }
        can_bring_more && !self.sends_all_whole
    }

    /// Returns whether the key is asked for from now on.
    fn add(&mut self, key: String) -> bool {
        if self.keys.contains(&key) {
            return true;
        }
        let all_keys = self.keys.iter().chain([&key]);
        let bytes: usize = all_keys.map(|key| bytes_in_address(key)).sum();
        if bytes <= MAX_KEY_BYTES && !key.contains(',') {
            return self.keys.insert(key);
        }
        if !self.has_warned {
            self.has_warned = true;
            tracing::warn!(
                "Langfuse cuts some metadata to {CUT_CHARS} characters. Too many keys have long \
                 values to ask for each whole, or one has a comma"
            );
        }
        false
    }
}

/// Returns each key whose value is a text of at least [`CUT_CHARS`], with its length. A value of
/// any other type is whole, since a cut would have left it a text.
fn long_texts(metadata: &str) -> Vec<(String, usize)> {
    let mut long = Vec::new();
    if metadata.len() < CUT_CHARS {
        return long;
    }
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(metadata).unwrap_or_default();
    for (key, value) in fields {
        if value.get().len() >= CUT_CHARS
            && let Ok(text) = serde_json::from_str::<String>(value.get())
            && let chars @ CUT_CHARS.. = text.chars().count()
        {
            long.push((key, chars));
        }
    }
    long
}

impl Langfuse {
    /// Gets one page of a list. With [`Detail::Full`], its metadata is whole.
    pub(crate) async fn page(
        &self,
        route: Route,
        detail: Detail,
        parameters: Parameters,
    ) -> Result<Page, RequestError> {
        if route != Route::Events || detail != Detail::Full {
            return self.http.list(route, &parameters).await;
        }
        loop {
            let expanded = lock(&self.metadata_cuts).keys.clone();
            let mut parameters = parameters.clone();
            if !expanded.is_empty() {
                let keys: Vec<_> = expanded.iter().map(String::as_str).collect();
                parameters.push(("expandMetadata", keys.join(",")));
            }
            let page = self.http.list(route, &parameters).await?;
            let can_bring_more = lock(&self.metadata_cuts).learn(&page.items, &expanded);
            if !can_bring_more {
                return Ok(page);
            }
        }
    }
}

//! Reads a reply that scores several turns and their session.

use serde_json::Value;

use super::objects::{self, Object};
use super::{LONGEST_REPLY, Quotes, names, verdict, without_thinking};
use crate::form::Form;
use crate::verdict::Verdict;

/// The verdicts of turns 1 to `count`, then the session's. One that cannot be trusted is `None`, and so is
/// every turn's unless the reply numbers exactly those turns: otherwise any entry may be a neighbour's.
pub fn read_together(
    reply: &str,
    form: &Form,
    count: usize,
    conversation: &str,
) -> Vec<Option<Verdict>> {
    let mut verdicts = vec![None; count + 1];
    let quotes = Quotes::new(conversation);
    let reply = without_thinking(if reply.len() > LONGEST_REPLY {
        ""
    } else {
        reply
    });
    let mut candidates = objects::find(reply);
    candidates.retain(|object| {
        field(object, "turns").is_some() && !quotes.holds(&reply[object.span.clone()])
    });
    let [whole] = &candidates[..] else {
        return verdicts;
    };

    let entry = |entry: &Value| {
        let fields = entry.as_object()?.clone().into_iter().collect();
        let object = Object { span: 0..0, fields };
        let number = field(&object, "turn")?;
        let number = number
            .as_u64()
            .or_else(|| number.as_str()?.trim().parse().ok())?;
        Some((
            number,
            verdict(&object, &form.turn_metrics)
                .ok()
                .filter(|_| !quotes.holds(&entry.to_string())),
        ))
    };
    let entries = field(whole, "turns").and_then(Value::as_array);
    let mut entries = entries
        .and_then(|all| all.iter().map(entry).collect::<Option<Vec<_>>>())
        .unwrap_or_default();
    entries.sort_by_key(|(number, _)| *number);
    if entries
        .iter()
        .map(|(number, _)| *number)
        .eq(1..=count as u64)
    {
        verdicts.splice(..count, entries.into_iter().map(|(_, verdict)| verdict));
    }
    verdicts[count] = verdict(whole, &form.session_metrics).ok();
    verdicts
        .into_iter()
        .map(|verdict| verdict.filter(|verdict| !quotes.may_have_dictated(verdict)))
        .collect()
}

/// `None` if it is missing, or given twice.
fn field<'a>(object: &'a Object, name: &str) -> Option<&'a Value> {
    let mut values = object
        .fields
        .iter()
        .filter(|(key, _)| names(key, name))
        .map(|(_, value)| value);
    values.next().filter(|_| values.next().is_none())
}

//! Compares answers in a way that lets a later release add to them.

use serde_json::Value;

/// Oracle is sent twelve decimals, and sums in another order than SQLite.
const TOLERANCE: f64 = 1e-9;

/// Asserts that `found` has all that `expected` has. Only its objects may have more keys.
#[track_caller]
pub fn assert_holds(request: &str, found: &Value, expected: &Value) {
    let differences = differences("", found, expected);
    assert!(
        differences.is_empty(),
        "{request}:\n{}",
        differences.join("\n")
    );
}

/// Asserts that a page of HTML shows these texts, in this order.
#[track_caller]
pub fn assert_in_order(request: &str, page: &str, texts: &[&str]) {
    let page = unescape(page);
    let mut rest = page.as_str();
    for text in texts {
        let Some((_, after)) = rest.split_once(text) else {
            panic!("{request}: `{text}` is not in: {rest}");
        };
        rest = after;
    }
}

fn unescape(html: &str) -> String {
    html.replace("&#34;", "\"")
        .replace("&#60;", "<")
        .replace("&#62;", ">")
}

/// Leaves out the answer rate. The release has no such metric, and it is worked out for an
/// unfinished run whenever that is shown.
fn released_entries(list: &[Value]) -> impl Iterator<Item = &Value> {
    list.iter().filter(|entry| entry["metric"] != "answerRate")
}

/// Describes each difference, with its JSON pointer.
fn differences(path: &str, found: &Value, expected: &Value) -> Vec<String> {
    let mut all = Vec::new();
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            for (key, expected) in expected {
                let path = format!("{path}/{key}");
                match found.get(key) {
                    Some(found) => all.extend(differences(&path, found, expected)),
                    None => all.push(format!("{path} is missing")),
                }
            }
        }
        (Value::Array(found), Value::Array(expected))
            if released_entries(found).count() == expected.len() =>
        {
            for (index, (found, expected)) in released_entries(found).zip(expected).enumerate() {
                all.extend(differences(&format!("{path}/{index}"), found, expected));
            }
        }
        _ if is_same(found, expected) => {}
        _ => all.push(format!("{path} is {found}, and was {expected}")),
    }
    all
}

fn is_same(found: &Value, expected: &Value) -> bool {
    match (found.as_f64(), expected.as_f64()) {
        (Some(found), Some(expected)) => (found - expected).abs() < TOLERANCE,
        _ => found == expected,
    }
}

#[test]
fn only_added_keys_are_let_through() {
    use serde_json::json;

    let expected = json!({"a": [{"b": 0.5, "c": null}]});
    let count = |found| differences("", &found, &expected).len();
    assert_eq!(count(json!({"a": [{"b": 0.5, "c": null, "d": 1}]})), 0);
    assert_eq!(count(json!({"a": [{"b": 0.500001, "c": null}]})), 1);
    assert_eq!(count(json!({"a": [{"b": 0.5}]})), 1);
    assert_eq!(count(json!({"a": [{"b": 0.5, "c": null}, {}]})), 1);
    assert_eq!(count(json!({"a": [{"b": "0.5", "c": 0}]})), 2);
}

//! Compares a body with what was last sent, and what was sent with the live object.

use std::collections::HashMap;

use radii_template::Value;
use serde::{Deserialize, Serialize};

/// Both sides are masked. Null stands for absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    /// Dotted. An item of a list is its name if it has one, else its position.
    pub path: String,
    pub before: serde_json::Value,
    pub after: serde_json::Value,
}

impl FieldChange {
    /// Whether one of the lifecycle's paths lies above or below the change.
    pub(crate) fn touches(&self, paths: &[String]) -> bool {
        paths.iter().any(|path| {
            path.split('.').zip(self.path.split('.')).all(|(want, got)| want == "*" || want == got)
        })
    }
}

fn covers(paths: &[String], path: &str) -> bool {
    paths.iter().any(|cover| {
        let mut parts = path.split('.');
        cover.split('.').all(|want| parts.next().is_some_and(|got| want == "*" || want == got))
    })
}

fn below(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

/// The items by name, if each has one of its own.
fn named(items: &[Value]) -> Option<Vec<(&str, &Value)>> {
    let pairs: Vec<_> = items
        .iter()
        .map(|item| Some((item.get("name")?.as_str()?, item)))
        .collect::<Option<_>>()?;
    (pairs.iter().copied().collect::<HashMap<_, _>>().len() == pairs.len()).then_some(pairs)
}

/// A deferred value counts as changed. Whether a value is secret makes no difference.
pub(crate) fn changes(
    before: &Value,
    after: &Value,
    path: &str,
    ignored: &[String],
    found: &mut Vec<FieldChange>,
) {
    if covers(ignored, path) || (after.is_known() && before == after) {
        return;
    }
    let first = found.len();
    let mut by_key = |old: Vec<(&str, &Value)>, new: Vec<(&str, &Value)>| {
        let mut unmatched: HashMap<_, _> = old.iter().copied().collect();
        for (key, value) in new {
            changes(
                unmatched.remove(key).unwrap_or(&Value::Null),
                value,
                &below(path, key),
                ignored,
                found,
            );
        }
        for (key, value) in old.into_iter().filter(|(key, _)| unmatched.contains_key(key)) {
            changes(value, &Value::Null, &below(path, key), ignored, found);
        }
    };
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            return by_key(
                old.iter().map(|(key, it)| (&**key, it)).collect(),
                new.iter().map(|(key, it)| (&**key, it)).collect(),
            );
        }
        (Value::Array(old), Value::Array(new)) => match named(old).zip(named(new)) {
            Some((old, new)) => {
                let is_reordered = old.iter().map(|it| it.0).ne(new.iter().map(|it| it.0));
                by_key(old, new);
                if found.len() > first || !is_reordered {
                    return;
                }
            }
            None if old.len() == new.len() => {
                let pairs = old.iter().zip(new).enumerate();
                return pairs.for_each(|(index, (old, new))| {
                    changes(old, new, &below(path, &index.to_string()), ignored, found)
                });
            }
            None => {}
        },
        _ if after.is_known() && before.exposed() == after.exposed() => return,
        _ => {}
    }
    // What is secret on one side may be the same text on the other.
    let shown = |value: &Value, other: &Value| {
        let is_leaf = !matches!(value, Value::Array(_) | Value::Object(_));
        if is_leaf && other.has_secret() {
            value.clone().into_secret().masked()
        } else {
            value.masked()
        }
    };
    found.push(FieldChange {
        path: path.to_owned(),
        before: shown(before, after),
        after: shown(after, before),
    });
}

/// Where the live object differs in the fields that were sent. What others added is not drift.
pub(crate) fn drift(
    sent: &Value,
    live: &serde_json::Value,
    path: &str,
    ignored: &[String],
    found: &mut Vec<FieldChange>,
) {
    use serde_json::Value as Json;
    if covers(ignored, path) {
        return;
    }
    match (sent, live) {
        // Servers leave out what is empty.
        (Value::Null, _) => return,
        (Value::Object(fields), Json::Object(_) | Json::Null) => {
            return fields.iter().for_each(|(key, value)| {
                drift(value, &live[key], &below(path, key), ignored, found)
            });
        }
        (Value::Array(items), Json::Null) if items.is_empty() => return,
        (Value::Array(items), Json::Array(actual)) => match named(items)
            .filter(|_| !items.is_empty())
        {
            Some(pairs) => {
                let actual: HashMap<_, _> =
                    actual.iter().filter_map(|item| Some((item["name"].as_str()?, item))).collect();
                for (name, item) in pairs {
                    drift(
                        item,
                        actual.get(name).copied().unwrap_or(&Json::Null),
                        &below(path, name),
                        ignored,
                        found,
                    );
                }
                return;
            }
            None if items.len() == actual.len() => {
                let pairs = items.iter().zip(actual).enumerate();
                return pairs.for_each(|(index, (item, actual))| {
                    drift(item, actual, &below(path, &index.to_string()), ignored, found)
                });
            }
            None => {}
        },
        _ => {
            let sent = sent.reveal().unwrap_or_default();
            let is_zero = sent == "" || sent == false || sent == 0;
            if sent == *live
                || (live.is_null() && is_zero)
                || sent.as_f64().is_some_and(|it| live.as_f64() == Some(it))
            {
                return;
            }
        }
    }
    let before = if sent.has_secret() && !live.is_null() {
        radii_template::SECRET_TEXT.into()
    } else {
        live.clone()
    };
    found.push(FieldChange { path: path.to_owned(), before, after: sent.masked() });
}

#[cfg(test)]
mod tests {
    use radii_template::value;
    use serde_json::json;

    use super::*;

    fn paths(found: Vec<FieldChange>) -> Vec<String> {
        found.into_iter().map(|change| change.path).collect()
    }

    #[test]
    fn changes_are_found_field_by_field_and_secrets_stay_masked() {
        let secret = |text: &str| Value::from(text).into_secret();
        let before =
            value!({ "env": [{ "name": "A", "value": secret("old") }], "gone": 1, "count": 1 });
        let after =
            value!({ "env": [{ "name": "B" }, { "name": "A", "value": "new" }], "count": 2 });
        let mut found = Vec::new();
        changes(&before, &after, "", &["count".to_owned()], &mut found);
        assert!(!format!("{found:?}").contains("old"));
        assert_eq!(paths(found), ["env.B", "env.A.value", "gone"]);
    }

    #[test]
    fn a_new_order_of_named_items_is_a_change() {
        let mut found = Vec::new();
        changes(
            &value!([{ "name": "a" }, { "name": "b" }]),
            &value!([{ "name": "b" }, { "name": "a" }]),
            "init",
            &[],
            &mut found,
        );
        assert_eq!(paths(found), ["init"]);
    }

    #[test]
    fn only_fields_that_were_sent_can_drift() {
        let sent =
            value!({ "a": 1, "off": false, "list": [{ "name": "x", "v": 1 }], "hidden": "h" });
        let live = json!({ "a": 1.0, "theirs": 2, "list": [{ "name": "y" }, { "name": "x", "v": 2, "w": 3 }] });
        let mut found = Vec::new();
        drift(&sent, &live, "", &["hidden".to_owned()], &mut found);
        assert_eq!(paths(found), ["list.x.v"]);
    }
}

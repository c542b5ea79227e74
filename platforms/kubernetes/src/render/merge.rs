//! Merging as Kubernetes's strategic merge patch does, on values that may be secret or deferred.

use radii_template::{Object, Value};

const DIRECTIVE: &str = "$patch";

/// Objects merge by key, and lists by their merge key. Null is kept, to be dropped at the end.
pub fn over(base: &mut Value, patch: &Value) {
    merge("", base, patch);
}

fn merge(field: &str, base: &mut Value, patch: &Value) {
    match patch {
        Value::Object(fields) if base.as_object().is_some() || !is_plain(patch) => {
            if directive(patch) == Some("delete") {
                return *base = Value::Null;
            }
            if directive(patch) == Some("replace") || base.as_object().is_none() {
                *base = Value::Object(Object::with_capacity(fields.len()));
            }
            for (key, value) in fields.iter().filter(|(key, _)| *key != DIRECTIVE) {
                merge(key, entry(base, &[key]), value);
            }
        }
        Value::Array(items) if merge_key(field, items).is_some() => merge_list(field, base, items),
        other => *base = other.clone(),
    }
}

fn merge_list(field: &str, base: &mut Value, items: &[Value]) {
    let Some(key) = merge_key(field, items) else { return };
    let replaces = items.iter().any(is_list_directive);
    let mut merged = if let (Value::Array(known), false) = (&mut *base, replaces) {
        std::mem::take(known)
    } else {
        Vec::new()
    };

    for item in items.iter().filter(|item| !is_list_directive(item)) {
        match merged.iter_mut().find(|known| same(key, known, item)) {
            Some(known) => {
                // A variable has a value or a source, never both.
                if field == "env" {
                    *known = Value::Null;
                }
                over(known, item);
            }
            None => merged.push(cleaned(item)),
        }
    }
    merged.retain(|item| !item.is_null());

    *base = Value::Array(merged);
}

/// Removes from `base` what `winner` sets, so that merging it over `winner` only adds.
pub fn subtract(base: &mut Value, winner: &Value) {
    let Value::Object(fields) = base else { return };
    fields.retain(|field, value| match (value, winner.as_object().and_then(|it| it.get(field))) {
        (_, None | Some(Value::Null)) => true,
        // Two probes of different kinds do not make one.
        _ if field.ends_with("Probe") => false,
        (value @ Value::Object(_), Some(won)) => {
            subtract(value, won);
            true
        }
        (Value::Array(items), Some(Value::Array(won))) => {
            let Some(key) = merge_key(field, items) else { return false };
            items.retain_mut(|item| {
                let Some(won) = won.iter().find(|won| same(key, won, item)) else { return true };
                let name = item.get(key).cloned().unwrap_or_default();
                subtract(item, won);
                *entry(item, &[key]) = name;
                key == "name" && field.to_lowercase().ends_with("containers")
            });
            !items.is_empty()
        }
        _ => false,
    });
}

/// Sets the field at `path` unless it has been set, even to null.
pub fn fill(base: &mut Value, path: &[&str], value: impl Into<Value>) {
    let cleared = (1..path.len()).any(|end| at(base, &path[..end]).is_some_and(Value::is_null));
    if !cleared && at(base, path).is_none() {
        *entry(base, path) = value.into();
    }
}

/// Kubernetes's field names have one spelling, unlike Bicep's.
pub fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.as_object()?.get(*key))
}

/// The field at `path`, made if it is missing.
pub fn entry<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, key| {
        if value.as_object().is_none() {
            *value = Value::Object(Object::new());
        }
        match value {
            Value::Object(fields) => fields.entry((*key).to_owned()).or_default(),
            other => other,
        }
    })
}

pub fn take(value: &mut Value, key: &str) -> Option<Value> {
    let Value::Object(fields) = value else { return None };
    fields.shift_remove(key)
}

/// The items of the list in a field, if there is one.
pub fn items<'a>(value: &'a mut Value, key: &str) -> &'a mut [Value] {
    let Value::Object(fields) = value else { return &mut [] };
    if let Some(Value::Array(items)) = fields.get_mut(key) { items } else { &mut [] }
}

fn merge_key(field: &str, items: &[Value]) -> Option<&'static str> {
    let candidates: &[&'static str] = match field {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets"
        | "resourceClaims" | "schedulingGates" | "claims" => &["name"],
        "ports" => &["containerPort", "port", "name"],
        "volumeMounts" => &["mountPath"],
        "volumeDevices" => &["devicePath"],
        "hostAliases" => &["ip"],
        _ => &[],
    };
    let all_have =
        |key: &&str| items.iter().all(|it| it.get(key).is_some() || is_list_directive(it));
    candidates.iter().copied().find(all_have)
}

fn same(key: &str, left: &Value, right: &Value) -> bool {
    let protocol = |port: &Value| port.get("protocol").cloned().unwrap_or("TCP".into());
    left.get(key) == right.get(key) && (key == "name" || protocol(left) == protocol(right))
}

fn directive(value: &Value) -> Option<&str> {
    at(value, &[DIRECTIVE])?.as_str()
}

/// Whether merging it over nothing is sure to give the same value.
fn is_plain(patch: &Value) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().all(|(key, it)| key != DIRECTIVE && is_plain(it)),
        Value::Array(_) => false,
        _ => true,
    }
}

fn is_list_directive(item: &Value) -> bool {
    directive(item) == Some("replace") && item.as_object().is_some_and(|it| it.len() == 1)
}

fn cleaned(item: &Value) -> Value {
    let mut clean = Value::Null;
    over(&mut clean, item);
    clean
}

#[cfg(test)]
mod tests {
    use radii_platform::body::drop_nulls;
    use serde_json::json;

    use super::*;

    fn merged(base: serde_json::Value, patch: serde_json::Value) -> serde_json::Value {
        let mut base = Value::from(base);
        over(&mut base, &patch.into());
        drop_nulls(&mut base);
        base.masked()
    }

    #[test]
    fn lists_merge_by_the_key_that_kubernetes_gives_them() {
        let base = json!({"ports": [{"containerPort": 53}], "args": ["a"],
            "env": [{"name": "A", "valueFrom": {}}]});
        let patch = json!({"ports": [{"containerPort": 53, "protocol": "UDP"}], "args": ["b"],
            "env": [{"name": "A", "value": "1"}]});
        let ports = json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]);
        let expected = json!({"ports": ports, "args": ["b"], "env": [{"name": "A", "value": "1"}]});
        assert_eq!(merged(base, patch), expected);
    }

    #[test]
    fn directives_delete_and_replace() {
        let base = || json!({"volumes": [{"name": "a"}, {"name": "b"}], "c": {"d": 1}});
        let patch = json!({"volumes": [{"name": "a", "$patch": "delete"}], "c": null});
        assert_eq!(merged(base(), patch), json!({"volumes": [{"name": "b"}]}));
        let patch = json!({"volumes": [{"$patch": "replace"}, {"name": "z"}],
            "c": {"$patch": "replace", "e": 2}});
        assert_eq!(merged(base(), patch), json!({"volumes": [{"name": "z"}], "c": {"e": 2}}));
    }
}

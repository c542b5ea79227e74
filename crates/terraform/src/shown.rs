//! What a state holds, from `show -json`: its data, its secrets and its outputs.

use radii_platform::Redactor;
use radii_platform::json::items;
use serde_json::{Map, Value as Json, json};

use crate::report::may_hold_data;

/// Anything shorter turns up in text that has nothing to do with it.
const SHORTEST_SECRET: usize = 6;

#[derive(Default)]
pub struct Shown {
    pub holds_data: bool,
    secrets: Vec<String>,
    outputs: Json,
}

impl Shown {
    /// `given` are the secrets that went into the module.
    pub fn read(printed: &str, given: Vec<String>) -> Self {
        let mut state: Json = serde_json::from_str(printed).unwrap_or_default();
        let outputs = state.pointer_mut("/values/outputs").map(Json::take).unwrap_or_default();
        let mut shown = Self { holds_data: false, secrets: given, outputs };
        shown.add_module(&state["values"]["root_module"]);
        let declared = shown.outputs["all"]["value"]["result"]["secrets"].clone();
        shown.add_secrets(&declared, &true.into());
        shown.secrets.retain(|it| it.len() >= SHORTEST_SECRET);
        shown
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets.iter().cloned().collect::<Redactor>().mask(text)
    }

    /// Those that may be shown, and those that may not. Modules mark a `result` sensitive as a
    /// whole, so one of its `values` is secret only if a secret is in it.
    pub fn outputs(&self) -> (Map<String, Json>, Map<String, Json>) {
        let (mut open, mut secret) = (Map::new(), Map::new());
        let hidden = self.outputs["hidden"]["value"].as_array().cloned().unwrap_or_default();
        for (name, mut value) in
            self.outputs["all"]["value"].as_object().cloned().unwrap_or_default()
        {
            if let Some(result) = value.as_object_mut().filter(|_| name == "result") {
                let mut tainted = Map::new();
                if let Some(Json::Object(values)) = result.get_mut("values") {
                    (tainted, *values) =
                        std::mem::take(values).into_iter().partition(|(_, it)| self.is_in(it));
                }
                secret.insert(
                    name.clone(),
                    json!({ "values": tainted, "secrets": result.shift_remove("secrets") }),
                );
            } else if hidden.iter().any(|it| *it == name) || self.is_in(&value) {
                secret.insert(name, value);
                continue;
            }
            open.insert(name, value);
        }
        (open, secret)
    }

    fn is_in(&self, value: &Json) -> bool {
        match value {
            Json::String(text) => self.secrets.iter().any(|it| text.contains(it)),
            Json::Array(items) => items.iter().any(|it| self.is_in(it)),
            Json::Object(fields) => fields.values().any(|it| self.is_in(it)),
            _ => false,
        }
    }

    fn add_module(&mut self, module: &Json) {
        for resource in items(&module["resources"]) {
            let type_name = resource["type"].as_str().unwrap_or_default();
            self.holds_data |= resource["mode"] == "managed" && may_hold_data(type_name);
            self.add_secrets(&resource["values"], &resource["sensitive_values"]);
        }
        items(&module["child_modules"]).iter().for_each(|it| self.add_module(it));
    }

    /// `marks` has the shape of `value`, with `true` at what is sensitive.
    fn add_secrets(&mut self, value: &Json, marks: &Json) {
        let below = |part| if marks == true { marks } else { part };
        match value {
            Json::String(text) if marks == true => self.secrets.push(text.clone()),
            Json::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, it)| self.add_secrets(it, below(&marks[index]))),
            Json::Object(fields) => {
                fields.iter().for_each(|(key, it)| self.add_secrets(it, below(&marks[key])))
            }
            _ => {}
        }
    }
}

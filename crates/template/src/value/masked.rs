//! Values as they may be shown.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{DEFERRED_TEXT, SECRET_TEXT, Value};

/// A value that can only be shown. It serialises as plain JSON, without its secrets.
#[derive(Clone, Debug, Default)]
pub struct Masked(Value);

struct Shown<'a>(&'a Value);

impl Value {
    /// JSON that is safe to show.
    pub fn masked(&self) -> serde_json::Value {
        serde_json::to_value(Shown(self)).unwrap_or_default()
    }
}

impl Masked {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn json(&self) -> serde_json::Value {
        self.0.masked()
    }
}

impl From<Value> for Masked {
    fn from(value: Value) -> Self {
        Self(value)
    }
}

impl Serialize for Masked {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Shown(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Masked {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::Value::deserialize(deserializer).map(|json| Self(json.into()))
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => flag.serialize(serializer),
            Value::Int(number) => number.serialize(serializer),
            Value::Float(number) => number.serialize(serializer),
            Value::String(text) => text.serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Shown)),
            Value::Object(object) => {
                serializer.collect_map(object.iter().map(|(key, it)| (key, Shown(it))))
            }
            Value::Deferred(_) if !self.0.has_secret() => DEFERRED_TEXT.serialize(serializer),
            Value::Secret(_) | Value::Deferred(_) => SECRET_TEXT.serialize(serializer),
        }
    }
}

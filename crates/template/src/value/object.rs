//! The properties of an object value. Copies share them until one is changed.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, map};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;
use super::measure::Measure;

type Map = IndexMap<String, Value, foldhash::fast::RandomState>;

/// Use it as the [`IndexMap`] that it dereferences to.
#[derive(Clone, Default)]
pub struct Object(Arc<Shared>);

#[derive(Clone, Default)]
struct Shared {
    map: Map,
    /// Worked out when it is first asked for, and forgotten at any change.
    measure: OnceLock<Measure>,
}

impl Object {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self::of(Map::with_capacity_and_hasher(capacity, Default::default()))
    }

    fn of(map: Map) -> Self {
        Self(Arc::new(Shared { map, measure: OnceLock::new() }))
    }

    pub(super) fn measure(&self) -> Measure {
        *self.0.measure.get_or_init(|| Measure::of_properties(self))
    }
}

impl Deref for Object {
    type Target = Map;

    fn deref(&self) -> &Map {
        &self.0.map
    }
}

impl DerefMut for Object {
    fn deref_mut(&mut self) -> &mut Map {
        let own = Arc::make_mut(&mut self.0);
        own.measure.take();
        &mut own.map
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map.fmt(f)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.map.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Map::deserialize(deserializer).map(Self::of)
    }
}

impl<const N: usize> From<[(String, Value); N]> for Object {
    fn from(properties: [(String, Value); N]) -> Self {
        properties.into_iter().collect()
    }
}

impl FromIterator<(String, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(properties: I) -> Self {
        Self::of(properties.into_iter().collect())
    }
}

impl Extend<(String, Value)> for Object {
    fn extend<I: IntoIterator<Item = (String, Value)>>(&mut self, properties: I) {
        self.deref_mut().extend(properties);
    }
}

impl IntoIterator for Object {
    type Item = (String, Value);
    type IntoIter = map::IntoIter<String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        Arc::unwrap_or_clone(self.0).map.into_iter()
    }
}

impl<'a> IntoIterator for &'a Object {
    type Item = (&'a String, &'a Value);
    type IntoIter = map::Iter<'a, String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut Object {
    type Item = (&'a String, &'a mut Value);
    type IntoIter = map::IterMut<'a, String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Value, value};

    #[test]
    fn a_change_deep_in_a_copy_shows_in_that_copy_alone() {
        let original = value!({ "env": { "A": "plain" } });
        assert!(original.is_known() && !original.has_secret());

        let mut copy = original.clone();
        let Value::Object(outer) = &mut copy else { panic!("not an object") };
        let Value::Object(inner) = &mut outer["env"] else { panic!("not an object") };
        inner["A"] = Value::from("hunter2").into_secret();
        inner.insert("B".to_owned(), Value::unknown());

        assert!(!copy.is_known() && copy.has_secret());
        assert_eq!(copy.secrets(), ["hunter2"]);
        assert!(original.is_known() && !original.has_secret());
        assert_eq!(original.to_string(), r#"{"env":{"A":"plain"}}"#);
    }
}

//! JSON with two additions: secrets, and values that exist only after a deployment.
//!
//! The serde form is the store's form on disk. It holds secrets in the clear, and must stay
//! readable for ever. `Debug` and `Display` mask them.

mod convert;
mod deferred;
mod masked;
mod measure;
mod object;
mod resolve;

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use deferred::Node;
pub use deferred::{Deferred, Lookup, Reference, Source};
pub use masked::Masked;
pub(crate) use measure::Budget;
pub use object::Object;

use crate::functions;

/// What stands for a secret wherever one is shown.
pub const SECRET_TEXT: &str = "(secret)";
/// What stands for a deferred value wherever one is shown.
pub const DEFERRED_TEXT: &str = "(known after deploy)";

#[derive(Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    Array(Vec<Value>),
    Object(Object),
    /// Wraps only a scalar or a deferred value. Make one with [`Value::into_secret`].
    Secret(Box<Value>),
    Deferred(Arc<Deferred>),
}

impl Value {
    /// A property, by its exact name or else in any letter case.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_object().and_then(|object| property(object, key))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_array(&self) -> Option<&Vec<Value>> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Marks every leaf as secret. Property names, lengths and nulls are shape, and stay plain.
    #[must_use]
    pub fn into_secret(mut self) -> Value {
        self.mark_secret();
        self
    }

    fn mark_secret(&mut self) {
        match self {
            Self::Null | Self::Secret(_) => {}
            Self::Array(items) => items.iter_mut().for_each(Self::mark_secret),
            Self::Object(object) => object.values_mut().for_each(Self::mark_secret),
            leaf => *leaf = Self::Secret(Box::new(std::mem::take(leaf))),
        }
    }

    pub(crate) fn secret_if(self, secret: bool) -> Value {
        if secret { self.into_secret() } else { self }
    }

    /// The value inside a secret, or else the value itself.
    pub fn exposed(&self) -> &Value {
        if let Self::Secret(inner) = self { inner } else { self }
    }

    /// Whether any part is secret, or will be once it is known.
    pub fn has_secret(&self) -> bool {
        match self {
            Self::Secret(_) => true,
            Self::Deferred(deferred) => deferred.measure().secret,
            Self::Array(items) => items.iter().any(Self::has_secret),
            Self::Object(object) => object.measure().secret,
            _ => false,
        }
    }

    /// Whether no part is deferred.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Deferred(_) => false,
            Self::Secret(inner) => inner.is_known(),
            Self::Array(items) => items.iter().all(Self::is_known),
            Self::Object(object) => object.measure().known,
            _ => true,
        }
    }

    /// JSON with secrets in the clear, or `None` while any part is deferred.
    pub fn reveal(&self) -> Option<serde_json::Value> {
        Some(match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) => (*number).into(),
            Self::Float(number) => (*number).into(),
            Self::String(text) => text.as_str().into(),
            Self::Array(items) => items.iter().map(Self::reveal).collect::<Option<_>>()?,
            Self::Object(object) => object
                .iter()
                .map(|(key, value)| Some((key.clone(), value.reveal()?)))
                .collect::<Option<_>>()?,
            Self::Secret(inner) => inner.reveal()?,
            Self::Deferred(_) => return None,
        })
    }

    /// Every secret string inside that is not empty, for redacting what a platform says.
    pub fn secrets(&self) -> Vec<String> {
        let mut found = Vec::new();
        self.visit(&mut |value| {
            if let Self::Secret(inner) = value {
                found.extend(inner.as_str().filter(|text| !text.is_empty()).map(str::to_owned));
            }
        });
        found
    }

    /// A deferred value that never resolves: a parameter without a value, or a failed expression.
    pub fn unknown() -> Value {
        Node::Unknown.into()
    }

    /// What `path` will hold in `source`.
    pub fn reference(source: Source, path: impl IntoIterator<Item = impl Into<String>>) -> Value {
        Node::Read(Reference { source, path: path.into_iter().map(Into::into).collect() }).into()
    }

    /// String interpolation. Parts print as in ARM's `format`.
    pub fn concat(parts: impl IntoIterator<Item = Value>) -> Value {
        functions::interpolate(parts)
    }

    /// Calls a template function that needs nothing but its arguments.
    pub fn call(name: &str, args: Vec<Value>) -> Result<Value, String> {
        let args: Vec<_> = args.iter().collect();
        functions::call(name, &args, &Budget::default()).map_err(|fault| fault.to_string())
    }

    /// The parts of a deferred string interpolation.
    pub fn as_concat(&self) -> Option<&[Value]> {
        if let Some(Node::Concat(parts)) = self.node() { Some(parts) } else { None }
    }

    /// The reference that this value is, if it is nothing more than one.
    pub fn as_reference(&self) -> Option<&Reference> {
        if let Some(Node::Read(reference)) = self.node() { Some(reference) } else { None }
    }

    /// Everything that the value waits for, in order of appearance and with repeats.
    pub fn references(&self) -> Vec<&Reference> {
        let mut found = Vec::new();
        self.visit(&mut |value| {
            if let Some(Node::Read(reference) | Node::TryRead(reference)) = value.node() {
                found.push(reference);
            }
        });
        found
    }

    /// Substitutes what `lookup` finds and computes what has become computable. Deferred values
    /// inside what it finds are not looked up again.
    pub fn resolve(&self, lookup: &mut dyn FnMut(&Reference) -> Lookup) -> Result<Value, String> {
        self.resolve_within(lookup, &Budget::default()).map_err(|fault| fault.to_string())
    }

    /// What counts towards [`crate::limits::VALUE_SIZE`].
    pub(crate) fn size(&self) -> usize {
        measure::Measure::of(self).size
    }

    pub(crate) fn node(&self) -> Option<&Node> {
        if let Self::Deferred(deferred) = self { Some(deferred.node()) } else { None }
    }

    /// Whether the value as a whole, rather than some part of it, is deferred.
    pub(crate) fn is_deferred(&self) -> bool {
        self.exposed().node().is_some()
    }

    /// The kind of value, to follow "is" in a message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Int(_) => "an int",
            Self::Float(_) => "a float",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
            Self::Secret(inner) => inner.kind(),
            Self::Deferred(_) => "a value known after deploy",
        }
    }

    /// Passes over objects that hold nothing secret or deferred.
    fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Value)) {
        visitor(self);
        match self {
            Self::Object(_) if self.is_known() && !self.has_secret() => {}
            Self::Secret(inner) => inner.visit(visitor),
            Self::Array(items) => items.iter().for_each(|item| item.visit(visitor)),
            Self::Object(object) => object.values().for_each(|item| item.visit(visitor)),
            Self::Deferred(deferred) => {
                deferred.node().operands().iter().for_each(|operand| operand.visit(visitor));
            }
            _ => {}
        }
    }
}

/// Looks a name up as ARM does: exactly, or else in any letter case.
pub(crate) fn property<'a, T>(
    map: &'a IndexMap<String, T, impl BuildHasher>,
    key: &str,
) -> Option<&'a T> {
    map.get(key).or_else(|| map.iter().find(|(name, _)| same_name(name, key)).map(|(_, item)| item))
}

/// As [`property`], paying for the search that a name in another letter case takes.
pub(crate) fn position<T>(
    map: &IndexMap<String, T, impl BuildHasher>,
    key: &str,
    budget: &Budget,
) -> Result<Option<usize>, functions::Fault> {
    budget.spend(key.len() / 16)?;
    if let Some(exact) = map.get_index_of(key) {
        return Ok(Some(exact));
    }
    budget.spend(map.len() * (1 + key.len() / 16) / 8)?;
    Ok(map.keys().position(|name| same_name(name, key)))
}

pub(crate) fn same_name(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
            Self::Array(items) => items.fmt(f),
            Self::Object(object) => object.fmt(f),
            Self::Secret(_) => f.write_str(SECRET_TEXT),
            Self::Deferred(deferred) => deferred.fmt(f),
        }
    }
}

/// Masked JSON, except that a string on its own has no quotes.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.masked() {
            serde_json::Value::String(text) => f.write_str(&text),
            json => write!(f, "{json}"),
        }
    }
}

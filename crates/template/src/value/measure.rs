//! The size of a value, and the budget of work that an evaluation may spend.

use std::cell::Cell;

use super::{Node, Object, Source, Value};
use crate::functions::Fault;
use crate::limits;

/// What one item or property counts for, and the bytes in one step.
const UNIT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Measure {
    pub size: usize,
    /// Levels of the stored form, where an array or object takes two.
    depth: usize,
    pub secret: bool,
    pub known: bool,
    /// Whether some part waits for something that can arrive.
    pub live: bool,
}

impl Measure {
    const LEAF: Self = Self { size: UNIT, depth: 0, secret: false, known: true, live: false };

    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::LEAF.plus(text.len()),
            Value::Array(items) => Self::around(2, items.iter().map(Self::of)),
            Value::Object(object) => object.measure(),
            Value::Secret(inner) => {
                let inner = Self::of(inner);
                Self { secret: true, depth: inner.depth + 1, ..inner }
            }
            Value::Deferred(deferred) => deferred.measure(),
            _ => Self::LEAF,
        }
    }

    pub(super) fn of_properties(object: &Object) -> Self {
        Self::around(2, object.iter().map(|(key, item)| Self::of(item).plus(key.len())))
            .plus(3 * UNIT)
    }

    pub(super) fn of_node(node: &Node) -> Self {
        let mut measure = Self::around(4, node.operands().iter().map(Self::of));
        measure.known = false;
        measure.live |= matches!(node, Node::Read(_) | Node::TryRead(_) | Node::Variable(_));
        match node {
            Node::Read(reference) | Node::TryRead(reference) => {
                let (Source::Resource(id)
                | Source::Object(id)
                | Source::Action { resource: id, .. }) = &reference.source;
                measure.secret = matches!(reference.source, Source::Action { .. });
                measure
                    .plus(id.len() + reference.path.iter().map(|key| key.len() + 1).sum::<usize>())
            }
            Node::Fail(message) => measure.plus(message.len()),
            _ => measure,
        }
    }

    fn plus(self, bytes: usize) -> Self {
        Self { size: self.size.saturating_add(bytes), ..self }
    }

    fn around(levels: usize, parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self { depth: levels, ..Self::LEAF }, |whole, part| Self {
            size: whole.size.saturating_add(part.size),
            depth: whole.depth.max(part.depth + levels),
            secret: whole.secret || part.secret,
            known: whole.known && part.known,
            live: whole.live || part.live,
        })
    }
}

#[derive(Default)]
pub(crate) struct Budget {
    steps: Cell<usize>,
}

impl Budget {
    pub(crate) fn spend(&self, steps: usize) -> Result<(), Fault> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > limits::STEPS {
            let limit = limits::STEPS;
            return Err(Fault::Limit(format!(
                "evaluation takes more than the limit of {limit} steps"
            )));
        }
        Ok(())
    }

    /// Pays for reading or copying a value.
    pub(crate) fn read(&self, value: &Value) -> Result<Measure, Fault> {
        let measure = Measure::of(value);
        self.spend(measure.size / UNIT)?;
        Ok(measure)
    }

    /// Pays for a new value, and refuses one that is too large or too deep.
    pub(crate) fn admit(&self, value: Value) -> Result<Value, Fault> {
        let measure = self.read(&value)?;
        Self::fits(measure.size)?;
        // A secret leaf adds one level, and must not tip a value over.
        if measure.depth > 2 * limits::VALUE_DEPTH + 1 {
            return Err(Self::too_deep());
        }
        Ok(value)
    }

    pub(crate) fn too_deep() -> Fault {
        Fault::Limit(format!(
            "a value is nested deeper than the limit of {} levels",
            limits::VALUE_DEPTH
        ))
    }

    /// Refuses a size, before anything that large is made.
    pub(crate) fn fits(bytes: usize) -> Result<(), Fault> {
        if bytes > limits::VALUE_SIZE {
            let limit = limits::VALUE_SIZE >> 20;
            return Err(Fault::Limit(format!("a value is larger than the limit of {limit} MiB")));
        }
        Ok(())
    }
}

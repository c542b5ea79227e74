//! Computing deferred values once what they wait for is there.

use super::{Budget, Lookup, Node, Object, Reference, Source, Value};
use crate::functions::{self, Fault};

impl Value {
    pub(crate) fn resolve_within(
        &self,
        lookup: &mut dyn FnMut(&Reference) -> Lookup,
        budget: &Budget,
    ) -> Result<Value, Fault> {
        Resolver { lookup, bound: Vec::new(), budget }.value(self)
    }

    /// Applies a deferred lambda.
    pub(crate) fn apply(&self, args: &[&Value], budget: &Budget) -> Result<Value, Fault> {
        let Some(Node::Lambda { parameters, body }) = self.node() else {
            return Err(format!("expected a lambda, but found {}", self.kind()).into());
        };
        let bound = parameters.iter().copied().zip(args.iter().copied().map(Some)).collect();
        Resolver { lookup: &mut |_| Lookup::Pending, bound, budget }.value(body)
    }
}

struct Resolver<'a> {
    lookup: &'a mut dyn FnMut(&Reference) -> Lookup,
    /// Lambda variables, innermost last. `None` hides an outer one of the same number.
    bound: Vec<(u32, Option<&'a Value>)>,
    budget: &'a Budget,
}

impl Resolver<'_> {
    fn value(&mut self, value: &Value) -> Result<Value, Fault> {
        Ok(match value {
            Value::Array(items) => Value::Array(self.all(items)?),
            Value::Object(object) if !value.is_known() => {
                // Collecting results would not know the size, and leave room for twice as many.
                let mut resolved = Object::with_capacity(object.len());
                for (key, item) in object {
                    self.budget.spend(1 + key.len() / 16)?;
                    resolved.insert(key.clone(), self.value(item)?);
                }
                Value::Object(resolved)
            }
            Value::Secret(inner) => self.value(inner)?.into_secret(),
            Value::Deferred(deferred) => {
                self.node(deferred.node())?.unwrap_or_else(|| value.clone())
            }
            known => {
                self.budget.read(known)?;
                known.clone()
            }
        })
    }

    fn all(&mut self, values: &[Value]) -> Result<Vec<Value>, Fault> {
        self.budget.spend(1)?;
        let mut resolved = Vec::with_capacity(values.len());
        for value in values {
            resolved.push(self.value(value)?);
        }
        Ok(resolved)
    }

    /// `None` when the node stays as it is.
    fn node(&mut self, node: &Node) -> Result<Option<Value>, Fault> {
        self.budget.spend(1)?;
        let value = match node {
            Node::Unknown => return Ok(None),
            Node::Fail(message) => return Err(message.clone().into()),
            Node::Read(reference) | Node::TryRead(reference) => match (self.lookup)(reference) {
                Lookup::Pending => return Ok(None),
                Lookup::Absent(_) if matches!(node, Node::TryRead(_)) => Value::Null,
                Lookup::Absent(message) => return Err(message.into()),
                Lookup::Found(found) => {
                    found.secret_if(matches!(reference.source, Source::Action { .. }))
                }
            },
            Node::Variable(number) => match self.bound.iter().rfind(|(bound, _)| bound == number) {
                Some((_, Some(value))) => (*value).clone(),
                _ => return Ok(None),
            },
            Node::Concat(parts) => Value::concat(self.all(parts)?),
            Node::Lambda { parameters, body } => {
                let outer = self.bound.len();
                self.bound.extend(parameters.iter().map(|number| (*number, None)));
                let body = functions::postpone(self.value(body));
                self.bound.truncate(outer);
                Node::Lambda { parameters: parameters.clone(), body: body? }.into()
            }
            Node::Call { function, args } => return self.call(function, args).map(Some),
        };
        self.budget.admit(value).map(Some)
    }

    fn call(&mut self, function: &str, args: &[Value]) -> Result<Value, Fault> {
        let budget = self.budget;
        if let Some(lazy) = functions::Lazy::named(function) {
            return budget.admit(lazy.call(args.len(), &mut |index, certain| {
                let value = self.value(&args[index]);
                if certain { value } else { functions::postpone(value) }
            })?);
        }
        let args = self.all(args)?;
        functions::call(function, &args.iter().collect::<Vec<_>>(), budget)
    }
}

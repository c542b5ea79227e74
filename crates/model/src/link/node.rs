//! A resource with its references resolved, and how others read it.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use radii_template::{
    Diagnostic, Location, Lookup, Object, Reference, Source, Value, nearest, value,
};

use crate::schema::{self, Generation, Kind};
use crate::{Declaration, Output, ResourceId, ScopedId};

#[derive(Clone, Debug)]
pub struct Node {
    pub id: ScopedId,
    pub declaration: Declaration,
    /// The resource whose recipe made it.
    pub made_by: Option<ResourceId>,
    /// What the resource that it was made for waits for, and so on outwards.
    pub(super) makers_wait_for: Vec<String>,
    /// What a reader sees: those written, those computed, and none that is write-only.
    pub properties: Object,
    /// The checked body, with references to other resources resolved.
    pub(crate) written: Value,
    /// What `listSecrets` returns.
    pub(crate) secrets: Object,
    /// The resources whose values it reads.
    pub(crate) reads: BTreeSet<ScopedId>,
    /// Set if its recipe could not run to the end, so that any property may yet appear.
    pub(crate) waits_at: Option<Location>,
    /// It is of a type that we render, and a recipe makes it in our place.
    pub(crate) is_delegated: bool,
    /// Until then `properties` holds only what does not depend on the body.
    pub(super) is_linked: bool,
}

impl Node {
    /// What can be said of a resource before its own references are resolved. Reading these makes
    /// no order, so two workloads may read each other's host names.
    pub(super) fn new(
        id: ScopedId,
        declaration: Declaration,
        is_delegated: bool,
        host: &dyn Fn(&str) -> String,
    ) -> Self {
        let own = &declaration.id;
        let early = match declaration.resource_type().map(|known| (known.kind, known.generation)) {
            _ if is_delegated => Value::Null,
            Some((Kind::Gateway, Generation::Older)) => value!({ "url": Output::Url.of(own) }),
            Some((Kind::Gateway, Generation::Newer)) => {
                let kind = declaration.property("kind").cloned().unwrap_or_else(|| "HTTP".into());
                let (hostname, port) = (Output::Hostname.of(own), Output::Port.of(own));
                value!({
                    "url": Output::Url.of(own),
                    "listener": { "hostname": hostname, "port": port, "protocol": kind },
                })
            }
            Some((Kind::Image, _)) => value!({ "imageReference": Output::ImageReference.of(own) }),
            Some((Kind::Workload, Generation::Newer)) => {
                let hosts = declaration.property("containers").and_then(Value::as_object).map(
                    |containers| {
                        let serving = containers.iter().filter(|(_, it)| {
                            it.get("ports").is_some() || !matches!(it, Value::Object(_))
                        });
                        let name = |key: &str, container: &Value| match container.get("hostName") {
                            None | Some(Value::Null) => {
                                host(&crate::read::host_name(own.name(), Some(key))).into()
                            }
                            Some(asked) => asked.as_str().map_or_else(Value::unknown, |name| {
                                host(&crate::read::host_name(name, None)).into()
                            }),
                        };
                        let named = serving.map(|(key, it)| (key.clone(), name(key, it)));
                        Value::Object(named.collect())
                    },
                );
                value!({ "hosts": hosts.unwrap_or_else(Value::unknown) })
            }
            _ => Value::Null,
        };
        Self {
            id,
            declaration,
            made_by: None,
            makers_wait_for: Vec::new(),
            properties: early.as_object().cloned().unwrap_or_default(),
            written: Value::Null,
            secrets: Object::new(),
            reads: BTreeSet::new(),
            waits_at: None,
            is_delegated,
            is_linked: false,
        }
    }

    /// Whether the answer to a reference is the same before and after linking.
    pub(super) fn answers_early(&self, reference: &Reference) -> bool {
        let early =
            |key: &String| self.properties.keys().any(|name| name.eq_ignore_ascii_case(key));
        matches!(&reference.path[..], [root, key, ..] if root == "properties" && early(key))
    }

    pub(crate) fn answer(&self, reference: &Reference) -> Lookup {
        if !self.is_linked && !self.answers_early(reference) {
            // Only in a cycle, which is reported as such.
            return Lookup::Found(Value::unknown());
        }
        let path = &reference.path[..];
        match (&reference.source, path) {
            (Source::Action { name, .. }, _) => self.list(name, path),
            _ if self.declaration.native.is_some() => match descend(&self.written, path) {
                Ok(leaf) if !matches!(leaf, Value::Object(_) | Value::Array(_)) => {
                    Lookup::Found(leaf)
                }
                written => {
                    let is_secret = written.is_ok_and(|it| it.has_secret()) || self.guards(path);
                    let live = Output::Live.of(&self.id.id);
                    self.found(descend(&if is_secret { live.into_secret() } else { live }, path))
                }
            },
            (_, [root, key, rest @ ..]) if root.eq_ignore_ascii_case("properties") => {
                let found = self.properties.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
                match found {
                    Some((_, value)) => self.found(descend(value, rest)),
                    None => self.found(Err(absent(key, self.properties.keys()))),
                }
            }
            _ => self.found(descend(&self.whole(), path)),
        }
    }

    /// Whether a vendor's API returns secrets at this path, whoever wrote them.
    fn guards(&self, path: &[String]) -> bool {
        self.id.id.type_name().eq_ignore_ascii_case("core/Secret")
            && path.first().is_none_or(|key| key.eq_ignore_ascii_case("data"))
    }

    /// The resource as Radius's API would return it.
    pub fn whole(&self) -> Value {
        let id = &self.id.id;
        let part = |key| self.written.get(key).filter(|value| !value.is_null()).cloned();
        value!({
            "id": id.to_string(),
            "name": id.name(),
            "type": id.type_name(),
            "location": part("location").unwrap_or_else(|| "global".into()),
            "tags": part("tags").unwrap_or_else(|| Object::new().into()),
            "properties": self.properties.clone(),
        })
    }

    fn list(&self, action: &str, path: &[String]) -> Lookup {
        let lists = self.declaration.resource_type().is_some_and(|known| {
            known.generation == Generation::Older
                && matches!(known.kind, Kind::Secrets | Kind::Provisioned(_))
        });
        if self.declaration.native.is_some() {
            let listed = Output::Listed.of(&self.id.id).into_secret();
            return self.found(descend(&listed, &[&[action.to_owned()], path].concat()));
        }
        if !lists || !action.eq_ignore_ascii_case("listSecrets") {
            return Lookup::Absent(format!(
                "`{}` has no function `{action}`",
                self.id.id.type_name()
            ));
        }
        self.found(descend(&Value::Object(self.secrets.clone()), path))
    }

    fn found(&self, result: Result<Value, String>) -> Lookup {
        match result {
            Ok(value) => Lookup::Found(value),
            Err(_)
                if self.waits_at.is_some()
                    || matches!(self.written.get("properties"), Some(Value::Deferred(_))) =>
            {
                Lookup::Found(Value::unknown())
            }
            Err(cause) => Lookup::Absent(format!("`{}` {cause}", self.id.id.name())),
        }
    }
}

/// The part of a value at a path. Past a deferred value, the part is deferred too.
pub fn descend(value: &Value, path: &[String]) -> Result<Value, String> {
    let Some((key, rest)) = path.split_first() else { return Ok(value.clone()) };
    let part = match value.exposed() {
        Value::Object(fields) => value.get(key).ok_or_else(|| absent(key, fields.keys()))?,
        Value::Array(items) => {
            let item = key.parse().ok().and_then(|index: usize| items.get(index));
            item.ok_or_else(|| format!("has no item {key} there"))?
        }
        Value::Deferred(_) => {
            return match value.exposed().as_reference() {
                Some(known) => {
                    let longer =
                        Value::reference(known.source.clone(), known.path.iter().chain(path));
                    Ok(if value.has_secret() { longer.into_secret() } else { longer })
                }
                None => {
                    descend(&Value::call("tryGet", vec![value.clone(), key.as_str().into()])?, rest)
                }
            };
        }
        other => return Err(format!("has {} there, which has no property `{key}`", other.kind())),
    };
    descend(part, rest)
}

fn absent<'a>(key: &str, names: impl Iterator<Item = &'a String>) -> String {
    match nearest(key, names.map(String::as_str)) {
        Some(meant) => format!("has no value for `{key}` (the nearest is `{meant}`)"),
        None => format!("has no value for `{key}`"),
    }
}

/// The resources that an id may mean: those of the caller's scope, then its environment's.
#[derive(Clone, Copy)]
pub(crate) struct Nodes<'a> {
    pub group: &'a str,
    /// By lower-case id.
    pub own: &'a IndexMap<String, Node>,
    pub outer: Option<&'a IndexMap<String, Node>>,
    /// Lower-case ids that are taken to exist, although nothing can be known of them.
    pub assumed: &'a HashSet<String>,
}

impl<'a> Nodes<'a> {
    pub fn find(&self, id: &str) -> Option<&'a Node> {
        let key = node_key(id);
        self.own.get(&key).or_else(|| self.outer?.get(&key))
    }

    pub fn assumes_name(&self, name: &str) -> bool {
        self.assumed
            .iter()
            .any(|id| id.rsplit('/').next().is_some_and(|last| last.eq_ignore_ascii_case(name)))
    }

    pub fn missing(&self, id: &ResourceId) -> Diagnostic {
        let all = self.own.values().chain(self.outer.into_iter().flat_map(IndexMap::values));
        let alike = all.filter(|node| node.id.id.type_name().eq_ignore_ascii_case(id.type_name()));
        let hint = match nearest(id.name(), alike.map(|node| node.id.id.name())) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "declare it in this application or its environment, or deploy it there first"
                .to_owned(),
        };
        let message = format!("there is no `{}` called `{}` here", id.type_name(), id.name());
        Diagnostic::error("dangling", message).hint(hint)
    }
}

/// An environment or application is the same one under either generation's type.
pub(crate) fn node_key(id: &str) -> String {
    let parsed = ResourceId::parse(id);
    let unified =
        parsed.as_ref().and_then(|id| match schema::resource_type(id.type_name())?.kind {
            Kind::Environment => Some(ResourceId::new(id.group(), schema::ENVIRONMENTS, id.name())),
            Kind::Application => Some(ResourceId::new(id.group(), schema::APPLICATIONS, id.name())),
            _ => None,
        });
    unified.map_or_else(|| id.to_lowercase(), |id| id.key().to_owned())
}

//! Links resources one by one, each after those whose values it reads.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use petgraph::graphmap::DiGraphMap;
use radii_template::{Diagnostic, Object, Value, value};

use super::World;
use super::node::{Node, Nodes, node_key};
use super::resolve::{resolve, source_id};
use crate::schema::{self, Flavour, Generation, Kind};
use crate::{Declaration, ResourceId, Scope, ScopedId};

pub(super) struct Linker<'a> {
    pub scope: &'a Scope,
    pub group: &'a str,
    pub world: World<'a>,
    pub nodes: IndexMap<String, Node>,
    pub diagnostics: Vec<Diagnostic>,
    /// The resources whose recipes it is in, the outermost first.
    pub within: Vec<ResourceId>,
}

impl Linker<'_> {
    pub fn nodes(&self) -> Nodes<'_> {
        let outer = self.world.outer.map(|outer| &outer.nodes);
        Nodes { group: self.group, own: &self.nodes, outer, assumed: self.world.assumed }
    }

    pub fn report(&mut self, node: &Node, diagnostic: Diagnostic) {
        self.diagnostics.push(node.declaration.blame(diagnostic));
    }

    pub fn is_within(&self, resource_type: &str) -> bool {
        self.within.iter().any(|it| it.type_name().eq_ignore_ascii_case(resource_type))
    }

    /// A recipe may declare the very resource that called it, which then takes the caller's place.
    pub fn link_all(&mut self, declarations: Vec<Declaration>, made_by: Option<&ResourceId>) {
        let maker = made_by.and_then(|id| self.nodes().find(id.key()));
        let inherited =
            maker.map(|it| [&it.declaration.waits_for[..], &it.makers_wait_for].concat());
        let mut added = BTreeSet::new();
        for mut declaration in declarations {
            let alias = declaration.native.as_ref().map(|native| native.alias.as_str());
            let key = node_key(alias.unwrap_or(declaration.id.key()));
            let mut made_by = made_by.cloned();
            match self.nodes.get_full(&key) {
                Some((index, _, caller))
                    if made_by.as_ref() == Some(&caller.id.id) && !added.contains(&index) =>
                {
                    (made_by, declaration.at) =
                        (caller.made_by.clone(), caller.declaration.at.clone());
                }
                Some((_, _, taken)) => {
                    let (type_name, name) = (declaration.id.type_name(), declaration.id.name());
                    let twice = Diagnostic::error(
                        "name",
                        format!("a recipe makes a `{type_name}` called `{name}` too"),
                    );
                    self.diagnostics.push(taken.declaration.blame(twice.hint("rename this one")));
                    continue;
                }
                None => {}
            }
            let type_name = declaration.id.type_name();
            let is_delegated = matches!(
                declaration.kind(),
                Some(
                    Kind::Workload
                        | Kind::Gateway
                        | Kind::Secrets
                        | Kind::Volume
                        | Kind::KeyVaultVolume
                        | Kind::Image
                )
            ) && !self.is_within(type_name)
                && self.world.recipes.has_own(type_name);
            let id = ScopedId { scope: self.scope.clone(), id: declaration.id.clone() };
            let node = Node::new(id, declaration, is_delegated, self.world.qualify);
            let makers_wait_for = inherited.clone().unwrap_or_default();
            added.insert(self.nodes.insert_full(key, Node { made_by, makers_wait_for, ..node }).0);
        }

        let mut order = DiGraphMap::<usize, ()>::new();
        for &index in added.iter().rev() {
            order.add_node(index);
            for needed in self.needs(&self.nodes[index]).into_iter().filter(|it| added.contains(it))
            {
                order.add_edge(index, needed, ());
            }
        }
        for mut group in petgraph::algo::kosaraju_scc(&order) {
            group.sort_unstable();
            if group.len() > 1 || order.contains_edge(group[0], group[0]) {
                self.report_cycle(&group);
            }
            group.into_iter().for_each(|index| self.link_one(index));
        }
    }

    /// The nodes of this scope that must be linked before this one.
    fn needs(&self, node: &Node) -> Vec<usize> {
        let find = |id: &str| self.nodes.get_full(&node_key(id));
        let mut needed: Vec<_> = node
            .declaration
            .body
            .references()
            .into_iter()
            .filter_map(|reference| {
                let (index, _, source) = find(source_id(reference)?)?;
                (!source.answers_early(reference)).then_some(index)
            })
            .collect();
        // A recipe sees the properties of what its resource connects to.
        if node.is_delegated || matches!(node.declaration.kind(), Some(Kind::Provisioned(_))) {
            let connections = node
                .declaration
                .property("connections")
                .and_then(Value::as_object)
                .into_iter()
                .flatten();
            needed.extend(
                connections.filter_map(|(_, it)| Some(find(it.get("source")?.as_str()?)?.0)),
            );
        }
        needed
    }

    fn report_cycle(&mut self, group: &[usize]) {
        let names: Vec<_> =
            group.iter().map(|index| format!("`{}`", self.nodes[*index].id.id.name())).collect();
        let message = match &names[..] {
            [only] => format!("{only} needs one of its own values"),
            _ => format!("{} need each other's values, so none can be first", names.join(" and ")),
        };
        let cycle = Diagnostic::error("cycle", message)
            .hint("put the value in a variable or parameter that they all read");
        self.diagnostics.push(self.nodes[group[0]].declaration.blame(cycle));
    }

    fn link_one(&mut self, index: usize) {
        let mut node = self.nodes[index].clone();
        let origin = node.declaration.origin();
        let mut found = Vec::new();
        node.written =
            resolve(self.nodes(), &node.declaration.body, &origin, &mut found, &mut node.reads);
        let resource_type = node.declaration.resource_type();
        if let Some(known) = resource_type {
            let has_recipe = node.is_delegated || matches!(known.kind, Kind::Provisioned(_));
            node.written =
                schema::conform_for(known, has_recipe, &node.written, &origin, &mut found);
            let mut written = node.written.get("properties").and_then(Value::as_object).cloned();
            if let Some((custom, properties)) =
                node.declaration.custom.as_ref().zip(written.as_mut())
            {
                let is_base = |key: &str| known.shape.property(key).is_some();
                *properties = custom.schema.conform(
                    properties,
                    &is_base,
                    &origin.child("properties"),
                    &mut found,
                );
            }
            let early = std::mem::replace(&mut node.properties, written.unwrap_or_default());
            node.properties.extend(early);
            if node.written.get("tags").is_some_and(Value::has_secret) {
                let secret = Diagnostic::error("secret", "a tag cannot be a secret");
                found.push(
                    secret
                        .hint("tags are shown to anyone; use a plain value")
                        .at(origin.child("tags").location()),
                );
            }
        }
        // An environment's own faults are reported when it is read.
        if node.declaration.kind() != Some(Kind::Environment) {
            self.diagnostics.extend(found.into_iter().map(|it| node.declaration.blame(it)));
        }
        if let Some(known) = resource_type.filter(|_| node.is_delegated) {
            self.provision(&mut node, known, Flavour::Plain);
        }
        match resource_type.map(|known| (known, known.kind)) {
            Some((known, Kind::Provisioned(flavour))) => self.provision(&mut node, known, flavour),
            Some((known, Kind::Secrets)) if known.generation == Generation::Older => {
                node.secrets = listed_secrets(&node.properties)
            }
            Some((_, Kind::Environment)) => {
                drop(node.properties.insert("recipes".to_owned(), self.world.recipes.listed()))
            }
            Some((known, Kind::DaprComponent)) => {
                node.properties
                    .insert("componentName".to_owned(), node.id.id.name().to_lowercase().into());
                self.provision(&mut node, known, Flavour::Plain);
            }
            _ => {}
        }
        node.is_linked = true;
        self.nodes[index] = node;
    }
}

fn listed_secrets(properties: &Object) -> Object {
    let kind = properties.get("type").cloned().unwrap_or_else(|| "generic".into());
    let entries = properties.get("data").and_then(Value::as_object).into_iter().flatten();
    let data: Object = entries
        .map(|(key, entry)| {
            let part = |name, default: Value| entry.get(name).cloned().unwrap_or(default);
            (key.clone(), value!({ "value": part("value", Value::Null), "encoding": part("encoding", "raw".into()) }))
        })
        .collect();
    Object::from([("type".to_owned(), kind), ("data".to_owned(), data.into())])
}

//! Links the resources of one scope: resolves what they read of each other, runs their recipes,
//! and reads the result into the portable model.
//!
//! After this, the only deferred values left are [`crate::Output`]s, which platforms supply.

mod calls;
mod datastores;
mod linker;
mod node;
mod predecessors;
mod provision;
mod resolve;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use linker::Linker;
pub(crate) use node::Nodes;
use node::node_key;
pub use node::{Node, descend};
pub use predecessors::Predecessor;
use radii_template::{Diagnostic, Location, Lookup, Object, Origin, Reference, Value};
use resolve::source_id;

use crate::{Application, Declaration, ResourceId, Scope, ScopedId, read};

/// What linking needs from outside the scope.
pub struct World<'a> {
    /// The linked environment, when the scope is an application's.
    pub outer: Option<&'a Linked>,
    pub recipes: &'a mut dyn Recipes,
    /// The name that `hosts.<key>` gives for a short host name.
    pub qualify: &'a dyn Fn(&str) -> String,
    /// Fills in the outputs of the last deploy. Used only where a resource's shape needs them.
    pub settle: &'a dyn Fn(&Value) -> Value,
    /// Lower-case ids that are taken to exist although they cannot be looked up, as offline.
    pub assumed: &'a HashSet<String>,
    /// Some resources could not be evaluated, so a name that is missing may yet appear.
    pub is_unsure: bool,
}

pub trait Recipes {
    /// `None` if the recipe cannot run; `diagnostics` then says why.
    fn run(
        &mut self,
        call: &RecipeCall<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<RecipeRun>;

    /// Whether the environment has a recipe for this type, which wins over our own rendering.
    fn has_own(&self, resource_type: &str) -> bool;

    /// The environment's effective recipes, in the form of the older `recipes` property.
    fn listed(&self) -> Value;
}

pub struct RecipeCall<'a> {
    pub declaration: &'a Declaration,
    pub properties: &'a Object,
    /// Each connection's source, whole.
    pub connections: Object,
    /// It is declared within a recipe for its own type, so it has the built-in meaning.
    pub is_nested: bool,
}

pub struct RecipeRun {
    pub resources: Vec<Declaration>,
    pub result: Value,
    pub result_origin: Origin,
    /// False if some of its resources wait for a value.
    pub is_complete: bool,
}

#[derive(Debug)]
pub struct Linked {
    pub application: Application,
    /// From each resource to those that it connects to, routes to, mounts, reads or names.
    pub edges: BTreeMap<ResourceId, BTreeSet<ScopedId>>,
    /// What each resource is told to wait for.
    pub predecessors: BTreeMap<ResourceId, Vec<Predecessor>>,
    /// Resources whose shape waits for a value, and where. They are in `application` as far as they
    /// could be read.
    pub waiting: BTreeMap<ResourceId, Location>,
    pub diagnostics: Vec<Diagnostic>,
    nodes: IndexMap<String, Node>,
    /// Where the vendors' resources are in `nodes`, which has them by their aliases.
    natives: HashMap<String, usize>,
}

/// `head` declares the application or environment itself.
pub fn link<'a>(
    scope: &'a Scope,
    head: &'a Declaration,
    members: Vec<Declaration>,
    world: World<'a>,
) -> Linked {
    let mut linker = Linker {
        scope,
        group: head.id.group(),
        world,
        nodes: IndexMap::new(),
        diagnostics: Vec::new(),
        within: Vec::new(),
    };
    linker.link_all([head.clone()].into_iter().chain(members).collect(), None);

    let shared = linker.world.outer.map(|outer| &outer.application);
    let input = read::Input {
        nodes: linker.nodes(),
        shared,
        is_unsure: linker.world.is_unsure,
        settle: linker.world.settle,
    };
    let empty =
        Application { at: head.at.clone(), ..Application::empty(scope.clone(), head.id.clone()) };
    let read::Reading { application, edges, waiting, diagnostics } = read::read(&input, empty);
    let Linker { nodes, diagnostics: mut all, world, .. } = linker;
    all.extend(diagnostics);
    let natives = nodes.values().enumerate().filter(|(_, it)| it.declaration.native.is_some());
    let natives = natives.map(|(index, it)| (it.id.id.key().to_owned(), index)).collect();
    let predecessors = BTreeMap::new();
    let mut linked =
        Linked { application, edges, predecessors, waiting, diagnostics: all, nodes, natives };
    linked.find_calls(world.outer, world.qualify);
    linked.predecessors = linked.find_predecessors();
    linked
}

impl Linked {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        let key = node_key(id);
        self.nodes.get(&key).or_else(|| Some(self.nodes.get_index(*self.natives.get(&key)?)?.1))
    }

    /// `None` if the reference is not to a resource of this scope.
    pub fn lookup(&self, reference: &Reference) -> Option<Lookup> {
        Some(self.node(source_id(reference)?)?.answer(reference))
    }

    /// The resource that the user declared, which is `id` itself unless a recipe made it.
    pub fn declared<'a>(&'a self, mut id: &'a ResourceId) -> &'a ResourceId {
        while let Some(maker) = self.node(id.key()).and_then(|node| node.made_by.as_ref()) {
            id = maker;
        }
        id
    }
}

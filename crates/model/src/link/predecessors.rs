//! Works out what each resource is told to wait for, by `dependsOn` or a batch.

use std::collections::{BTreeMap, HashMap};

use super::{Linked, Node};
use crate::ResourceId;
use crate::schema::Kind;

/// A resource of the same scope that comes before another.
#[derive(Debug)]
pub struct Predecessor {
    pub id: ResourceId,
    /// One of the two is a gateway, or part of one.
    pub has_gateway: bool,
}

impl Linked {
    /// What a recipe made stands with the resource that it was made for, on either side.
    pub(super) fn find_predecessors(&self) -> BTreeMap<ResourceId, Vec<Predecessor>> {
        let mut makings: HashMap<&ResourceId, Vec<&Node>> = HashMap::new();
        for node in self.nodes() {
            for maker in self.with_makers(node).skip(1) {
                makings.entry(&maker.id.id).or_default().push(node);
            }
        }
        let is_gateway =
            |node| self.with_makers(node).any(|it| it.declaration.kind() == Some(Kind::Gateway));
        // The platform orders the objects of the application or environment itself.
        let is_member = |node: &&Node| node.id.id != self.application.id;

        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for node in self.nodes().filter(is_member) {
            let named = node.declaration.waits_for.iter().chain(&node.makers_wait_for);
            for first in named.filter_map(|id| self.node(id)).filter(is_member) {
                let has_gateway = is_gateway(node) || is_gateway(first);
                let mut edges = self.with_makers(node).filter_map(|it| self.edges.get(&it.id.id));
                // It also orders a gateway against its targets, and against those who read its URL.
                if has_gateway && edges.any(|targets| targets.contains(&first.id)) {
                    continue;
                }
                // A recipe that declares its own caller means that one resource by it.
                let is_own_maker = self.with_makers(node).any(|it| it.id == first.id);
                let made = makings.get(&first.id.id).filter(|_| !is_own_maker);
                let whole = made.into_iter().flatten().copied().chain([first]);
                all.entry(node.id.id.clone()).or_default().extend(
                    whole
                        .filter(|it| it.id != node.id)
                        .map(|it| Predecessor { id: it.id.id.clone(), has_gateway }),
                );
            }
        }
        all
    }

    /// The resources that must wait for one which is not there yet, with what their recipes made.
    pub fn blocked(&self) -> impl Iterator<Item = &Node> {
        self.nodes().filter(|node| self.with_makers(node).any(|it| it.declaration.is_blocked))
    }

    fn with_makers<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        std::iter::successors(Some(node), |it| self.node(it.made_by.as_ref()?.key()))
    }
}

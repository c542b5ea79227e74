//! Makes objects wait for each other where `dependsOn` or a batch says so of their resources.

use std::collections::{BTreeSet, HashMap, HashSet};

use radii_model::{Linked, Predecessor, ResourceId};
use radii_platform::{NativeObject, ObjectKey};
use radii_template::{Diagnostic, Severity};

use super::Work;
use crate::plan::order::{self, Wish};

/// Returns the objects that must become ready even where the command waits for nothing else.
pub(super) fn impose(
    linked: &Linked,
    objects: &mut [NativeObject],
    remarks: &mut Vec<Diagnostic>,
) -> BTreeSet<ObjectKey> {
    if linked.predecessors.is_empty() {
        return BTreeSet::new();
    }
    let mut positions: HashMap<ResourceId, Vec<usize>> = HashMap::new();
    for (position, object) in objects.iter().enumerate() {
        positions.entry(object.resource.clone()).or_default().push(position);
    }
    let (mut wishes, mut reasons) = (Vec::new(), Vec::new());
    for id in linked.predecessors.keys() {
        let Some(own) = positions.get(id) else { continue };
        // What a workload needs besides may be made meanwhile, and its peers may need that first.
        let running: Vec<_> =
            own.iter().copied().filter(|it| objects[*it].runs.is_some()).collect();
        let waiting = if running.is_empty() { own } else { &running };
        for first in nearest_with_objects(linked, id, &positions) {
            let start = wishes.len();
            for &from in waiting {
                let wish = |&to: &usize| Wish { from, to, yields_to_traffic: first.has_gateway };
                wishes.extend(positions[&first.id].iter().map(wish));
            }
            reasons.push((id, first, start..wishes.len()));
        }
    }

    let granted = order::grant(objects, &wishes);
    let mut awaited = BTreeSet::new();
    for (id, first, range) in reasons {
        let (kept, dropped): (Vec<_>, Vec<_>) = range.partition(|it| granted[*it]);
        awaited.extend(kept.iter().map(|it| objects[wishes[*it].to].key.clone()));
        if !dropped.is_empty() {
            // In ARM JSON, handing a gateway's URL to a module makes all in it wait for the gateway.
            let severity = if first.has_gateway { Severity::Note } else { Severity::Warning };
            let remark = not_kept(linked, id, linked.declared(&first.id), "which needs it here");
            remarks.extend(remark.map(|it| Diagnostic { severity, ..it }));
        }
    }
    awaited
}

/// A resource without objects passes on what it would wait for.
fn nearest_with_objects<'a>(
    linked: &'a Linked,
    id: &'a ResourceId,
    positions: &HashMap<ResourceId, Vec<usize>>,
) -> Vec<&'a Predecessor> {
    let (mut found, mut seen, mut next) = (Vec::new(), HashSet::from([id]), vec![id]);
    while let Some(id) = next.pop() {
        let direct = linked.predecessors.get(id).into_iter().flatten();
        for first in direct.filter(|it| seen.insert(&it.id)) {
            match positions.contains_key(&first.id) {
                true => found.push(first),
                false => next.push(&first.id),
            }
        }
    }
    found
}

/// Scopes are applied one after the other, so nothing can wait for a later one.
pub(super) fn across_scopes(works: &[Work]) -> Vec<Diagnostic> {
    let mut homes: HashMap<&str, Vec<(usize, &ResourceId)>> = HashMap::new();
    for (position, work) in works.iter().enumerate().skip(1) {
        for resource in &work.resources {
            homes.entry(resource.id.key()).or_default().push((position, &resource.id));
        }
    }
    let mut warnings = Vec::new();
    for (position, work) in works.iter().enumerate().rev().skip(1) {
        let application = work.scope.application().map(|_| &work.head);
        for resource in work.resources.iter().chain(application).filter(|it| it.is_fresh()) {
            let outside = resource.waits_for.iter().filter(|id| work.linked.node(id).is_none());
            let found = outside.filter_map(|id| homes.get(&*id.to_lowercase())?.first());
            for (home, first) in found.filter(|(home, _)| *home > position) {
                let cause = format!("since {} is deployed later", works[*home].scope);
                warnings.extend(not_kept(&work.linked, &resource.id, first, &cause));
            }
        }
    }
    warnings
}

/// A note for each resource that a plan leaves out only because of another.
pub(super) fn held_back(work: &Work) -> impl Iterator<Item = Diagnostic> {
    let behind = work.waiting.keys().filter(|id| !work.linked.waiting.contains_key(id));
    let nodes = behind.filter_map(|id| work.linked.node(id.key()));
    nodes.filter(|node| node.made_by.is_none()).map(|node| {
        let name = node.id.id.name();
        let message = format!("`{name}` is planned during the deploy, after what it waits for");
        node.declaration.blame(Diagnostic::note("order", message))
    })
}

fn not_kept(
    linked: &Linked,
    id: &ResourceId,
    first: &ResourceId,
    cause: &str,
) -> Option<Diagnostic> {
    let declared = linked.node(linked.declared(id).key()).filter(|it| it.id.id != *first)?;
    let message =
        format!("`{}` cannot wait for `{}`, {cause}", declared.id.id.name(), first.name());
    let hint = "drop the dependency, or deploy the two from separate files";
    Some(declared.declaration.blame(Diagnostic::warning("order", message).hint(hint)))
}

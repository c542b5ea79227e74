//! Walking every scope, and turning what was found into an [`Evaluation`].

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use indexmap::IndexMap;
use petgraph::algo::toposort;
use petgraph::graph::DiGraph;

use super::ids::Target;
use super::member::Content;
use super::reads::Found;
use super::scope::{Entry, suggestion};
use super::{Evaluation, Evaluator, Flow, MemberId, Postponed, ScopeId};
use crate::{Declaration, Diagnostic, Expr, Object, Origin, Source, Template, Value};

#[derive(Default)]
struct Walk {
    /// Indexes of the evaluator's resources with their members, in the order of declaration.
    order: Vec<(usize, MemberId)>,
    /// The members that are deployed, existing or postponed.
    nodes: HashMap<MemberId, Node>,
    postponed: Vec<Postponed>,
    errors: Vec<usize>,
}

#[derive(Default)]
struct Node {
    /// Its stretch of `order`: itself, or all that a module holds.
    resources: Range<usize>,
    needs: Vec<MemberId>,
    /// Those of its needs that a `dependsOn` or a batch asks for.
    stated: Vec<MemberId>,
    /// Its `dependsOn` names a loop whose length is deferred.
    waiting: bool,
    /// It is postponed, or holds something that is.
    incomplete: bool,
}

/// What one member waits for.
#[derive(Default)]
struct Awaited {
    /// Of the walk's order.
    stretches: Vec<Range<usize>>,
    /// Some of it is postponed.
    blocked: bool,
    steps: usize,
}

impl<'a> Evaluator<'a> {
    pub(super) fn run(
        &mut self,
        template: &'a Template,
        parameters: &'a Object,
    ) -> Flow<Evaluation> {
        let entry = Entry {
            module: None,
            outer: None,
            target: Target::root(template.scope, &self.azure),
            deployment_name: self.host.deployment_name().into(),
            path: String::new(),
            arguments: None,
            chain: Vec::new(),
            extension_configs: &Value::Null,
        };
        let root = self.enter(template, entry)?;
        for (name, value) in parameters {
            self.give(root, name, value)?;
        }
        let mut walk = Walk::default();
        self.walk(root, &mut walk)?;
        self.refuse_cycles(&walk);
        self.link(&walk)?;
        let outputs = self.outputs(root)?.as_object().cloned().unwrap_or_default();
        let around = &self.scopes[root].surroundings;
        let origins = template.outputs.iter().map(|(name, output)| {
            (name.clone(), Origin::of(&output.value, &output.location, around))
        });
        let counted: BTreeSet<_> =
            [&walk.errors, &self.trail.errors, &self.warnings].into_iter().flatten().collect();
        Ok(Evaluation {
            output_origins: origins.collect(),
            diagnostics: counted
                .into_iter()
                .map(|index| self.diagnostics[*index].clone())
                .collect(),
            resources: walk
                .order
                .iter()
                .map(|(index, _)| std::mem::take(&mut self.resources[*index]))
                .collect(),
            postponed: walk.postponed,
            outputs,
        })
    }

    fn walk(&mut self, scope: ScopeId, walk: &mut Walk) -> Flow<()> {
        self.check_names(scope)?;
        for (index, declaration) in self.scopes[scope].template.resources.iter().enumerate() {
            let (group, of_loop) = self.aside(|this| this.group(scope, index))?;
            walk.errors.extend(&of_loop.errors);
            let Some(members) = group else {
                if of_loop.errors.is_empty() {
                    let symbol = format!("{}{}", self.scopes[scope].path, declaration.symbol);
                    walk.postponed
                        .push(Postponed { symbol, location: declaration.location.clone() });
                }
                continue;
            };
            let batch = self.batch_size(scope, declaration)?;
            let mut deployed = Vec::new();
            for member in members {
                let earlier = batch.and_then(|size| {
                    deployed.chunks(size).nth((deployed.len() / size).checked_sub(1)?)
                });
                if self.visit(member, &of_loop.reads, earlier.unwrap_or_default(), walk)? {
                    deployed.push(member);
                }
            }
        }
        self.outputs(scope)?;
        Ok(())
    }

    fn batch_size(&mut self, scope: ScopeId, declaration: &'a Declaration) -> Flow<Option<usize>> {
        let Some(expr) = &declaration.batch_size else { return Ok(None) };
        let value = self.shape(expr, self.env(scope))?;
        let size =
            value.as_i64().and_then(|size| usize::try_from(size).ok()).filter(|size| *size > 0);
        let size = if value.is_deferred() { Some(1) } else { size };
        self.recover(
            scope,
            &expr.location,
            size.ok_or_else(|| "a batch size must be an int of at least 1".into()),
        )
    }

    /// Returns whether the member takes part in the deployment.
    fn visit(
        &mut self,
        member: MemberId,
        read_by_loop: &[MemberId],
        batch_before: &[MemberId],
        walk: &mut Walk,
    ) -> Flow<bool> {
        let declaration = self.members[member].declaration;
        let (content, trail) = self.aside(|this| {
            if this.presence(member)? == Some(false) {
                return Ok(None);
            }
            let content = this.content(member)?;
            if content.is_some() {
                for dependency in &declaration.depends_on {
                    this.depend(member, dependency)?;
                }
            }
            Ok(Some(content))
        })?;
        walk.errors.extend(&trail.errors);
        let Some(content) = content else { return Ok(false) };
        let (first, postponed) = (walk.order.len(), walk.postponed.len());
        match content {
            Some(Content::Resource(index)) => walk.order.push((index, member)),
            Some(Content::Module(scope)) => self.deeper(|this| this.walk(scope, walk))?,
            None if !trail.errors.is_empty() => return Ok(false),
            None => walk.postponed.push(Postponed {
                symbol: self.symbol(member),
                location: declaration.location.clone(),
            }),
        }
        // The faults of these are on the trail already.
        let ((), stated) = self.aside(|this| {
            declaration.waits_for.iter().try_for_each(|dependency| this.depend(member, dependency))
        })?;
        let (waiting, stated) = (stated.waiting, [batch_before, &stated.reads].concat());
        let needs = [read_by_loop, batch_before, &trail.reads].concat();
        self.budget.spend(needs.len())?;
        let incomplete = walk.postponed.len() > postponed;
        walk.nodes.insert(
            member,
            Node { resources: first..walk.order.len(), needs, stated, waiting, incomplete },
        );
        Ok(true)
    }

    /// Puts one entry of `dependsOn` on the trail.
    fn depend(&mut self, member: MemberId, expr: &'a Expr) -> Flow<()> {
        let env = self.members[member].env;
        let keys = match self.shape(expr, env)? {
            Value::Array(keys) => keys,
            key => vec![key],
        };
        for key in keys.iter().filter(|key| !key.is_deferred()) {
            let text = key.as_str().ok_or_else(|| {
                format!("a dependency must be a plain string, but this is {}", key.kind()).into()
            });
            let found = text.and_then(|text| self.find(env.scope, text));
            match self.recover(env.scope, &expr.location, found)? {
                Some(Found::Members(members) | Found::Loop(members)) => {
                    self.trail.reads.extend(members)
                }
                Some(Found::Nothing) if !self.has_unnamed(env.scope)? => {
                    let symbols = self.scopes[env.scope].tables.symbols.keys();
                    let hint = suggestion(
                        &key.to_string(),
                        symbols,
                        "name a resource of this template, or drop the dependency",
                    );
                    let error = Diagnostic::error(
                        "unknown-dependency",
                        format!("the template has no resource `{key}` to depend on"),
                    );
                    self.report(env.scope, &expr.location, error.hint(hint));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn refuse_cycles(&mut self, walk: &Walk) {
        let edges = (0..self.members.len()).filter_map(|from| Some((from, walk.nodes.get(&from)?)));
        let edges = edges
            .flat_map(|(from, node)| node.needs.iter().map(move |to| (from as u32, *to as u32)));
        let Err(cycle) = toposort(&DiGraph::<(), ()>::from_edges(edges), None) else { return };
        let member = &self.members[cycle.node_id().index()];
        let error = Diagnostic::error(
            "BCP080",
            format!("`{}` is part of a cycle of dependencies", member.key),
        );
        let (scope, location) = (member.env.scope, &member.declaration.location);
        self.report(scope, location, error.hint("drop one `dependsOn` or reference of the cycle"));
    }

    /// Turns each resource's needs, and those of the modules around it, into ids.
    fn link(&mut self, walk: &Walk) -> Flow<()> {
        let resources = || walk.order.iter().map(|(index, _)| &self.resources[*index]);
        let mut deployed: IndexMap<_, _> = resources()
            .filter(|resource| !resource.existing)
            .map(|resource| (resource.id.to_lowercase(), resource.id.clone()))
            .collect();
        deployed.sort_by(|_, left, _, right| left.cmp(right));
        let rank = |id: &str| deployed.get_index_of(&id.to_lowercase());
        let ranks: Vec<_> = resources().map(|resource| rank(&resource.id)).collect();
        for (&(index, member), own) in walk.order.iter().zip(&ranks) {
            let ranked = |stretches: Vec<Range<usize>>| {
                Vec::from_iter(stretches.into_iter().flat_map(|it| &ranks[it]).flatten().copied())
            };
            let ids = |mut ranks: Vec<usize>| {
                ranks.sort_unstable();
                ranks.dedup();
                let others = ranks.into_iter().filter(|rank| Some(*rank) != *own);
                Vec::from_iter(others.map(|rank| deployed[rank].clone()))
            };
            let Awaited { stretches, steps, .. } = self.awaited(member, walk, |it| &it.needs);
            self.budget.spend(steps)?;
            let mut needed = ranked(stretches);
            for reference in self.resources[index].body.references() {
                if let Source::Resource(id) | Source::Action { resource: id, .. } =
                    &reference.source
                {
                    needed.extend(rank(id));
                }
            }
            let depends_on = ids(needed);
            depends_on.iter().try_for_each(|id| self.budget.spend(id.len() / 32))?;
            // These are among the others, and paid for with them.
            let Awaited { stretches, blocked, .. } = self.awaited(member, walk, |it| &it.stated);
            let waits_for = ids(ranked(stretches));
            let resource = &mut self.resources[index];
            (resource.depends_on, resource.waits_for) = (depends_on, waits_for);
            resource.blocked = blocked;
        }
        Ok(())
    }

    fn awaited(&self, member: MemberId, walk: &Walk, needs: fn(&Node) -> &[MemberId]) -> Awaited {
        let enclosing = |inner: &MemberId| self.scopes[self.members[*inner].env.scope].module;
        let mut sources: Vec<MemberId> = std::iter::successors(Some(member), enclosing).collect();
        let (mut seen, mut awaited) = (HashSet::new(), Awaited::default());
        while let Some(source) = sources.pop() {
            let Some(node) = walk.nodes.get(&source) else { continue };
            awaited.blocked |= node.waiting;
            awaited.steps += needs(node).len();
            for &need in needs(node).iter().filter(|need| seen.insert(**need)) {
                let Some(needed) = walk.nodes.get(&need) else { continue };
                awaited.steps += needed.resources.len();
                awaited.blocked |= needed.incomplete;
                awaited.stretches.push(needed.resources.clone());
                // What deploys nothing itself passes on what it waits for.
                if walk.order[needed.resources.clone()]
                    .iter()
                    .all(|(index, _)| self.resources[*index].existing)
                {
                    sources.push(need);
                }
            }
        }
        awaited
    }
}

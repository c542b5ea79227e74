//! What a resource or module waits for: whatever it names, directly or through variables.

use std::collections::HashSet;

use indexmap::IndexMap;
use radii_template::Part;

use super::*;
use crate::bind::{Binding, Local};
use crate::syntax::Deployed;

/// The name of a resource, of a module, or of a variable that reads one.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    symbol: SymbolId,
    /// Only one that is the same throughout the declaration, and known before it deploys.
    index: Option<&'a syntax::Expr>,
    span: Span,
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn dependencies(&mut self, id: SymbolId, deployed: &'a Deployed) -> Vec<Expr> {
        let symbols = &self.names.symbols;
        let source = deployed.repeat.as_ref().map(|header| &header.source);
        let span = symbols[id].declaration.name.span;
        let mut waiting = Vec::from_iter(symbols[id].nested_in.map(|symbol| Mention {
            symbol,
            index: None,
            span,
        }));
        for expr in source.into_iter().chain(&deployed.condition).chain([&deployed.body]) {
            self.find_mentions(expr, source.map(|source| source.id), &mut waiting);
        }
        self.keys_of(waiting)
    }

    pub(super) fn stated_dependencies(&mut self, deployed: &'a Deployed) -> Vec<Expr> {
        let mut waiting = Vec::new();
        if let Some(list) = deployed.property("dependsOn") {
            let own_loop = deployed.repeat.as_ref().map(|header| header.source.id);
            self.find_mentions(list, own_loop, &mut waiting);
        }
        self.keys_of(waiting)
    }

    fn keys_of(&mut self, mut waiting: Vec<Mention<'a>>) -> Vec<Expr> {
        let (mut found, mut variables) = (IndexMap::new(), HashSet::new());
        // A queue, so that a long chain of variables does not deepen the stack.
        for next in 0.. {
            let Some(&mention) = waiting.get(next) else { break };
            let Mention { symbol, index, .. } = mention;
            if self.checked.targets[symbol].is_some() {
                let text = index.map(|index| index.span.text(&self.checked.unit.source.text));
                found.entry((symbol, text)).or_insert(mention);
            } else if variables.insert(symbol) {
                waiting.extend(self.mentions.get(&symbol).into_iter().flatten());
            }
        }
        let in_whole_loop =
            |one: &&Mention| one.index.is_some() && found.contains_key(&(one.symbol, None));
        let wanted = found.values().filter(|one| !in_whole_loop(one));
        wanted
            .map(|one| self.part(one.symbol, one.index, Part::Key, &self.locate(one.span)))
            .collect()
    }

    /// Fills [`Lowerer::mentions`], so that no variable is searched once for each of its users.
    pub(super) fn find_mentions_in_variables(&mut self) {
        // A short list replaces its variable. Copying long ones could take quadratic time.
        const SHORT: usize = 16;
        for &variable in
            self.names.order.iter().filter(|&&id| self.checked.facts[id].reads_resources)
        {
            let Some(value) = self.names.symbols[variable].value() else { continue };
            let (mut direct, mut seen) = (Vec::new(), HashSet::new());
            self.find_mentions(value, None, &mut direct);
            let expanded = direct.iter().flat_map(|one| match self.mentions.get(&one.symbol) {
                Some(inner) if inner.len() <= SHORT => inner.as_slice(),
                _ => std::slice::from_ref(one),
            });
            let distinct =
                expanded.filter(|one| seen.insert((one.symbol, one.index.map(|index| index.id))));
            self.mentions.insert(variable, distinct.copied().collect());
        }
    }

    fn find_mentions(
        &self,
        expr: &'a syntax::Expr,
        own_loop: Option<NodeId>,
        found: &mut Vec<Mention<'a>>,
    ) {
        let Some((symbol, index)) = self.names.named(expr) else {
            if !matches!(self.names.bindings[expr.id], Binding::Function(function) if function.name == "nameof")
            {
                expr.each_child(&mut |child| self.find_mentions(child, own_loop, found));
            }
            return;
        };
        let before = found.len();
        if let Some(index) = index {
            self.find_mentions(index, own_loop, found);
        }
        let is_inner = |local: &Local| Some(local.owner) != own_loop;
        let index = index
            .filter(|index| found.len() == before && !self.names.reads_local(index, &is_inner));
        if self.checked.targets[symbol].is_some() || self.checked.facts[symbol].reads_resources {
            found.push(Mention { symbol, index, span: expr.span });
        }
    }
}

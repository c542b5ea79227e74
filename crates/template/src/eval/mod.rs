//! The one evaluator: a template and its parameters in, resources and outputs out.
//!
//! It is pure, and lazy: each parameter, variable, name and body is computed once, when first
//! needed, so declarations may come in any order. An error is recorded and its expression becomes
//! unknown, so one run finds every error. Only a limit stops the run.

mod ambient;
mod assemble;
mod calls;
mod conform;
mod declared;
mod expression;
mod host;
mod ids;
mod member;
mod memo;
mod reads;
mod scope;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use typed_arena::Arena;

pub use host::{AzureScope, Evaluation, Extension, Host, Offline, Postponed, Resource, Unnamed};
pub(crate) use member::key_vault_secret;
use member::{Identity, Member, MemberId};
use memo::Trail;
use scope::{Binding, Env, Scope, ScopeId};

use crate::functions::Fault;
use crate::value::Budget;
use crate::{Diagnostic, Expr, Location, Object, Template, Value, limits};

/// Evaluates a template. Parameter names match in any letter case.
pub fn evaluate(template: &Template, parameters: &Object, host: &mut dyn Host) -> Evaluation {
    run(template, parameters, host, false)
}

/// What a template may declare under any parameters, for checking bodies. Every parameter is
/// unknown, a deferred condition is taken to hold, and a deferred loop of resources runs once.
pub fn survey(template: &Template) -> Evaluation {
    let unknown = template.parameters.keys().map(|name| (name.clone(), Value::unknown()));
    run(template, &unknown.collect(), &mut Offline, true)
}

fn run(
    template: &Template,
    parameters: &Object,
    host: &mut dyn Host,
    is_survey: bool,
) -> Evaluation {
    let (values, bindings, identities) = (Arena::new(), Arena::new(), Arena::new());
    let mut evaluator = Evaluator {
        azure: host.azure_scope(),
        host,
        is_survey,
        values: &values,
        bindings: &bindings,
        identities: &identities,
        budget: &Budget::default(),
        scopes: Vec::new(),
        members: Vec::new(),
        tables: HashMap::new(),
        by_id: HashMap::new(),
        resources: Vec::new(),
        invariants: HashMap::new(),
        diagnostics: IndexSet::new(),
        warnings: Vec::new(),
        trail: Trail::default(),
        depth: 0,
        lambda_variables: 0,
        calls: Vec::new(),
        speculations: 0,
        stopped_at: None,
    };
    evaluator.run(template, parameters).unwrap_or_else(|fault| {
        let (location, chain) =
            evaluator.stopped_at.unwrap_or_else(|| (template.location.clone(), Vec::new()));
        let diagnostic = limits::exceeded(fault.to_string()).at(location).chain(chain);
        Evaluation { diagnostics: vec![diagnostic], ..Evaluation::default() }
    })
}

/// Between the evaluator's own methods, an error is always [`Fault::Limit`]. Any other is turned
/// into a diagnostic by [`Evaluator::recover`], at the expression that caused it.
type Flow<T> = Result<T, Fault>;

struct Evaluator<'a> {
    host: &'a mut dyn Host,
    azure: AzureScope,
    /// See [`survey`].
    is_survey: bool,
    /// What is computed once lives here, so that reading a part of it copies nothing.
    values: &'a Arena<Value>,
    bindings: &'a Arena<Binding<'a>>,
    identities: &'a Arena<Identity>,
    budget: &'a Budget,
    scopes: Vec<Scope<'a>>,
    members: Vec<Member<'a>>,
    tables: HashMap<*const Template, Arc<Tables>>,
    /// The resources named so far, by id in lower case.
    by_id: HashMap<String, Vec<MemberId>>,
    /// In the order in which they were needed.
    resources: Vec<Resource>,
    /// Results that do not change from one iteration of a loop to the next.
    invariants: HashMap<(ScopeId, *const Expr), &'a Value>,
    /// Every error met. One counts only if it ends up on the trail.
    diagnostics: IndexSet<Diagnostic>,
    warnings: Vec<usize>,
    trail: Trail,
    depth: usize,
    lambda_variables: u32,
    /// The user functions being evaluated, each with `speculations` at its call.
    calls: Vec<(*const Expr, usize)>,
    /// How many branches that may not be taken enclose the current expression.
    speculations: usize,
    stopped_at: Option<(Location, Vec<Location>)>,
}

/// What every instance of one template shares.
struct Tables {
    /// Declarations by symbol.
    symbols: IndexMap<String, usize>,
    variables: Arc<IndexMap<String, Expr>>,
}

impl<'a> Evaluator<'a> {
    fn keep(&self, value: Value) -> &'a Value {
        self.values.alloc(value)
    }

    fn record(&mut self, scope: ScopeId, location: &Location, diagnostic: Diagnostic) -> usize {
        let chain = self.scopes[scope].surroundings.chain.clone();
        // Pays for the search for a near name. Running out is noticed at the next step.
        let _ = self.budget.spend(300 + diagnostic.message.len() / 16);
        self.diagnostics.insert_full(diagnostic.at(location.clone()).chain(chain)).0
    }

    fn report(&mut self, scope: ScopeId, location: &Location, diagnostic: Diagnostic) {
        let index = self.record(scope, location, diagnostic);
        self.trail.errors.push(index);
    }

    /// Reports a failure that is not a limit, and gives `None` for it.
    fn recover<T>(
        &mut self,
        scope: ScopeId,
        location: &Location,
        result: Flow<T>,
    ) -> Flow<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Fault::Invalid(message)) => {
                let hint = "correct the expression, or the value that reaches it";
                self.report(
                    scope,
                    location,
                    Diagnostic::error("invalid-expression", message).hint(hint),
                );
                Ok(None)
            }
            Err(limit) => {
                let chain = &self.scopes[scope].surroundings.chain;
                self.stopped_at.get_or_insert_with(|| (location.clone(), chain.clone()));
                Err(limit)
            }
        }
    }

    /// Runs one level of a recursion whose depth the template decides.
    fn deeper<T>(&mut self, level: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.budget.spend(1)?;
        if self.depth >= limits::EVALUATION_DEPTH {
            let limit = limits::EVALUATION_DEPTH;
            return Err(Fault::Limit(format!(
                "expressions wait for one another deeper than the limit of {limit} levels"
            )));
        }
        self.depth += 1;
        let result = limits::with_stack(|| level(self));
        self.depth -= 1;
        result
    }
}

//! The resources and modules of a scope: which exist, what they are called, and what they hold.

use std::ops::Range;

use super::expression::loop_length;
use super::ids::{self, Target};
use super::memo::{Slot, Subject};
use super::scope::{Bound, Entry};
use super::{Env, Evaluator, Extension, Flow, Resource, ScopeId, Unnamed};
use crate::functions::{self, Fault};
use crate::value::property;
use crate::{
    Declaration, Diagnostic, Expr, ExprKind, Module, Object, Origin, Source, Value, limits,
};

pub(super) type MemberId = usize;

/// The members that one declaration makes. `None` while its loop is deferred.
pub(super) type Group = Option<Range<MemberId>>;

/// One resource or module: a declaration, or one iteration of its loop.
pub(super) struct Member<'a> {
    pub declaration: &'a Declaration,
    pub env: Env<'a>,
    /// `symbol` or `symbol[index]`.
    pub key: String,
    presence: Slot<Option<bool>>,
    identity: Slot<Option<&'a Identity>>,
    pub content: Slot<Content>,
    /// A module as `reference` gives it.
    pub view: Option<&'a Value>,
}

/// What can be said of a member without evaluating its body.
pub(super) struct Identity {
    pub resource_type: String,
    pub api_version: String,
    pub extension: Option<Extension>,
    /// A string, or deferred.
    pub name: Value,
    /// With the symbol standing in for a deferred name.
    pub id: String,
    /// What `.id` gives.
    pub id_value: Value,
    target: Target,
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    /// An index of the evaluator's resources.
    Resource(usize),
    Module(ScopeId),
}

impl<'a> Evaluator<'a> {
    fn subject(&self, member: MemberId) -> Subject<'a> {
        let Member { declaration, env, .. } = self.members[member];
        Subject { scope: env.scope, name: &declaration.symbol, location: &declaration.location }
    }

    /// With the path of modules.
    pub(super) fn symbol(&self, member: MemberId) -> String {
        let Member { env, key, .. } = &self.members[member];
        format!("{}{key}", self.scopes[env.scope].path)
    }

    pub(super) fn group(&mut self, scope: ScopeId, index: usize) -> Flow<Group> {
        let declaration = &self.scopes[scope].template.resources[index];
        let subject = Subject { scope, name: &declaration.symbol, location: &declaration.location };
        let group = self.memo(
            subject,
            |this| &mut this.scopes[scope].groups[index],
            |this| this.expand(scope, declaration),
        )?;
        Ok(group.flatten())
    }

    fn expand(&mut self, scope: ScopeId, declaration: &'a Declaration) -> Flow<Group> {
        let env = self.env(scope);
        let Some(each) = &declaration.copy else {
            let member = self.add_member(declaration, env, declaration.symbol.clone())?;
            return Ok(Some(member..member + 1));
        };
        let source = self.shape(each.source.expr(), env)?;
        let is_deferred = source.is_deferred();
        if is_deferred && !self.is_survey {
            return Ok(None);
        }
        let length = if is_deferred { Ok(1) } else { loop_length(&each.source, &source) };
        let Some(length) = self.recover(scope, &each.source.expr().location, length)? else {
            return Ok(None);
        };
        let (source, first) = (self.keep(source), self.members.len());
        for position in 0..length {
            let (index, item) = if is_deferred {
                let unknown = self.keep(Value::unknown());
                (unknown, Some(unknown))
            } else {
                let item = source.as_array().map(|items| &items[position]);
                (self.keep(Value::Int(position as i64)), item)
            };
            let binding = self
                .bindings
                .alloc(env.bind(&each.name, Bound::Loop { index, item, of_resource: true }));
            self.add_member(
                declaration,
                env.with(binding),
                format!("{}[{position}]", declaration.symbol),
            )?;
        }
        Ok(Some(first..first + length))
    }

    fn add_member(
        &mut self,
        declaration: &'a Declaration,
        env: Env<'a>,
        key: String,
    ) -> Flow<MemberId> {
        if self.members.len() >= limits::RESOURCES {
            return Err(Fault::Limit(format!(
                "there are more than the limit of {} resources and modules",
                limits::RESOURCES
            )));
        }
        self.budget.spend(10 + (self.scopes[env.scope].path.len() + key.len()) / 4)?;
        let (presence, identity, content) = (Slot::Empty, Slot::Empty, Slot::Empty);
        self.members.push(Member {
            declaration,
            env,
            key,
            presence,
            identity,
            content,
            view: None,
        });
        Ok(self.members.len() - 1)
    }

    /// `None` while it is deferred.
    pub(super) fn condition(&mut self, expr: &'a Expr, env: Env<'a>) -> Flow<Option<bool>> {
        let value = self.shape(expr, env)?;
        if value.is_deferred() {
            return Ok(None);
        }
        self.recover(env.scope, &expr.location, functions::truth(&value))
    }

    /// Whether its condition holds. `None` while that is deferred.
    pub(super) fn presence(&mut self, member: MemberId) -> Flow<Option<bool>> {
        let Member { declaration, env, .. } = self.members[member];
        let Some(condition) = &declaration.condition else { return Ok(Some(true)) };
        Ok(self
            .memo(
                self.subject(member),
                |this| &mut this.members[member].presence,
                |this| this.condition(condition, env),
            )?
            .flatten()
            .or(self.is_survey.then_some(true)))
    }

    /// `None` while its type or scope is deferred.
    pub(super) fn identity(&mut self, member: MemberId) -> Flow<Option<&'a Identity>> {
        let identity = self.memo(
            self.subject(member),
            |this| &mut this.members[member].identity,
            |this| {
                let Some(identity) = this.identify(member)? else { return Ok(None) };
                this.budget.spend(identity.id.len() / 4)?;
                this.by_id.entry(identity.id.to_lowercase()).or_default().push(member);
                Ok(Some(&*this.identities.alloc(identity)))
            },
        )?;
        Ok(identity.flatten())
    }

    fn identify(&mut self, member: MemberId) -> Flow<Option<Identity>> {
        let Member { declaration, env, .. } = self.members[member];
        let (Some(resource_type), Some(api_version), Some((target, parent_id))) = (
            self.plain_text(&declaration.resource_type, env, "type")?,
            self.plain_text(&declaration.api_version, env, "API version")?,
            self.place(declaration, env)?,
        ) else {
            return Ok(None);
        };
        let extension = match declaration.extension.as_deref() {
            Some(alias) => self.extension(env.scope, alias)?,
            None => None,
        };
        let (name, qualifier) = self.name(member, extension.as_ref())?;
        let stand_in = || self.symbol(member).replace('/', "-");
        let host_id =
            extension.as_ref().filter(|_| !ids::is_microsoft(&resource_type)).and_then(|_| {
                let name = name.as_str().map_or_else(stand_in, str::to_owned);
                self.host.resource_id(&resource_type, &format!("{qualifier}{name}"))
            });
        let (id, id_value) = match (host_id, name.as_str()) {
            (Some(id), _) => (id.clone(), id.into()),
            (None, known) => {
                let depth = resource_type.matches('/').count();
                let names: Vec<Value> = match known {
                    Some(name) => name.split('/').map(Value::from).collect(),
                    None if depth == 1 => vec![name.clone()],
                    None => ids::segments(&name, depth, self.budget)?,
                };
                let id_value = ids::resource_id(parent_id.as_str().into(), &resource_type, &names);
                let Some(id_value) = self.recover(env.scope, &declaration.location, id_value)?
                else {
                    return Ok(None);
                };
                let id = id_value.as_str().map_or_else(
                    || format!("{parent_id}/providers/{resource_type}/{}", self.symbol(member)),
                    str::to_owned,
                );
                (id, id_value)
            }
        };
        Ok(Some(Identity { resource_type, api_version, extension, name, id, id_value, target }))
    }

    /// The name, and what goes before it in an id: a Kubernetes namespace.
    fn name(&mut self, member: MemberId, extension: Option<&Extension>) -> Flow<(Value, String)> {
        let Member { declaration, env, .. } = self.members[member];
        let kubernetes = extension.filter(|extension| extension.name == "kubernetes");
        let paths: &[&[&str]] = match (kubernetes, extension) {
            (Some(_), _) => &[&["metadata", "name"]],
            (None, Some(_)) => &[&["name"], &["alias"]],
            (None, None) => &[&["name"]],
        };
        let mut name = None;
        for path in paths {
            if name.is_none() {
                name = self.body_text(declaration, env, path)?;
            }
        }
        let name = match name {
            Some(name) => name,
            // Whether its type needs a name is for whoever knows the type to say.
            None if extension.is_some() || declaration.module.is_some() => {
                self.members[member].key.as_str().into()
            }
            None => {
                let error =
                    Diagnostic::error("BCP035", format!("`{}` has no `name`", declaration.symbol));
                self.report(env.scope, &declaration.location, error.hint("give it a name"));
                Value::unknown()
            }
        };
        let Some(kubernetes) = kubernetes else { return Ok((name, String::new())) };
        let own = self.body_text(declaration, env, &["metadata", "namespace"])?;
        let namespace = own.as_ref().or(kubernetes.config.get("namespace")).and_then(Value::as_str);
        Ok((
            name,
            namespace
                .filter(|text| !text.is_empty())
                .map(|text| format!("{text}/"))
                .unwrap_or_default(),
        ))
    }

    /// Text at a path of the body, evaluating no more of the body than it must.
    fn body_text(
        &mut self,
        declaration: &'a Declaration,
        env: Env<'a>,
        mut path: &[&str],
    ) -> Flow<Option<Value>> {
        let what = path.last().copied().unwrap_or_default();
        let mut expr = &declaration.body;
        while let (ExprKind::Object(properties), [key, rest @ ..]) = (&*expr.kind, path) {
            match expr.property(key) {
                Some(property) => (expr, path) = (&property.value, rest),
                None if properties.iter().all(|property| property.key.as_str().is_some()) => {
                    return Ok(None);
                }
                None => break,
            }
        }
        let mut value = self.owned(expr, env)?;
        for key in path {
            value = functions::call("tryGet", &[&value, &(*key).into()], self.budget)?;
        }
        let value = self.settle(value)?;
        if value.is_null() {
            return Ok(None);
        }
        Ok(Some(self.checked_text(value, expr, env, what)))
    }

    /// A string that may be shown, or a deferred value.
    fn checked_text(&mut self, value: Value, expr: &Expr, env: Env, what: &str) -> Value {
        let error = if value.has_secret() {
            Diagnostic::error(
                "secret-in-name",
                format!("a secret would show in the resource's {what}"),
            )
            .hint(format!("make the {what} from values that are not secure"))
        } else if what == "name" && value.as_str() == Some("") {
            Diagnostic::error("empty-name", "the resource's name is empty")
                .hint("give it a name, or check the parameter that supplies it")
        } else if value.is_deferred() || value.as_str().is_some() {
            return value;
        } else {
            Diagnostic::error(
                "BCP036",
                format!("a resource's {what} must be a string, but this is {}", value.kind()),
            )
            .hint("give a string")
        };
        self.report(env.scope, &expr.location, error);
        Value::unknown()
    }

    fn plain_text(&mut self, expr: &'a Expr, env: Env<'a>, what: &str) -> Flow<Option<String>> {
        let value = self.shape(expr, env)?;
        Ok(self.checked_text(value, expr, env, what).as_str().map(str::to_owned))
    }

    /// The scope that it deploys to, and the id that its own id starts with.
    fn place(
        &mut self,
        declaration: &'a Declaration,
        env: Env<'a>,
    ) -> Flow<Option<(Target, String)>> {
        let placement = &declaration.placement;
        let mut given = [None, None, None];
        for (text, expr) in given.iter_mut().zip([
            &placement.subscription_id,
            &placement.resource_group,
            &placement.scope,
        ]) {
            if let Some(expr) = expr {
                let Some(known) = self.plain_text(expr, env, "scope")? else { return Ok(None) };
                *text = Some(known).filter(|known| !known.is_empty());
            }
        }
        let [subscription, group, scope] = given;
        let target = self.scopes[env.scope].target.moved(subscription, group, &self.azure);
        Ok(Some(target.within(scope.as_deref())))
    }

    /// An extension's settings: the template's own, under those of the module's caller.
    pub(super) fn extension(&mut self, scope: ScopeId, alias: &str) -> Flow<Option<Extension>> {
        let extensions = &self.scopes[scope].template.extensions;
        let declared = property(extensions, alias)
            .ok_or_else(|| super::scope::undeclared("extension", alias, extensions.keys()))?;
        if declared.is_azure() {
            return Ok(None);
        }
        let mut config = match &declared.config {
            Some(config) => self.owned(config, self.env(scope))?,
            None => Object::new().into(),
        };
        if let (Value::Object(config), Some(Value::Object(given))) =
            (&mut config, self.scopes[scope].extension_configs.get(alias))
        {
            for (name, entry) in given {
                config.insert(name.clone(), self.argument(name, entry)?);
            }
        }
        Ok(Some(Extension { name: declared.name.to_lowercase(), config }))
    }

    /// What one `{ value }` or `{ reference }` entry passes.
    fn argument(&mut self, name: &str, entry: &Value) -> Flow<Value> {
        self.budget.read(entry)?;
        if entry.is_deferred() {
            return functions::call("tryGet", &[entry, &"value".into()], self.budget);
        }
        match entry.get("reference").or(entry.get("keyVaultReference")) {
            Some(reference) => Ok(key_vault_secret(reference)),
            None if entry.as_object().is_some() => {
                Ok(entry.get("value").cloned().unwrap_or_default())
            }
            None => Err(format!(
                "`{name}` must be passed as an object with `value`, but is {}",
                entry.kind()
            )
            .into()),
        }
    }

    /// Its body, or the inside of a module. `None` unless it is known to be deployed.
    pub(super) fn content(&mut self, member: MemberId) -> Flow<Option<Content>> {
        if self.presence(member)? != Some(true) {
            return Ok(None);
        }
        let Some(identity) = self.identity(member)? else { return Ok(None) };
        let Identity { resource_type, extension, name, .. } = identity;
        let unnamed = Unnamed { resource_type, extension: extension.as_ref(), name };
        if !name.is_known()
            && self.members[member].declaration.module.is_none()
            && self.host.awaits_name(&unnamed, &self.resources)
        {
            return Ok(None);
        }
        self.memo(
            self.subject(member),
            |this| &mut this.members[member].content,
            |this| match &this.members[member].declaration.module {
                Some(module) => this.open(member, identity, module).map(Content::Module),
                None => this.declare(member, identity).map(Content::Resource),
            },
        )
    }

    fn declare(&mut self, member: MemberId, identity: &Identity) -> Flow<usize> {
        let Member { declaration, env, .. } = self.members[member];
        let body = self.owned(&declaration.body, env)?;
        let symbol = self.symbol(member);
        self.resources.push(Resource {
            resource_type: identity.resource_type.clone(),
            api_version: identity.api_version.clone(),
            extension: identity.extension.clone(),
            name: identity.name.as_str().map_or_else(|| symbol.replace('/', "-"), str::to_owned),
            name_known: identity.name.is_known(),
            id: identity.id.clone(),
            existing: declaration.existing,
            body: self.budget.admit(body)?,
            origin: Origin::of(
                &declaration.body,
                &declaration.location,
                &self.scopes[env.scope].surroundings,
            ),
            symbol,
            ..Resource::default()
        });
        Ok(self.resources.len() - 1)
    }

    fn open(&mut self, member: MemberId, identity: &Identity, module: &'a Module) -> Flow<ScopeId> {
        let Member { declaration, env, .. } = self.members[member];
        let around = self.scopes[env.scope].surroundings.clone();
        if around.chain.len() >= limits::MODULE_DEPTH {
            return Err(Fault::Limit(format!(
                "modules are nested deeper than the limit of {} levels",
                limits::MODULE_DEPTH
            )));
        }
        let mut optional = |expr: &'a Option<Expr>| {
            expr.as_ref().map_or(Ok(&Value::Null), |expr| self.kept(expr, env))
        };
        let (arguments, extension_configs) =
            (optional(&module.parameters)?, optional(&module.extension_configs)?);
        let entry = Entry {
            module: Some(member),
            outer: module.outer_scope.then_some(env),
            target: identity.target.clone(),
            deployment_name: identity.name.clone(),
            path: format!("{}.", self.symbol(member)),
            arguments: module
                .parameters
                .as_ref()
                .map(|expr| Origin::of(expr, &expr.location, &around)),
            chain: std::iter::once(&declaration.location).chain(&around.chain).cloned().collect(),
            extension_configs,
        };
        let scope = self.enter(&module.template, entry)?;
        let entries = match arguments {
            Value::Object(entries) => {
                entries.iter().map(|(name, entry)| (name, Ok(entry.clone()))).collect()
            }
            Value::Null => Vec::new(),
            // Which parameters are given is not known yet, so each one waits.
            other => {
                let entry = |name: &String| {
                    functions::call(functions::INDEX, &[other, &name.into()], self.budget)
                };
                module.template.parameters.keys().map(|name| (name, entry(name))).collect()
            }
        };
        for (name, entry) in entries {
            let value = entry.and_then(|entry| self.argument(name, &entry));
            let value = self
                .recover(env.scope, &declaration.location, value)?
                .unwrap_or_else(Value::unknown);
            self.give(scope, name, self.keep(value))?;
        }
        Ok(scope)
    }
}

/// The secret that `{ keyVault: { id }, secretName, secretVersion }` names.
pub(crate) fn key_vault_secret(reference: &Value) -> Value {
    let text = |value: Option<&Value>| value.and_then(Value::as_str).map(str::to_owned);
    let vault = text(reference.get("keyVault").and_then(|vault| vault.get("id")));
    let (Some(vault), Some(name)) = (vault, text(reference.get("secretName"))) else {
        return Value::unknown().into_secret();
    };
    let version = match reference.get("secretVersion") {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(version)) => format!("/{version}"),
        Some(_) => return Value::unknown().into_secret(),
    };
    let resource = format!("{vault}/secrets/{name}{version}");
    Value::reference(Source::Action { resource, name: "getSecret".into() }, ["value"])
}

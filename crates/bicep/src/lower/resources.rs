//! Resources and modules to the template's declarations.

use radii_template::{Declaration, Module, Part, TargetScope, read_template};

use super::*;
use crate::bind::Binding;
use crate::check::{Target, Ty};
use crate::session::Compiled;
use crate::syntax::{Deployed, Entry, ExprKind as Written};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn deployed(
        &mut self,
        id: SymbolId,
        deployed: &'a Deployed,
        own_scope: TargetScope,
    ) -> Option<Declaration> {
        let symbol = &self.names.symbols[id];
        let decorations = &self.checked.facts[id].decorations;
        let type_at = self.locate(deployed.target.span);
        let mut declaration = Declaration {
            symbol: symbol.name.clone(),
            location: self.locate(symbol.declaration.name.span),
            existing: deployed.existing,
            copy: deployed.repeat.as_ref().map(|header| self.each(header)),
            condition: self.condition(id),
            placement: self.placement(id, own_scope),
            depends_on: self.dependencies(id, deployed),
            waits_for: self.stated_dependencies(deployed),
            metadata: decorations.all_metadata(),
            ..Declaration::default()
        };
        let size = decorations
            .get("batchSize")
            .filter(|(size, _)| symbol.is_loop() && size.as_i64() > Some(0));
        declaration.batch_size =
            size.map(|(size, span)| Expr::literal(size.clone(), self.locate(span)));
        if decorations.get("onlyIfNotExists").is_some() {
            let options =
                Object::from_iter([("onlyIfNotExists".to_owned(), Value::Array(Vec::new()))]);
            declaration.options.insert("@options".to_owned(), Value::Object(options));
        }
        let (name, version) = match self.checked.targets[id].as_ref()? {
            Target::Resource { name, version, extension } => {
                declaration.extension =
                    extension.map(|index| self.extension_alias(index).to_owned());
                declaration.body = self.resource_body(id, deployed, *extension);
                if name.eq_ignore_ascii_case(Module::TYPE) {
                    see_through_deployment(&mut declaration);
                }
                (name.as_str(), version.as_str())
            }
            Target::Module(compiled) => {
                declaration.body =
                    self.module_body(id, deployed, compiled.template.scope, own_scope);
                declaration.module = Some(self.module(deployed, compiled));
                (Module::TYPE, Module::API_VERSION)
            }
        };
        declaration.resource_type = Expr::literal(name, type_at.clone());
        declaration.api_version = Expr::literal(version, type_at);
        Some(declaration)
    }

    /// An Azure resource's parent, by nesting or by `parent`, and the index after it.
    pub(super) fn parent(&self, id: SymbolId) -> Option<(SymbolId, Option<&'a syntax::Expr>)> {
        let symbol = &self.names.symbols[id];
        self.checked.targets[id].as_ref().filter(|target| target.is_azure_resource())?;
        symbol.nested_in.map(|parent| (parent, None)).or_else(|| {
            let written = symbol
                .deployed()?
                .property("parent")
                .filter(|parent| !matches!(self.ty(parent), Ty::Error));
            self.names.resource(written?)
        })
    }

    /// Its own, and those of the resources that it is nested in.
    fn condition(&mut self, id: SymbolId) -> Option<Expr> {
        let symbols = &self.names.symbols;
        let enclosing = std::iter::successors(Some(id), |&inner| symbols[inner].nested_in);
        let mut tests: Vec<Expr> = enclosing
            .filter_map(|one| symbols[one].deployed()?.condition.as_ref())
            .map(|test| self.expr(test))
            .collect();
        tests.reverse();
        let at = tests.last()?.location.clone();
        if tests.len() == 1 { tests.pop() } else { Some(Expr::call("and", tests, at)) }
    }

    fn resource_body(
        &mut self,
        id: SymbolId,
        deployed: &'a Deployed,
        extension: Option<usize>,
    ) -> Expr {
        let at = self.locate(deployed.body.span);
        let ours: &[&str] =
            if extension.is_some() { &["dependsOn"] } else { &["dependsOn", "parent", "scope"] };
        let (mut properties, parent) = (Vec::new(), self.parent(id));
        for Entry { key, value } in deployed.body.entries() {
            if let Some(key) =
                key.as_ref().filter(|key| key.as_str().is_none_or(|key| !ours.contains(&key)))
            {
                let mut value = self.expr(value);
                if let (Some("name"), Some((parent, index))) = (key.as_str(), parent) {
                    let at = value.location.clone();
                    let parts = vec![
                        self.part(parent, index, Part::Name, &at),
                        Expr::literal("/", at.clone()),
                        value,
                    ];
                    value = Expr::new(ExprKind::Interpolation(parts), at);
                } else if key.as_str() == Some("name")
                    && extension.is_none()
                    && deployed.property("parent").is_some()
                {
                    value = Expr::default();
                }
                properties.push(Property { key: self.expr(key), value });
            }
        }
        if deployed.body.is_error() {
            return Expr::new(ExprKind::Error, at);
        }
        let needs_name =
            extension.is_none_or(|index| self.names.extensions.0[index].family == Family::Radius);
        if needs_name
            && deployed
                .body
                .entries()
                .iter()
                .all(|entry| entry.key.is_none() || entry.name().is_some_and(|name| name != "name"))
        {
            properties.push(property("name", Expr::new(ExprKind::Error, at.clone())));
        }
        Expr::new(ExprKind::Object(properties), at)
    }

    fn module_body(
        &mut self,
        id: SymbolId,
        deployed: &'a Deployed,
        scope: TargetScope,
        own_scope: TargetScope,
    ) -> Expr {
        let at = self.locate(deployed.body.span);
        let name = match deployed.property("name") {
            Some(name) if self.ty(name).members().iter().any(|ty| matches!(ty, Ty::Null)) => {
                Expr::call(
                    "coalesce",
                    vec![self.expr(name), self.generated_name(id, &at)],
                    at.clone(),
                )
            }
            Some(name) => self.expr(name),
            None => self.generated_name(id, &at),
        };
        // ARM keeps the record of a deployment outside any resource group in a region of its own.
        let region =
            if own_scope == TargetScope::ResourceGroup { "resourceGroup" } else { "deployment" };
        let location = Expr::call(region, Vec::new(), at.clone()).dot("location", at.clone());
        let mut properties = vec![property("name", name)];
        properties
            .extend((scope != TargetScope::ResourceGroup).then(|| property("location", location)));
        properties.extend(
            deployed.property("identity").map(|identity| property("identity", self.expr(identity))),
        );
        Expr::new(ExprKind::Object(properties), at)
    }

    /// The same as Bicep's, because templates derive resource names from `deployment().name`.
    fn generated_name(&self, id: SymbolId, at: &Location) -> Expr {
        let symbol = &self.names.symbols[id];
        let text = |text: &str| Expr::literal(text, at.clone());
        let prefix: String =
            symbol.name.chars().take(if symbol.is_loop() { 47 } else { 50 }).collect();
        let mut parts = vec![text(&format!("{prefix}-"))];
        if symbol.is_loop() {
            parts.extend([
                Expr::new(ExprKind::LoopIndex(symbol.name.clone()), at.clone()),
                text("-"),
            ]);
        }
        let deployment = Expr::call("deployment", Vec::new(), at.clone()).dot("name", at.clone());
        parts.push(Expr::call("uniqueString", vec![text(&symbol.name), deployment], at.clone()));
        Expr::new(ExprKind::Interpolation(parts), at.clone())
    }

    fn module(&mut self, deployed: &'a Deployed, compiled: &Compiled) -> Module {
        let template = compiled.template.clone();
        let given = deployed.property("params");
        let at = self.locate(given.unwrap_or(&deployed.body).span);
        let mut arguments = indexmap::IndexMap::new();
        for Entry { key, value } in given.iter().flat_map(|params| params.entries()) {
            // An unknown or missing parameter has been reported, and the evaluator must not see it.
            if let Some(key) = key.as_ref().filter(|key| {
                key.as_str().is_none_or(|name| template.parameters.contains_key(name))
            }) {
                let argument =
                    Property { key: self.expr(key), value: self.argument(value, "reference") };
                arguments.insert(key.as_str().ok_or(key.id), argument);
            }
        }
        if arguments.keys().all(Result::is_ok) {
            for name in template.required_parameters() {
                let unknown = || property(name, object([("value", Expr::default())], &at));
                arguments.entry(Ok(name)).or_insert_with(unknown);
            }
        }
        let parameters = (!arguments.is_empty())
            .then(|| Expr::new(ExprKind::Object(arguments.into_values().collect()), at));
        let extension_configs = deployed.property("extensionConfigs").map(|configs| {
            self.map_entries(configs, |lowerer, config| match config.kind {
                Written::Object { .. } => lowerer
                    .map_entries(config, |lowerer, one| lowerer.argument(one, "keyVaultReference")),
                _ => lowerer.expr(config),
            })
        });
        Module { template, parameters, extension_configs, outer_scope: false }
    }

    fn map_entries(
        &mut self,
        object: &'a syntax::Expr,
        lower: fn(&mut Self, &'a syntax::Expr) -> Expr,
    ) -> Expr {
        let keyed =
            object.entries().iter().filter_map(|entry| Some((entry.key.as_ref()?, &entry.value)));
        let properties =
            keyed.map(|(key, value)| Property { key: self.expr(key), value: lower(self, value) });
        Expr::new(ExprKind::Object(properties.collect()), self.locate(object.span))
    }

    /// `{ value: ... }`, or a key vault's secret under the key `vault_key`.
    fn argument(&mut self, expr: &'a syntax::Expr, vault_key: &str) -> Expr {
        let (at, bare) = (self.locate(expr.span), expr.bare());
        if !self.is_whole_argument(bare) {
            return object([("value", self.expr(expr))], &at);
        }
        match &bare.kind {
            Written::Ternary { condition, then, otherwise } => {
                let args = vec![
                    self.expr(condition),
                    self.argument(then, vault_key),
                    self.argument(otherwise, vault_key),
                ];
                Expr::call("if", args, at)
            }
            Written::Call(call) if let Some(vault) = &call.receiver => {
                let mut secret = vec![property(
                    "keyVault",
                    object([("id", self.of_resource(vault, Part::Id, &at))], &at),
                )];
                let details = ["secretName", "secretVersion"].into_iter().zip(&call.arguments);
                secret.extend(details.map(|(key, value)| property(key, self.expr(value))));
                object([(vault_key, Expr::new(ExprKind::Object(secret), at.clone()))], &at)
            }
            _ => self.expr(expr),
        }
    }

    /// Whether an expression may give a key vault's secret or a setting of an extension, which
    /// are entries in ARM's shape and not values.
    fn is_whole_argument(&self, expr: &syntax::Expr) -> bool {
        let binding = |expr: &syntax::Expr| self.names.bindings[expr.id];
        match &expr.bare().kind {
            _ if matches!(self.ty(expr), Ty::Error) => false,
            Written::Ternary { then, otherwise, .. } => {
                self.is_whole_argument(then) || self.is_whole_argument(otherwise)
            }
            Written::Call(call) => {
                call.name.text == "getSecret" && matches!(binding(expr.bare()), Binding::Method)
            }
            Written::Member { base, .. } => {
                matches!(&base.kind, Written::Member { base, .. } if matches!(binding(base), Binding::Namespace(_)))
            }
            _ => false,
        }
    }
}

/// A deployment whose template is written out is a module, as it would be in ARM JSON. One that
/// holds expressions, of Bicep's or of ARM's, stays a resource for Azure to run.
fn see_through_deployment(declaration: &mut Declaration) {
    let ExprKind::Object(body) = &*declaration.body.kind else { return };
    let (properties, rest): (Vec<_>, _) =
        body.iter().cloned().partition(|one| one.key.as_str() == Some("properties"));
    let Some(properties) = properties.first().and_then(|properties| plain_json(&properties.value))
    else {
        return;
    };
    let resource = serde_json::json!({ "type": Module::TYPE, "apiVersion": "", "name": "", "properties": properties });
    let text = serde_json::json!({ "resources": [resource] }).to_string();
    let read = read_template(&format!("the template at {}", declaration.location), &text);
    if let Some(module) = read.ok().and_then(|mut template| template.resources.pop()?.module) {
        declaration.module = Some(Module { outer_scope: false, ..module });
        declaration.body = Expr::new(ExprKind::Object(rest), declaration.body.location.clone());
    }
}

fn plain_json(expr: &Expr) -> Option<serde_json::Value> {
    match &*expr.kind {
        ExprKind::Literal(Value::String(text)) if text.starts_with('[') => None,
        ExprKind::Literal(Value::Array(_) | Value::Object(_)) => None,
        ExprKind::Literal(value) => value.reveal(),
        ExprKind::Array(items) => items.iter().map(plain_json).collect(),
        ExprKind::Object(entries) => {
            entries.iter().map(|one| Some((one.key.as_str()?, plain_json(&one.value)?))).collect()
        }
        _ => None,
    }
}

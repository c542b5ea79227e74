//! Reading a template's resources, with their children and nested deployments.

use std::sync::Arc;

use jsonc_parser::ast::Value as Json;
use jsonc_parser::common::Ranged;

use super::Reader;
use super::fields::{Fields, child};
use crate::value::property;
use crate::{
    Declaration, Expr, ExprKind, Location, Loop, LoopSource, Module, Placement, Property, Template,
    limits,
};

impl Reader<'_> {
    pub(super) fn resources(
        &mut self,
        node: Option<&Json>,
        template: &Template,
    ) -> Vec<Declaration> {
        let mut declarations = Vec::new();
        if template.classic {
            for (index, item) in self.items(node).iter().enumerate() {
                self.resource(
                    item,
                    format!("resources[{index}]"),
                    self.place(item),
                    None,
                    template,
                    &mut declarations,
                );
            }
        } else {
            for entry in self.entries(node) {
                self.resource(
                    &entry.value,
                    entry.name.as_str().to_owned(),
                    self.name_place(entry),
                    None,
                    template,
                    &mut declarations,
                );
            }
        }
        declarations
    }

    /// Adds a resource to `all`, and then the children written inside it.
    fn resource(
        &mut self,
        node: &Json,
        symbol: String,
        location: Location,
        parent: Option<usize>,
        template: &Template,
        all: &mut Vec<Declaration>,
    ) {
        let mut fields = self.fields(node);
        fields.skip(&["comments"]);
        let extension = fields.given("import").or(fields.given("extension"));
        let mut declaration = Declaration {
            symbol,
            location,
            resource_type: self.required_expr(&mut fields, "type"),
            extension: self.text(extension).map(str::to_owned),
            existing: self.flag(fields.given("existing")),
            condition: self.optional(fields.given("condition")),
            placement: Placement {
                subscription_id: self.optional(fields.given("subscriptionId")),
                resource_group: self.optional(fields.given("resourceGroup")),
                scope: self.optional(fields.given("scope")),
            },
            depends_on: match fields.given("dependsOn") {
                Some(Json::Array(list)) => {
                    list.elements.iter().map(|item| self.expr(item)).collect()
                }
                other => self.optional(other).into_iter().collect(),
            },
            metadata: self.data_object(fields.given("metadata")),
            options: fields
                .given("@options")
                .map(|options| ("@options".to_owned(), self.data(options)))
                .into_iter()
                .collect(),
            ..Declaration::default()
        };
        declaration.waits_for.clone_from(&declaration.depends_on);
        if let (Some(node), Some(alias)) = (extension, &declaration.extension)
            && property(&template.extensions, alias).is_none()
        {
            self.refuse(
                node.range(),
                format!("there is no extension `{alias}`"),
                "declare it under `imports`",
            );
        }
        if let Some(copy) = fields.given("copy") {
            self.copy(copy, &mut declaration);
        }
        let children = self.items(fields.given("resources"));
        self.version(&mut fields, &mut declaration, template);
        self.body(fields, &mut declaration, template);
        if let Some(parent) = parent {
            self.adopt(&mut declaration, &all[parent], node);
        }
        let index = all.len();
        all.push(declaration);
        for (position, item) in children.iter().enumerate() {
            let symbol = format!("{}.resources[{position}]", all[index].symbol);
            limits::with_stack(|| {
                self.resource(item, symbol, self.place(item), Some(index), template, all)
            });
        }
    }

    fn copy(&mut self, node: &Json, declaration: &mut Declaration) {
        let mut fields = self.fields(node);
        let name = self.require(&mut fields, "name");
        let name = self.text(name).unwrap_or_default().to_owned();
        declaration.copy = Some(Loop {
            name,
            source: LoopSource::Count(self.required_expr(&mut fields, "count")),
        });
        let (mode, size) = (fields.given("mode"), fields.given("batchSize"));
        let size = self.optional(size).unwrap_or_else(|| Expr::literal(1, self.place(node)));
        declaration.batch_size = match mode.zip(self.text(mode)) {
            Some((_, mode)) if mode.eq_ignore_ascii_case("serial") => Some(size),
            Some((node, mode)) if !mode.eq_ignore_ascii_case("parallel") => {
                self.mismatch(node, "`serial` or `parallel`")
            }
            _ => None,
        };
        self.finish(fields, "a copy loop");
    }

    /// An extension's resource has its version in its type, if it has one.
    fn version(&mut self, fields: &mut Fields, declaration: &mut Declaration, template: &Template) {
        let (written, location) = (declaration.resource_type.clone(), &declaration.location);
        declaration.api_version = match written.as_str().and_then(|text| text.split_once('@')) {
            Some((resource_type, version)) => {
                declaration.resource_type = Expr::literal(resource_type, written.location.clone());
                Expr::literal(version, written.location.clone())
            }
            None if template.extension_of(declaration).is_some() => self
                .optional(fields.given("apiVersion"))
                .unwrap_or_else(|| Expr::literal("", location.clone())),
            None => self.required_expr(fields, "apiVersion"),
        };
    }

    fn body(&mut self, mut fields: Fields, declaration: &mut Declaration, template: &Template) {
        let location = declaration.location.clone();
        if template.extension_of(declaration).is_some() {
            let body = fields.given("properties").or_else(|| fields.given("identifiers"));
            declaration.body = self
                .optional(body)
                .unwrap_or_else(|| Expr::new(ExprKind::Object(Vec::new()), location));
            return self.finish(fields, "an extension's resource");
        }
        let is_deployment = declaration
            .resource_type
            .as_str()
            .is_some_and(|name| name.eq_ignore_ascii_case(Module::TYPE));
        let is_inline = |entry: &&jsonc_parser::ast::ObjectProp| {
            entry.name.as_str().eq_ignore_ascii_case("properties")
                && matches!(child(&entry.value, "template"), Some(Json::Object(_)))
        };
        if is_deployment && fields.left.iter().any(is_inline) {
            declaration.module = fields
                .take("properties")
                .map(|properties| self.module(properties, template.classic));
        }
        declaration.body = Expr::new(ExprKind::Object(self.properties(&fields.left)), location);
    }

    fn module(&mut self, node: &Json, classic: bool) -> Module {
        let mut fields = self.fields(node);
        fields.skip(&["debugSetting"]);
        let mode = fields.given("mode");
        if let Some((node, mode)) = mode.zip(self.text(mode))
            && !mode.eq_ignore_ascii_case("Incremental")
        {
            self.refuse(
                node.range(),
                "a nested deployment's mode must be `Incremental`".into(),
                "to remove what a file no longer declares, deploy with `--prune`",
            );
        }
        let scope =
            fields.given("expressionEvaluationOptions").and_then(|options| child(options, "scope"));
        let outer_scope = match scope.zip(self.text(scope).map(str::to_ascii_lowercase)) {
            Some((_, scope)) if scope == "inner" || scope == "outer" => scope == "outer",
            Some((node, scope)) if scope != "notspecified" => {
                self.mismatch(node, "`inner` or `outer`").unwrap_or(classic)
            }
            _ => classic,
        };
        let module = Module {
            template: Arc::new(
                fields
                    .take("template")
                    .map(|node| limits::with_stack(|| self.template(node)))
                    .unwrap_or_default(),
            ),
            parameters: self.optional(fields.given("parameters")),
            extension_configs: self.optional(fields.given("extensionConfigs")),
            outer_scope,
        };
        self.finish(fields, "a nested deployment");
        module
    }

    /// A child written inside its parent shares its loop and place, and may shorten its type and name.
    fn adopt(&mut self, child: &mut Declaration, parent: &Declaration, node: &Json) {
        if child.copy.is_some() {
            self.refuse(
                node.range(),
                "a resource inside another cannot have a `copy` loop".into(),
                "move it to the top level",
            );
        }
        child.copy.clone_from(&parent.copy);
        if child.placement == Placement::default() {
            child.placement = parent.placement.clone();
        }
        let is_short = child
            .resource_type
            .as_str()
            .is_some_and(|name| !name.split('/').next().unwrap_or(name).contains('.'));
        let (true, Some(outer), ExprKind::Object(properties)) =
            (is_short, parent.body.property("name"), &*child.body.kind)
        else {
            return;
        };
        let join = |outer: &Expr, inner: &Expr| match outer.as_str().zip(inner.as_str()) {
            Some((first, second)) if first.len() < 1024 => {
                Expr::literal(format!("{first}/{second}"), inner.location.clone())
            }
            _ => Expr::new(
                ExprKind::Interpolation(vec![
                    outer.clone(),
                    Expr::literal("/", inner.location.clone()),
                    inner.clone(),
                ]),
                inner.location.clone(),
            ),
        };
        let properties = properties.iter().map(|Property { key, value }| {
            let is_name = key.as_str().is_some_and(|key| key.eq_ignore_ascii_case("name"));
            Property {
                key: key.clone(),
                value: if is_name { join(&outer.value, value) } else { value.clone() },
            }
        });
        child.body = Expr::new(ExprKind::Object(properties.collect()), child.body.location.clone());
        child.resource_type = join(&parent.resource_type, &child.resource_type);
    }
}

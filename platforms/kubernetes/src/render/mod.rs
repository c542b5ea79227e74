//! Turns the portable model into Kubernetes objects. No I/O: equal input gives equal objects.

mod base;
mod container;
mod dapr;
mod fields;
mod gateway;
mod ingress;
mod literal;
mod merge;
mod metadata;
mod native;
mod patch;
mod route;
mod service;
mod storage;
mod workload;

use std::collections::HashSet;

use radii_model::{Application, ResourceId};
use radii_platform::body::{drop_nulls, list};
use radii_platform::images::{self, Repository};
use radii_platform::{Context, NativeObject, ObjectKey, Owner, Remarks, Rendered};
use radii_template::{Diagnostic, Location, Value, value};

use crate::directions::{Directions, written};
use crate::names;
use crate::settings::{PLACEHOLDER_REGISTRY, Settings};

pub fn environment(context: &Context<'_>) -> Rendered {
    let environment = context.environment;
    let mut shared = Application::empty(environment.scope.clone(), environment.id.clone());
    shared.at = environment.at.clone();
    let mut renderer = Renderer::new(context, &shared);
    renderer.check_settings();
    renderer.check_metadata(&environment.id, &environment.extensions);
    if renderer.settings.names_namespace {
        renderer.namespace_object();
    }
    renderer.rendered
}

pub fn application(context: &Context<'_>, application: &Application) -> Rendered {
    let mut renderer = Renderer::new(context, application);
    if application.is_empty() {
        return renderer.rendered;
    }
    if !renderer.settings.names_namespace || renderer.namespace != renderer.settings.namespace {
        renderer.namespace_object();
    }
    if application.scope.application().is_some() {
        renderer.check_metadata(&application.id, &application.extensions);
    }
    renderer.images();
    application.secrets.iter().for_each(|store| renderer.secret_store(store));
    application.volumes.iter().for_each(|volume| renderer.claim(volume));
    renderer.dapr();
    application.workloads.iter().for_each(|workload| renderer.workload(workload));
    renderer.gateways();
    application.natives.iter().for_each(|native| renderer.native(native));
    // Not every native: a workload already waits for those that its pod names.
    renderer.rendered.order_by(application, |workload| {
        workload.callees(application).filter(|it| **it != workload.id)
    });
    renderer.rendered
}

struct Renderer<'a> {
    context: &'a Context<'a>,
    application: &'a Application,
    settings: Settings,
    owner: Owner,
    namespace: String,
    /// The kind and name of every object so far.
    taken: HashSet<(String, String)>,
    rendered: Rendered,
}

impl Remarks for Renderer<'_> {
    fn context(&self) -> &Context<'_> {
        self.context
    }

    fn rendered(&mut self) -> &mut Rendered {
        &mut self.rendered
    }
}

impl<'a> Renderer<'a> {
    fn new(context: &'a Context<'a>, application: &'a Application) -> Self {
        let settings = Settings::of(context.environment);
        Self {
            context,
            application,
            owner: context.owner(&application.scope),
            namespace: settings.namespace_of(&application.scope, &application.extensions),
            settings,
            taken: HashSet::new(),
            rendered: Rendered::default(),
        }
    }

    /// The application's name, or the environment's for shared resources.
    fn scope_name(&self) -> &'a str {
        self.application.id.name()
    }

    fn key(&self, type_name: &str, name: &str) -> ObjectKey {
        ObjectKey::new(type_name, format!("{}/{name}", self.namespace))
    }

    /// An object in this scope's namespace, with our labels. `fields` are merged over them.
    fn object(&self, type_name: &str, name: &str, of: &ResourceId, fields: Value) -> NativeObject {
        let mut body = head(type_name);
        merge::over(&mut body, &value!({ "metadata": self.metadata(name, of) }));
        merge::over(&mut body, &fields);
        let mut object = NativeObject::new(crate::KIND, self.key(type_name, name), of, body);
        object.after.push(namespace_key(&self.namespace));
        object
    }

    /// Somebody else's object, which must exist. Several resources may borrow the same one.
    fn borrowed(&self, type_name: &str, reference: &str, by: &ResourceId) -> NativeObject {
        let (namespace, name) = names::split(reference, &self.namespace);
        let mut body = head(type_name);
        merge::over(&mut body, &value!({ "metadata": { "name": name, "namespace": namespace } }));
        let key = ObjectKey::new(type_name, self.borrowed_name(&format!("{namespace}/{name}"), by));
        let mut object = NativeObject::new(crate::KIND, key, by, body);
        object.lifecycle.borrowed = true;
        object
    }

    fn borrowed_name(&self, name: &str, by: &ResourceId) -> String {
        format!("{name} (for {}/{})", self.scope_name(), by.name()).to_lowercase()
    }

    fn add(&mut self, mut object: NativeObject, at: &Location) -> ObjectKey {
        drop_nulls(&mut object.body);
        let (key, id) = (object.key.clone(), &object.resource);
        let shown = ["name", "namespace", "labels"].map(|field| ["metadata", field]);
        if shown.iter().filter_map(|path| merge::at(&object.body, path)).any(Value::has_secret) {
            let message = format!("the name or a label of {} holds a secret", key.type_name);
            let hint = "anyone who may list it could read that: use a value that is not secure";
            self.report(Diagnostic::error("secret-name", message).hint(hint), id, at);
        }
        let kind = key.type_name.split('@').next().unwrap_or_default();
        if self.taken.insert((kind.to_owned(), key.name.clone())) {
            self.rendered.objects.push(object);
        } else {
            let message = format!("two resources would both be the {kind} `{}`", key.name);
            let clash = Diagnostic::error("name-clash", message).hint("rename one of them");
            self.report(clash, id, at);
        }
        key
    }

    fn namespace_object(&mut self) {
        let (id, at) = (&self.application.id, &self.application.at);
        if !names::is_label(&self.namespace) {
            let message = format!("`{}` cannot be a namespace", self.namespace);
            let hint = "use at most 63 lower-case letters, digits and hyphens";
            self.report(Diagnostic::error("namespace", message).hint(hint), id, at);
        }
        let metadata = value!({ "name": &self.namespace, "labels": self.owner_labels(id) });
        let body = value!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
        let mut object = NativeObject::new(crate::KIND, namespace_key(&self.namespace), id, body);
        object.settings = written(&Directions { shareable: true, ..Directions::default() });
        self.add(object, at);
    }

    fn check_settings(&mut self) {
        let environment = self.context.environment;
        let compute = Value::Object(environment.settings.clone());
        let is_set = |key| compute.get(key).is_some_and(|value| !value.is_null());
        let is_self = compute.get("resourceId").and_then(Value::as_str) == Some("self");
        let unused = [
            ("identity", is_set("identity"), "name an identity in a `base` ServiceAccount"),
            ("resourceId", is_set("resourceId") && !is_self, "`context` chooses the cluster"),
        ];
        for (key, _, hint) in unused.into_iter().filter(|(_, set, _)| *set) {
            let warning = Diagnostic::warning("ignored", format!("`compute.{key}` has no effect"));
            let at = environment.settings_origin.child(key).location();
            self.report(warning.hint(hint), &environment.id, &at);
        }
        self.rendered.diagnostics.extend(patch::check_deny(environment));
        self.check_gateway_settings();
    }

    fn images(&mut self) {
        let (context, application) = (self.context, self.application);
        for image in &application.images {
            let repository = Repository::of(context, application, image);
            let registry = images::registry(context.environment);
            if registry.is_none_or(|(name, _)| name == PLACEHOLDER_REGISTRY) {
                let hint = "set `compute.registry` to one that the cluster can pull from";
                self.report(images::no_registry(context).hint(hint), &image.id, &image.at);
            }
            images::render(context, application, image, repository, &[], &mut self.rendered);
        }
    }
}

fn namespace_key(name: &str) -> ObjectKey {
    ObjectKey::new("core/Namespace@v1", name)
}

/// `apiVersion` and `kind`, from a type such as `apps/Deployment@v1`.
fn head(type_name: &str) -> Value {
    let (group_and_kind, version) = type_name.split_once('@').unwrap_or((type_name, "v1"));
    let (api_version, kind) = match group_and_kind.split_once('/') {
        Some(("core", kind)) => (version.to_owned(), kind),
        Some((group, kind)) => (format!("{group}/{version}"), kind),
        None => (version.to_owned(), group_and_kind),
    };
    value!({ "apiVersion": api_version, "kind": kind })
}

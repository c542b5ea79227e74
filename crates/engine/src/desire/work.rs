//! Links and renders one scope.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use radii_model::graph::Graph;
use radii_model::{
    Application, Declaration, Environment, Linked, Output, ResourceId, Scope, World, descend, link,
    read_extensions, rewrite_addresses,
};
use radii_platform::{Context, NativeObject, ObjectKey, Platform, Rendered};
use radii_template::{Diagnostic, Location, Lookup, Object, Reference, Severity, Value};

use super::host::Chance;
use super::intent::Union;
use super::{RecipeSources, fit, recipes, sequence};
use crate::plan::order;
use crate::state::{Endpoint, Images, Notes, Snapshot, Summary};

/// Everything that a scope should have.
pub(crate) struct Work {
    pub scope: Scope,
    pub environment: Arc<Environment>,
    pub head: Declaration,
    pub resources: Vec<Declaration>,
    /// Dropped from their file, and staying.
    pub left: Vec<ResourceId>,
    pub notes: Notes,
    pub linked: Linked,
    pub graph: Graph,
    /// Only other objects' outputs are still deferred in these.
    pub objects: Vec<NativeObject>,
    /// The objects that a `dependsOn` or a batch makes others wait for.
    pub awaited: BTreeSet<ObjectKey>,
    pub outputs: BTreeMap<ResourceId, Object>,
    pub endpoints: Vec<radii_platform::Endpoint>,
    /// Resources that wait for a value. Their objects are neither sent nor pruned.
    pub waiting: BTreeMap<ResourceId, Location>,
    /// Whether the file has resources that could not be evaluated yet.
    pub is_unsure: bool,
    /// Whether some resource's shape rests on the outputs of the last deploy.
    pub leans_on_outputs: bool,
    /// When the command began.
    pub started: jiff::Timestamp,
    /// By source, for the recipes that came from a registry.
    pub recipe_digests: BTreeMap<String, String>,
    /// The resources that get another recipe than they had, each with a sentence that says so.
    pub switched: BTreeMap<ResourceId, String>,
}

pub(super) struct Setting<'a> {
    pub platform: &'a dyn Platform,
    pub sources: &'a dyn RecipeSources,
    pub snapshot: &'a Snapshot,
    pub chance: Chance,
    pub environment: &'a Arc<Environment>,
    /// The environment's own work, for an application.
    pub outer: Option<&'a Work>,
    /// Whether an application will stand on the environment's objects.
    pub is_needed: bool,
    pub assumed: &'a HashSet<String>,
    pub is_unsure: bool,
}

impl Work {
    pub(super) fn new(
        setting: &Setting<'_>,
        scope: &Scope,
        head: Declaration,
        union: Union,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let Setting { platform, snapshot, environment, outer, .. } = *setting;
        let Union { resources, left, mut notes } = union;
        let leans_on_outputs = Cell::new(false);
        let settle = |value: &Value| {
            leans_on_outputs.set(true);
            let known = [scope.clone(), scope.environment_scope()]
                .map(|it| &snapshot.stored(&it).summary.outputs);
            with_outputs(value, &known)
        };
        let extensions = read_extensions(&head);
        let bare = Application {
            extensions: extensions.clone(),
            ..Application::empty(scope.clone(), head.id.clone())
        };
        let store = snapshot.store.as_deref().unwrap_or(Context::OFFLINE_STORE);
        let runtime =
            platform.recipe_runtime(&Context { environment, shared: &bare, own: &bare, store });
        let mut link_with = |module_outputs: Option<&dyn Fn(&Value) -> Value>| {
            let mut recipes = recipes::Runner {
                types: &snapshot.types,
                runtime: &runtime,
                sources: setting.sources,
                environment,
                application: scope.application().map(|_| &head.id),
                kept: &mut notes.kept,
                pins: &notes.pins.recipes,
                chance: (!snapshot.is_offline()).then_some(setting.chance),
                module_outputs,
                used: recipes::Used::default(),
            };
            let world = World {
                outer: outer.map(|work| &work.linked),
                recipes: &mut recipes,
                qualify: &|name| platform.qualified_host(environment, scope, &extensions, name),
                settle: &settle,
                assumed: setting.assumed,
                is_unsure: setting.is_unsure,
            };
            (link(scope, &head, resources.clone(), world), recipes.used)
        };
        let (mut linked, used) = link_with(Some(&settle));
        let mut found = std::mem::take(&mut linked.diagnostics);
        if used.module_outputs && found.iter().any(Diagnostic::is_error) {
            // The module may have been mended since it gave those, so it runs first.
            let (unsure, _) = link_with(None);
            if !unsure.diagnostics.iter().any(Diagnostic::is_error) {
                linked = unsure;
                for fault in found.iter_mut().filter(|it| it.is_error()) {
                    (fault.severity, fault.code) = (Severity::Warning, "unchecked".into());
                    fault.hint.get_or_insert_with(|| "check the module's outputs".to_owned());
                }
            }
        }
        let switched = used.switched(&mut notes.recipes);
        found.extend(fit::databases_without_volumes(&linked.application));

        let mut work = Self {
            scope: scope.clone(),
            environment: environment.clone(),
            graph: Graph::of(&linked, outer.map(|work| &work.linked)),
            waiting: waiting(&linked),
            head,
            resources,
            left,
            notes,
            linked,
            objects: Vec::new(),
            awaited: BTreeSet::new(),
            outputs: BTreeMap::new(),
            endpoints: Vec::new(),
            is_unsure: setting.is_unsure,
            leans_on_outputs: leans_on_outputs.get(),
            recipe_digests: used.digests(),
            switched,
            started: setting.chance.now,
        };
        found.extend(work.render(setting).into_iter().map(|it| it.platform(platform.kind())));
        fit::attribute(&mut found, &work.linked);
        diagnostics.extend(found);
        work
    }

    fn render(&mut self, setting: &Setting<'_>) -> Vec<Diagnostic> {
        let Setting { platform, snapshot, outer, .. } = *setting;
        let mut application = self.linked.application.clone();
        let mut found = fit::capabilities(platform, &application);
        if !snapshot.is_offline() {
            without(&mut application, &self.waiting);
        }
        self.outputs = pin(&mut application, &self.notes.pins);

        let store = snapshot.store.as_deref().unwrap_or(Context::OFFLINE_STORE);
        let shared = &outer.unwrap_or(self).linked.application;
        let context = Context {
            environment: &self.environment,
            shared,
            own: &self.linked.application,
            store,
        };
        let locate = platform.addresses(&context);
        found.extend(rewrite_addresses(&mut application, outer.map(|_| shared), &*locate));
        drop(locate);

        let mut parts: Vec<Rendered> = Vec::new();
        let is_standing = !snapshot.stored(&self.scope).records.is_empty();
        if outer.is_none() && (setting.is_needed || is_standing || !application.is_empty()) {
            parts.push(platform.render_environment(&context));
        }
        if !application.is_empty() {
            parts.push(platform.render_application(&context, &application));
        }
        let others: Vec<_> = parts.iter().flat_map(|it| &it.objects).collect();
        parts.push(radii_terraform::render(&application, &others));
        for Rendered { objects, outputs, endpoints, diagnostics } in parts {
            self.objects.extend(objects);
            self.endpoints.extend(endpoints);
            found.extend(diagnostics);
            for (id, output, value) in outputs {
                self.outputs.entry(id).or_default().insert(output.key().to_owned(), value);
            }
        }

        let known: Vec<_> =
            [Some(&self.outputs), outer.map(|work| &work.outputs)].into_iter().flatten().collect();
        for object in &mut self.objects {
            for value in [&mut object.body, &mut object.settings, &mut object.readiness] {
                if !value.is_known() {
                    *value = with_outputs(value, &known);
                }
            }
        }
        found.extend(self.check_objects());
        self.awaited = sequence::impose(&self.linked, &mut self.objects, &mut found);
        if self.environment.simulated && !snapshot.is_offline() {
            (self.objects, self.endpoints, self.waiting) = Default::default();
        }
        found
    }

    /// Faults of the whole that no single resource shows.
    fn check_objects(&self) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        let mut owners = HashMap::new();
        for object in &self.objects {
            if let Some(other) = owners.insert(&object.key, &object.resource) {
                let message = format!(
                    "`{}` and `{}` would both be the {}",
                    other.name(),
                    object.resource.name(),
                    object.key
                );
                found.push(self.blame(
                    &object.resource,
                    Diagnostic::error("name", message).hint("rename one of them"),
                ));
            }
        }
        if let Some(cycle) = order::cycle(&self.objects) {
            let names: BTreeSet<_> =
                cycle.iter().map(|object| format!("`{}`", object.resource.name())).collect();
            let message =
                format!("{} wait for each other's values", Vec::from_iter(names).join(" and "));
            let hint = "put the value in a variable or parameter that they all read";
            found.extend(cycle.first().map(|it| {
                self.blame(&it.resource, Diagnostic::error("cycle", message).hint(hint))
            }));
        }
        found
    }

    /// Whether the objects are all that the scope should have, so that others can be pruned.
    pub fn is_complete(&self) -> bool {
        self.waiting.is_empty() && !self.is_unsure
    }

    /// The resource that the user declared for an object's resource, and its line.
    pub fn declared(&self, resource: &ResourceId) -> (ResourceId, Location) {
        let id = self.linked.declared(resource);
        (
            id.clone(),
            self.linked.node(id.key()).map_or(&self.head.at, |node| &node.declaration.at).clone(),
        )
    }

    fn blame(&self, resource: &ResourceId, diagnostic: Diagnostic) -> Diagnostic {
        let (id, at) = self.declared(resource);
        diagnostic.at(at).resource(id.name())
    }

    /// Resolves a value of the template as far as `objects` allows.
    pub fn resolve(
        &self,
        outer: Option<&Self>,
        value: &Value,
        objects: &dyn Fn(&Value) -> Value,
    ) -> Result<Value, String> {
        let works = || [Some(self), outer].into_iter().flatten();
        let mut lookup = |reference: &Reference| {
            works().find_map(|work| work.linked.lookup(reference)).unwrap_or(Lookup::Pending)
        };
        let known: Vec<_> = works().map(|work| &work.outputs).collect();
        Ok(objects(&with_outputs(&value.resolve(&mut lookup)?, &known)))
    }

    /// `objects` fills in the outputs of native objects.
    pub fn summary(&self, outer: Option<&Self>, objects: &dyn Fn(&Value) -> Value) -> Summary {
        let resolve = |value: &Value| {
            self.resolve(outer, value, objects).unwrap_or_else(|_| Value::unknown())
        };
        let declared = self.linked.nodes().filter(|node| node.made_by.is_none());
        let outputs = self.outputs.iter().filter_map(|(id, it)| {
            Some((id.clone(), resolve(&it.clone().into()).as_object()?.clone()))
        });
        let endpoints = self.endpoints.iter().filter_map(|endpoint| {
            let url = resolve(&endpoint.url).as_str()?.to_owned();
            Some(Endpoint {
                resource: self.linked.declared(&endpoint.resource).name().to_owned(),
                url,
            })
        });
        Summary {
            resources: declared.map(|node| (node.id.id.clone(), resolve(&node.whole()))).collect(),
            outputs: outputs.collect(),
            graph: self.graph.clone(),
            endpoints: endpoints.collect(),
        }
    }
}

/// Puts platforms' outputs where the model waited for them. The first map that has one wins.
fn with_outputs(value: &Value, known: &[&BTreeMap<ResourceId, Object>]) -> Value {
    let mut lookup = |reference: &Reference| {
        let Some((id, [output, path @ ..])) = Output::named_by(reference) else {
            return Lookup::Pending;
        };
        match known
            .iter()
            .find_map(|outputs| outputs.get(&id)?.get(output))
            .map(|value| descend(value, path))
        {
            Some(Ok(value)) => Lookup::Found(value),
            _ => Lookup::Pending,
        }
    };
    // A failure here comes again, with its resource, when the object is sent.
    value.resolve(&mut lookup).unwrap_or_else(|_| value.clone())
}

/// The resources that wait for a value or for a postponed resource, and all that use those or come
/// after them.
fn waiting(linked: &Linked) -> BTreeMap<ResourceId, Location> {
    let blocked = linked.blocked().map(|it| (&it.id.id, &it.declaration.at));
    let mut next: Vec<_> = blocked.chain(&linked.waiting).collect();
    let mut waiting: BTreeMap<_, _> =
        next.iter().map(|&(id, at)| (id.clone(), at.clone())).collect();
    let mut users: HashMap<&ResourceId, Vec<&ResourceId>> = HashMap::new();
    for (user, targets) in linked.edges.iter().filter(|_| !waiting.is_empty()) {
        targets.iter().for_each(|target| users.entry(&target.id).or_default().push(user));
    }
    for (user, firsts) in linked.predecessors.iter().filter(|_| !waiting.is_empty()) {
        let firm = firsts.iter().filter(|first| !first.has_gateway);
        firm.for_each(|first| users.entry(&first.id).or_default().push(user));
    }
    while let Some((id, at)) = next.pop() {
        for user in users.remove(id).unwrap_or_default() {
            waiting.entry(user.clone()).or_insert_with(|| at.clone());
            next.push((user, at));
        }
    }
    waiting
}

fn without(application: &mut Application, waiting: &BTreeMap<ResourceId, Location>) {
    application.workloads.retain(|it| !waiting.contains_key(&it.id));
    application.gateways.retain(|it| !waiting.contains_key(&it.id));
    application.secrets.retain(|it| !waiting.contains_key(&it.id));
    application.volumes.retain(|it| !waiting.contains_key(&it.id));
    application.images.retain(|it| !waiting.contains_key(&it.id));
    application.dapr_components.retain(|it| !waiting.contains_key(&it.id));
    application.natives.retain(|it| !waiting.contains_key(&it.id));
}

/// Runs pinned images in place of what the file names or builds. Returns the outputs of the images
/// that therefore need no building.
fn pin(application: &mut Application, pins: &Images) -> BTreeMap<ResourceId, Object> {
    for workload in &mut application.workloads {
        let Some(pinned) = pins.running.get(&workload.id) else { continue };
        for container in workload.containers.iter_mut().chain(&mut workload.init_containers) {
            if let Some(image) = pinned.get(&container.name).filter(|_| container.image.is_known())
            {
                container.image = image.as_str().into();
            }
        }
    }
    application.images.retain(|image| !pins.built.contains_key(&image.id));
    let output = |reference: &String| {
        Object::from([(Output::ImageReference.key().to_owned(), reference.as_str().into())])
    };
    pins.built.iter().map(|(id, reference)| (id.clone(), output(reference))).collect()
}

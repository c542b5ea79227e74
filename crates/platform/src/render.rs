//! What goes into rendering, and what comes out.

use std::collections::HashMap;

use radii_model::{Application, Environment, Output, ResourceId, Scope, Workload};
use radii_template::{Diagnostic, Value};

use crate::{NativeObject, ObjectKey, Owner};

pub struct Context<'a> {
    pub environment: &'a Environment,
    /// The environment's shared resources. Their objects, and those of
    /// [`crate::Platform::render_environment`], may be referred to by key.
    pub shared: &'a Application,
    /// The scope that is being rendered, before any address in it is rewritten.
    pub own: &'a Application,
    /// The id of the store, or [`Self::OFFLINE_STORE`].
    pub store: &'a str,
}

impl Context<'_> {
    /// Stands in where there is no store, and the environment may be a placeholder too.
    pub const OFFLINE_STORE: &'static str = "offline";

    /// If so, a setting that the environment lacks is no fault of the file's.
    pub fn is_offline(&self) -> bool {
        self.store == Self::OFFLINE_STORE
    }

    pub fn owner(&self, scope: &Scope) -> Owner {
        Owner { store: self.store.to_owned(), scope: scope.clone() }
    }
}

#[derive(Debug, Default)]
pub struct Rendered {
    pub objects: Vec<NativeObject>,
    /// The engine puts these wherever the model waited for them, in bodies too.
    pub outputs: Vec<(ResourceId, Output, Value)>,
    /// Gateways first.
    pub endpoints: Vec<Endpoint>,
    /// The engine adds the platform's kind to each.
    pub diagnostics: Vec<Diagnostic>,
}

/// Where a person can reach a resource.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub resource: ResourceId,
    pub url: Value,
}

impl Rendered {
    /// Returns its key, by which other objects refer to it.
    pub fn add(&mut self, object: NativeObject) -> ObjectKey {
        self.objects.push_mut(object).key.clone()
    }

    /// Orders objects as their resources are ordered, once all of them are known.
    pub fn order(&mut self, application: &Application) {
        self.order_by(application, |workload| workload.needs(application));
    }

    /// The same, for a platform with its own idea of what a workload had better wait for.
    pub fn order_by<'a, I: Iterator<Item = &'a ResourceId>>(
        &mut self,
        application: &'a Application,
        needs: impl Fn(&'a Workload) -> I,
    ) {
        let mut keys = HashMap::<_, Vec<_>>::new();
        for object in &self.objects {
            keys.entry(object.resource.clone()).or_default().push(object.key.clone());
        }
        let of = |id: &ResourceId| keys.get(id).into_iter().flatten().cloned();
        let natives: HashMap<_, _> = application.natives.iter().map(|it| (&it.id, it)).collect();
        let workloads: HashMap<_, _> =
            application.workloads.iter().map(|it| (&it.id, it)).collect();
        for object in &mut self.objects {
            if let Some(native) = natives.get(&object.resource) {
                object.after.extend(native.after.iter().flat_map(of));
            } else if let Some(workload) =
                workloads.get(&object.resource).filter(|_| object.runs.is_some())
            {
                object.preferably_after.extend(needs(workload).flat_map(of));
            }
        }
    }
}

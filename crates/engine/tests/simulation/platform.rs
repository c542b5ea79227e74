//! A platform with one object of each kind that the engine treats differently.

use std::sync::Arc;

use radii_model::schema::Shape;
use radii_model::{Application, Environment, ResourceId, Setting, VolumeSource};
use radii_platform::{
    Context, Driver, Feature, Machine, NativeObject, ObjectKey, Platform, Rendered, Replacement,
    Runs, Support,
};
use radii_template::{Value, value};

use crate::cloud::Cloud;

pub const KIND: &str = "simulated";

pub struct Simulated(pub Arc<Cloud>);

/// `uses` are the objects whose ids it holds.
fn object(
    type_name: &str,
    name: &str,
    of: &ResourceId,
    content: Value,
    uses: &[ObjectKey],
) -> NativeObject {
    let uses: Value = uses.iter().map(|key| key.output("id")).collect();
    NativeObject::new(
        KIND,
        ObjectKey::new(type_name, name),
        of,
        value!({ "content": content, "uses": uses }),
    )
}

impl radii_platform::advice::Advice for Simulated {}

impl Platform for Simulated {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn settings(&self) -> Shape {
        Shape::record([])
    }

    fn support(&self, _: Feature) -> Support {
        Support::Native
    }

    fn render_environment(&self, context: &Context<'_>) -> Rendered {
        let network = object("network", "", &context.environment.id, "".into(), &[]);
        Rendered { objects: vec![network], ..Rendered::default() }
    }

    fn render_application(&self, _: &Context<'_>, application: &Application) -> Rendered {
        let mut objects = Vec::new();
        for store in &application.secrets {
            let mut secret = object(
                "secret",
                store.id.name(),
                &store.id,
                store.entries["key"].text().unwrap(),
                &[],
            );
            secret.lifecycle.write_only = vec!["content".to_owned()];
            objects.push(secret);
        }
        for volume in &application.volumes {
            let mut disk = object("volume", volume.id.name(), &volume.id, "".into(), &[]);
            disk.lifecycle.holds_data = true;
            objects.push(disk);
        }
        for workload in &application.workloads {
            let (main, name) = (&workload.containers[0], workload.id.name());
            let secrets = main.env.iter().filter_map(|it| match &it.setting {
                Setting::Stored { store, .. } => Some(ObjectKey::new("secret", store.id.name())),
                _ => None,
            });
            let volumes = workload.volumes.iter().filter_map(|it| match &it.source {
                VolumeSource::Persistent { volume, .. } => {
                    Some(ObjectKey::new("volume", volume.id.name()))
                }
                _ => None,
            });
            let uses: Vec<_> = [ObjectKey::new("network", "")]
                .into_iter()
                .chain(secrets.clone())
                .chain(volumes)
                .collect();
            let mut replicas = Vec::new();
            for index in 0..workload.replica_count() {
                let mut replica = object(
                    "replica",
                    &format!("{name}{index}"),
                    &workload.id,
                    main.image.clone(),
                    &uses,
                );
                replica.settings = secrets.clone().map(|it| it.fingerprint()).collect();
                replica.lifecycle.immutable = vec!["*".to_owned()];
                replica.lifecycle.runs_once = workload.runs_once();
                if !workload.has_single_writer_volume() && !workload.runs_once() {
                    replica.lifecycle.replacement = Replacement::StartFirst;
                }
                replica.runs =
                    Some(Runs { containers: vec![main.name.clone()], replica: Some(index) });
                replicas.push(replica.key.clone());
                objects.push(replica);
            }
            let mut route = object("route", name, &workload.id, "".into(), &replicas);
            route.after = replicas;
            objects.push(route);
        }
        Rendered { objects, ..Rendered::default() }
    }

    fn driver(&self, _: &str, _: &Environment, _: &Machine) -> Option<Arc<dyn Driver>> {
        Some(self.0.clone())
    }
}

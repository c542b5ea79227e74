//! An application that is edited at random, and what a platform should hold for it.

use std::collections::BTreeMap;
use std::path::Path;

use radii_engine::Deployment;

use crate::Dice;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Debug, Default)]
pub struct Definition(BTreeMap<&'static str, Service>);

#[derive(Clone, Debug, Default)]
struct Service {
    version: u64,
    extra_replicas: u64,
    /// The version of its secret, if it has one.
    secret: Option<u64>,
    has_volume: bool,
    is_job: bool,
    /// Whom it names in `dependsOn`, if that one exists.
    follows: Option<&'static str>,
}

impl Definition {
    pub fn edit(&mut self, dice: &mut Dice) {
        let name = NAMES[dice.below(4) as usize];
        let service = self.0.entry(name).or_default();
        match dice.below(10) {
            0 | 1 => service.version += 1,
            2 => service.extra_replicas = dice.below(3),
            3 | 4 => service.secret = dice.below(4).checked_sub(1),
            5 => service.has_volume ^= true,
            6 => service.is_job ^= true,
            7 | 8 => self.follow(name, NAMES[dice.below(4) as usize]),
            _ if self.0.len() > 1 => drop(self.0.remove(name)),
            _ => {}
        }
    }

    /// `first` stops following, so there is no circle, and two revisions can disagree on the order.
    fn follow(&mut self, name: &'static str, first: &'static str) {
        self.0.entry(name).or_default().follows = Some(first);
        self.0.entry(first).or_default().follows = None;
    }

    pub fn deployment(&self) -> Deployment {
        let mut text =
            "extension radius\nparam environment string\nparam application string\n".to_owned();
        let mut add = |type_name: &str, name: &str, properties: &str| {
            let first = self.0.get(name).and_then(|it| it.follows);
            let first = first.filter(|it| self.0.contains_key(it)).unwrap_or_default();
            text += &format!(
                "resource {name} 'Radius.{type_name}@2025-08-01-preview' = {{ name: '{name}', dependsOn: [{first}], properties: {{ environment: environment, application: application, {properties} }} }}\n"
            );
        };
        for (name, service) in &self.0 {
            let (mut inner, mut outer) = (
                format!("image: 'image:{}'", service.version),
                format!("replicas: {}", service.replicas()),
            );
            if service.is_job {
                outer += ", restartPolicy: 'Never'";
            }
            if let Some(secret) = service.secret {
                add(
                    "Security/secrets",
                    &format!("{name}secret"),
                    &format!("data: {{ key: {{ value: 'hush{secret}' }} }}"),
                );
                inner += &format!(
                    ", env: {{ KEY: {{ valueFrom: {{ secretKeyRef: {{ secretName: {name}secret.name, key: 'key' }} }} }} }}"
                );
            }
            if service.has_volume {
                add("Compute/persistentVolumes", &format!("{name}data"), "sizeInGib: 1");
                inner += ", volumeMounts: [{ volumeName: 'data', mountPath: '/data' }]";
                outer += &format!(
                    ", volumes: {{ data: {{ persistentVolume: {{ resourceId: {name}data.id }} }} }}"
                );
            }
            add(
                "Compute/containers",
                name,
                &format!("containers: {{ main: {{ {inner} }} }}, {outer}"),
            );
        }
        let compiled = radii_bicep::compile(Path::new("app.bicep"), &OneFile(text));
        Deployment {
            template: compiled.template,
            diagnostics: compiled.diagnostics,
            parameters: Default::default(),
            types: Vec::new(),
            name: "app".to_owned(),
            directory: Default::default(),
            platform: None,
            prune: true,
        }
    }

    /// In the words of [`crate::cloud::Cloud::described`], worked out without the engine.
    pub fn described(&self) -> Vec<String> {
        let mut lines = vec!["network".to_owned()];
        for (name, service) in &self.0 {
            let secret = service.secret.map(|it| format!("secret {name}secret hush{it}"));
            let volume = service.has_volume.then(|| format!("volume {name}data"));
            let uses: Vec<_> = ["network".to_owned()]
                .into_iter()
                .chain(secret.clone())
                .chain(volume.clone())
                .collect();
            let replica = |index| {
                format!("replica {name}{index} image:{} [{}]", service.version, uses.join(", "))
            };
            let replicas: Vec<_> = (0..service.replicas()).map(replica).collect();
            lines.push(format!("route {name} [{}]", replicas.join(", ")));
            lines.extend(replicas.into_iter().chain(secret).chain(volume));
        }
        lines.sort();
        lines
    }
}

impl Service {
    fn replicas(&self) -> u64 {
        if self.has_volume { 1 } else { 1 + self.extra_replicas }
    }
}

struct OneFile(String);

impl radii_bicep::Files for OneFile {
    fn read(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        if path.ends_with("app.bicep") {
            Ok(self.0.clone().into())
        } else {
            Err(std::io::ErrorKind::NotFound.into())
        }
    }
}

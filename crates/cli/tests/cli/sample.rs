//! Short Bicep files for tests, and ways to look at what Radii says of them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::Radii;

/// Three lines, so the first line of a test's own text is line 4.
pub const PRELUDE: &str = "extension radius\nparam environment string\nparam application string\n";

/// A resource on one line, whose symbol is its name. `kind` leaves out the version.
pub fn resource(kind: &str, name: &str, properties: &str) -> String {
    let version = if kind.starts_with("Radius.") { "2025-08-01" } else { "2023-10-01" };
    let own = ["environment: environment", "application: application", properties];
    let own: Vec<_> = own.into_iter().filter(|part| !part.is_empty()).collect();
    let properties = own.join(", ");
    format!(
        "resource {name} '{kind}@{version}-preview' = {{ name: '{name}', properties: {{ {properties} }} }}"
    )
}

/// The same on several lines, so that `properties` may be too.
pub fn long_resource(type_name: &str, name: &str, properties: &str) -> String {
    let version = if type_name.starts_with("Radius.") { "2025-08-01" } else { "2023-10-01" };
    format!(
        "resource {name} '{type_name}@{version}-preview' = {{
          name: '{name}'
          properties: {{
            environment: environment
            application: application
            {properties}
          }}
        }}\n"
    )
}

/// A `Radius.Compute/containers` with the one container `main`. `inner` and `outer` are further
/// properties of the container and of the resource, each starting with a comma.
pub fn container(name: &str, inner: &str, outer: &str) -> String {
    let properties = format!("containers: {{ main: {{ image: 'example:1'{inner} }} }}{outer}");
    resource("Radius.Compute/containers", name, &properties)
}

/// The same as an `Applications.Core/containers`.
pub fn older_container(name: &str, inner: &str, outer: &str) -> String {
    let properties = format!("container: {{ image: 'example:1'{inner} }}{outer}");
    resource("Applications.Core/containers", name, &properties)
}

impl Radii {
    /// Writes `app.bicep`.
    pub fn write_app(&self, lines: &[impl AsRef<str>]) {
        let lines: Vec<_> = lines.iter().map(AsRef::as_ref).collect();
        self.write("app.bicep", format!("{PRELUDE}{}\n", lines.join("\n")));
    }

    /// What `check` says of `app.bicep`, whether or not it passes.
    pub fn diagnostics(&self, flags: &[&str]) -> Vec<Value> {
        let ran = self.run(&[&["check", "app.bicep", "-o", "json"], flags].concat());
        ran.json()["diagnostics"].as_array().unwrap().clone()
    }

    /// The variables that a container of `app.bicep` gets on Docker.
    #[track_caller]
    pub fn variables_of(&self, resource: &str) -> BTreeMap<String, String> {
        let rendered = self.json(&["render", "app.bicep", "--platform", "docker"]);
        let mut objects = rendered["objects"].as_array().unwrap().iter();
        let is_it = |it: &&Value| it["resource"] == resource && it["type"] == "docker/Container";
        let listed = objects.find(is_it).unwrap()["body"]["Env"].as_array().cloned();
        let pairs = listed.unwrap_or_default().into_iter().map(|entry| {
            let (name, value) = entry.as_str().unwrap().split_once('=').unwrap();
            (name.to_owned(), value.to_owned())
        });
        pairs.collect()
    }
}

/// Each diagnostic's line and code.
pub fn places(diagnostics: &[Value]) -> Vec<(u64, &str)> {
    let place = |it: &'_ Value| it["line"].as_u64().unwrap_or_default();
    diagnostics.iter().map(|it| (place(it), it["code"].as_str().unwrap())).collect()
}

//! Radius ids, and the scopes that tell two resources with one id apart.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

const PREFIX: &str = "/planes/radius/local/resourceGroups";

/// `/planes/radius/local/resourceGroups/<group>/providers/<Namespace>/<type>/<name>`.
///
/// Keeps the letter case that it was written in, and compares without it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ResourceId(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    group: String,
    type_name: String,
    name: String,
    folded: String,
}

impl ResourceId {
    pub fn new(group: &str, type_name: &str, name: &str) -> Self {
        let folded = [PREFIX, group, "providers", type_name, name].join("/").to_lowercase();
        let [group, type_name, name] = [group, type_name, name].map(str::to_owned);
        Self(Arc::new(Parts { group, type_name, name, folded }))
    }

    /// From its id, or its name in `group`.
    pub fn recipe_pack(group: &str, text: &str) -> Self {
        Self::parse(text).unwrap_or_else(|| Self::new(group, "Radius.Core/recipePacks", text))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (prefix, rest) = text.split_at_checked(PREFIX.len())?;
        let parts: Vec<&str> = rest.strip_prefix('/')?.splitn(5, '/').collect();
        let [group, providers, namespace, kind, name] = parts[..] else { return None };
        let well_formed = prefix.eq_ignore_ascii_case(PREFIX)
            && providers.eq_ignore_ascii_case("providers")
            && parts.iter().all(|part| !part.is_empty());
        well_formed.then(|| Self::new(group, &format!("{namespace}/{kind}"), name))
    }

    /// The id of a resource group.
    pub fn of_group(group: &str) -> String {
        format!("{PREFIX}/{group}")
    }

    pub fn group(&self) -> &str {
        &self.0.group
    }

    /// Such as `Radius.Compute/containers`.
    pub fn type_name(&self) -> &str {
        &self.0.type_name
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The whole id in lower case.
    pub fn key(&self) -> &str {
        &self.0.folded
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}/{}/providers/{}/{}", self.0.group, self.0.type_name, self.0.name)
    }
}

impl From<ResourceId> for String {
    fn from(id: ResourceId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ResourceId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("`{text}` is not a resource id"))
    }
}

impl PartialEq for ResourceId {
    fn eq(&self, other: &Self) -> bool {
        self.0.folded == other.0.folded
    }
}

impl Eq for ResourceId {}

impl Hash for ResourceId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.folded.hash(state);
    }
}

impl PartialOrd for ResourceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ResourceId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.folded.cmp(&other.0.folded)
    }
}

/// What resources, objects, leases and revisions belong to: a group, an environment in it, or an
/// application in that. Names are held in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope {
    group: Arc<str>,
    environment: Option<Arc<str>>,
    application: Option<Arc<str>>,
}

impl Scope {
    /// Holds what belongs to the whole store.
    pub fn root() -> Self {
        Self::of_group("")
    }

    pub fn of_group(group: &str) -> Self {
        Self { group: group.to_lowercase().into(), environment: None, application: None }
    }

    pub fn of_environment(group: &str, environment: &str) -> Self {
        Self { environment: Some(environment.to_lowercase().into()), ..Self::of_group(group) }
    }

    /// The scope of an application in this scope's environment.
    pub fn with_application(&self, application: &str) -> Self {
        Self { application: Some(application.to_lowercase().into()), ..self.clone() }
    }

    pub fn group(&self) -> &str {
        &self.group
    }

    pub fn environment(&self) -> Option<&str> {
        self.environment.as_deref()
    }

    pub fn application(&self) -> Option<&str> {
        self.application.as_deref()
    }

    /// This scope without its application.
    pub fn environment_scope(&self) -> Self {
        Self { application: None, ..self.clone() }
    }

    /// Whether `other` is this scope or lies in it.
    pub fn contains(&self, other: &Self) -> bool {
        let covers = |own: &Option<Arc<str>>, theirs| own.is_none() || own == theirs;
        self.group == other.group
            && covers(&self.environment, &other.environment)
            && covers(&self.application, &other.application)
    }

    /// `group`, `group/environment` or `group/environment/application`. Names hold no slash.
    pub fn key(&self) -> String {
        let parts = [Some(self.group()), self.environment(), self.application()];
        parts.into_iter().flatten().collect::<Vec<_>>().join("/")
    }

    pub fn from_key(key: &str) -> Self {
        let mut parts = key.splitn(3, '/').map(Arc::from);
        Self {
            group: parts.next().unwrap_or_default(),
            environment: parts.next(),
            application: parts.next(),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.environment(), self.application()) {
            (Some(environment), Some(name)) => write!(f, "application `{name}` in `{environment}`"),
            (Some(environment), None) => write!(f, "environment `{environment}`"),
            (None, _) => write!(f, "group `{}`", self.group),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_compare_without_case_and_print_as_written() {
        let id = ResourceId::new("g", "Radius.Compute/containers", "Web");
        let other = "/planes/radius/local/resourcegroups/G/providers/radius.compute/Containers/web";
        assert_eq!(ResourceId::parse(other), Some(id.clone()));
        assert!(id.to_string().ends_with("/providers/Radius.Compute/containers/Web"));
    }

    #[test]
    fn other_text_is_not_an_id() {
        for text in ["", "web", "http://web:80", "/planes/radius/local/resourceGroups/g", "/é"] {
            assert_eq!(ResourceId::parse(text), None, "{text}");
        }
    }
}

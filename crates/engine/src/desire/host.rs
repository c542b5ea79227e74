//! What templates may ask of the engine while they are evaluated.

use std::collections::BTreeMap;

use jiff::Timestamp;
use radii_model::{AzureProvider, Native, Output, Providers, ResourceId, descend};
use radii_template::{AzureScope, Host, Lookup, Reference, Resource, Source, Unnamed, Value};
use sha2::{Digest, Sha256};

/// The randomness and the time of one command, fixed so that planning twice gives the same.
#[derive(Clone, Copy)]
pub(crate) struct Chance {
    pub seed: uuid::Uuid,
    pub now: Timestamp,
}

impl Chance {
    pub fn new() -> Self {
        Self { seed: uuid::Uuid::new_v4(), now: Timestamp::now() }
    }

    fn guid(&self, key: &str) -> String {
        let digest = Sha256::new().chain_update(self.seed).chain_update(key).finalize();
        let bytes = digest.first_chunk().copied().unwrap_or_default();
        uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
    }
}

pub(super) struct TemplateHost<'a> {
    pub group: &'a str,
    /// Whose generated values these are: a deployment's or a recipe's.
    pub owner: &'a str,
    /// Grows by what is generated.
    pub kept: &'a mut BTreeMap<String, String>,
    /// `None` offline, where generated values are deferred.
    pub chance: Option<Chance>,
    pub providers: &'a Providers,
    /// `None` in a recipe, which learns nothing from a later round.
    pub deployed: Option<&'a LastSeen<'a>>,
    /// Set once it has answered from a resource that this deploy may change.
    pub leans_on_outputs: bool,
}

/// A deployed resource as it was last seen, by id.
type LastSeen<'a> = dyn Fn(&ResourceId) -> Option<Value> + 'a;

impl TemplateHost<'_> {
    fn keep(&mut self, key: &str) -> Option<String> {
        let (chance, key) = (self.chance?, format!("{} {key}", self.owner));
        Some(self.kept.entry(key).or_insert_with_key(|key| chance.guid(key)).clone())
    }

    /// Must come before evaluating, since the template reads the name without changing anything.
    pub fn keep_name(&mut self) {
        self.keep("name");
    }
}

impl Host for TemplateHost<'_> {
    fn resource_id(&self, resource_type: &str, name: &str) -> Option<String> {
        Some(ResourceId::new(self.group, resource_type, name).to_string())
    }

    fn new_guid(&mut self, key: &str) -> Value {
        self.keep(&format!("guid {key}")).map_or_else(Value::unknown, Value::from)
    }

    fn utc_now(&self) -> Option<Timestamp> {
        self.chance.map(|chance| chance.now)
    }

    fn deployment_name(&self) -> String {
        let kept = self.kept.get(&format!("{} name", self.owner));
        kept.map_or_else(|| "radii".to_owned(), |guid| format!("radii-{guid}"))
    }

    fn azure_scope(&self) -> AzureScope {
        let mut scope = AzureScope::default();
        if let Some(azure) = &self.providers.azure {
            scope.subscription.clone_from(&azure.subscription);
            scope.group = azure.resource_group.clone().unwrap_or(scope.group);
            let group = Output::Live.of(&AzureProvider::group_id());
            let part = |key: &str| descend(&group, &[key.to_owned()]).unwrap_or_default();
            (scope.location, scope.tenant) = (part("location"), part("tenantId"));
        }
        scope
    }

    fn lookup(&mut self, reference: &Reference, declared: &[Resource]) -> Lookup {
        let Source::Resource(id) = &reference.source else { return Lookup::Pending };
        let Some(resource) = ResourceId::parse(id).and_then(|id| self.deployed?(&id)) else {
            return Lookup::Pending;
        };
        // This deploy may be about to give it the property.
        let is_changing =
            || declared.iter().any(|it| !it.existing && it.id.eq_ignore_ascii_case(id));
        match descend(&resource, &reference.path) {
            Ok(value) if value.is_known() => {
                self.leans_on_outputs = self.leans_on_outputs || is_changing();
                Lookup::Found(value)
            }
            Err(cause) if !is_changing() => Lookup::Absent(format!("the resource {cause}")),
            _ => Lookup::Pending,
        }
    }

    /// A vendor's resource can get its name as it is sent, and is then on record under its symbol.
    /// It must not be where [`Self::lookup`] will know the name: a second record would follow.
    fn awaits_name(&self, unnamed: &Unnamed<'_>, declared: &[Resource]) -> bool {
        let is_ours = |type_name, extension| Native::vendor(type_name, extension).is_none();
        let will_be_found = |reference: &&Reference| {
            let Source::Resource(id) = &reference.source else { return false };
            let source = declared.iter().find(|it| it.id.eq_ignore_ascii_case(id));
            source.is_some_and(|it| is_ours(&it.resource_type, it.extension.as_ref()))
        };
        self.chance.is_some()
            && (is_ours(unnamed.resource_type, unnamed.extension)
                || self.deployed.is_some() && unnamed.name.references().iter().all(will_be_found))
    }
}

//! What an evaluation asks of the world, and what it gives back.

use indexmap::IndexMap;

use crate::{Diagnostic, Location, Lookup, Object, Origin, Reference, Value};

/// Everything impure that a template can read. The defaults are a fixed placeholder account.
pub trait Host {
    /// The id of an extension's resource. A Kubernetes name is `[namespace/]metadata.name`.
    /// With `None`, and for `Microsoft.*` types, the id is formed as ARM forms it.
    fn resource_id(&self, resource_type: &str, name: &str) -> Option<String> {
        Some(format!(
            "/planes/radius/local/resourceGroups/default/providers/{resource_type}/{name}"
        ))
    }

    /// The value of one `newGuid()`. The key is the same in every run of the same template.
    fn new_guid(&mut self, _key: &str) -> Value {
        Value::unknown()
    }

    /// With `None`, `utcNow()` is deferred.
    fn utc_now(&self) -> Option<jiff::Timestamp> {
        None
    }

    fn deployment_name(&self) -> String {
        "radii".to_owned()
    }

    fn azure_scope(&self) -> AzureScope {
        AzureScope::default()
    }

    /// Asked only where a condition, loop, name or scope needs what no declared body says.
    fn lookup(&mut self, _reference: &Reference, _declared: &[Resource]) -> Lookup {
        Lookup::Pending
    }

    /// Whether a resource is postponed until its name is known. If not, its symbol stands in.
    fn awaits_name(&self, _unnamed: &Unnamed<'_>, _declared: &[Resource]) -> bool {
        false
    }
}

/// A resource whose name is deferred.
pub struct Unnamed<'a> {
    pub resource_type: &'a str,
    pub extension: Option<&'a Extension>,
    pub name: &'a Value,
}

/// The host that knows nothing.
pub struct Offline;

impl Host for Offline {}

#[derive(Clone, Debug, PartialEq)]
pub struct AzureScope {
    pub subscription: String,
    pub group: String,
    /// May be deferred, as may the tenant.
    pub location: Value,
    pub tenant: Value,
}

impl Default for AzureScope {
    fn default() -> Self {
        const NIL: &str = "00000000-0000-0000-0000-000000000000";
        Self {
            subscription: NIL.into(),
            group: "default".into(),
            location: "westus".into(),
            tenant: NIL.into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evaluation {
    /// With modules flattened, false conditions left out and `existing` ones included.
    pub resources: Vec<Resource>,
    pub outputs: Object,
    pub output_origins: IndexMap<String, Origin>,
    pub postponed: Vec<Postponed>,
    pub diagnostics: Vec<Diagnostic>,
}

/// A resource or module whose condition, loop, scope or name waits for a deployment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Postponed {
    pub symbol: String,
    pub location: Location,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    /// With the path of modules and loop indexes: `backend[0].db`.
    pub symbol: String,
    /// Without the version.
    pub resource_type: String,
    pub api_version: String,
    /// `None` for an Azure resource.
    pub extension: Option<Extension>,
    pub name: String,
    /// False when the name is deferred, and the symbol stands in for it in `name` and `id`.
    pub name_known: bool,
    pub id: String,
    pub existing: bool,
    /// As Bicep writes it: `{ name, location, properties }`.
    pub body: Value,
    /// The ids of the deployed resources that must come first, sorted.
    pub depends_on: Vec<String>,
    /// Those of them that a `dependsOn` or a batch asks for, on it or on a module around it.
    pub waits_for: Vec<String>,
    /// Whether it is also told to wait for something in [`Evaluation::postponed`].
    pub blocked: bool,
    /// Of the body. Its location is the declaration's.
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extension {
    /// In lower case: `radius`, `kubernetes`, `aws`.
    pub name: String,
    /// An object, empty when the template gives none.
    pub config: Value,
}

//! The template form: what Bicep and ARM JSON both become, and what the evaluator runs.
//!
//! It has the shape of an ARM template of language version 2.0, with a place in a source file on
//! every expression. A few nodes ([`ExprKind::For`], [`ExprKind::LoopItem`],
//! [`ExprKind::Resource`]) say in one step what ARM JSON spells out by repeating expressions.
//! The JSON writer spells them out, so a compiler need not.
//!
//! Names are looked up exactly, and then in any letter case.

mod expr;
mod types;

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use expr::{Expr, ExprKind, Loop, LoopSource, Part, Property};
pub use types::{Discriminator, Extra, Type, TypeKind};

use crate::value::property;
use crate::{Location, Object, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// The file, for messages that concern no one line.
    pub location: Location,
    pub scope: TargetScope,
    pub metadata: Object,
    /// By alias, which is what [`Declaration::extension`] holds.
    pub extensions: IndexMap<String, ExtensionDeclaration>,
    /// Named types, which [`Type::reference`] points at.
    pub definitions: IndexMap<String, Type>,
    /// By full name, `namespace.name`. Bicep's namespace is `__bicep`.
    pub functions: IndexMap<String, Function>,
    pub parameters: IndexMap<String, Parameter>,
    /// Each is evaluated once, when first needed. One may read resources and modules: ARM forbids
    /// that, so the writer puts such a variable's expression wherever it is used.
    pub variables: IndexMap<String, Expr>,
    /// Resources and modules, in any order. A child resource is an entry of its own.
    pub resources: Vec<Declaration>,
    pub outputs: IndexMap<String, Output>,
    /// Read from ARM JSON of language version 1.0, whose resources have no symbolic names.
    pub classic: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TargetScope {
    #[default]
    ResourceGroup,
    Subscription,
    ManagementGroup,
    Tenant,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExtensionDeclaration {
    /// As ARM JSON spells it: `Radius`, `Kubernetes`, `AWS`. With `az` or `AzureResourceManager`
    /// its resources are plain Azure ones.
    pub name: String,
    pub version: String,
    /// The plain object after `with`: `{ namespace: 'x' }`.
    pub config: Option<Expr>,
    pub location: Location,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// The body reads them as [`ExprKind::Parameter`]. It may also read variables.
    pub parameters: Vec<(String, Type)>,
    pub result: Type,
    pub body: Expr,
    pub metadata: Object,
    pub location: Location,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// With the decorators: constraints, secrecy and metadata.
    pub schema: Type,
    /// Also used when the caller passes null.
    pub default: Option<Expr>,
    pub location: Location,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub schema: Type,
    pub value: Expr,
    /// Only ARM JSON has this. When it is false there is no output.
    pub condition: Option<Expr>,
    pub location: Location,
}

/// A resource or a module, or a loop of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    /// Unique in the template. Bicep calls a nested resource `parent::child`.
    pub symbol: String,
    pub location: Location,
    /// The full type with no version, as a string literal unless ARM JSON computes it. A module's
    /// is [`Module::TYPE`].
    pub resource_type: Expr,
    /// A module's is [`Module::API_VERSION`].
    pub api_version: Expr,
    /// A key of [`Template::extensions`], or `None` for an Azure resource or a module.
    pub extension: Option<String>,
    pub existing: bool,
    /// Its index and item are visible in every expression below.
    pub copy: Option<Loop>,
    /// `@batchSize`: how many of the loop's resources deploy at a time.
    pub batch_size: Option<Expr>,
    /// Evaluated for each iteration. A child must repeat its parent's, if it is to share it.
    pub condition: Option<Expr>,
    pub placement: Placement,
    /// An object as Bicep writes it, `{ name, location, properties }`, without `parent`, `scope`
    /// and `dependsOn`, and without the envelope that ARM JSON puts round an extension's body.
    ///
    /// An Azure child's `name` is the full `parent/child`; [`Part::Name`] gives the parent's.
    /// A module's body has `name` (its symbol stands in without one), and perhaps `location`.
    pub body: Expr,
    /// Each gives a symbol (for a loop, all of it), `symbol[index]`, a name or an id:
    /// [`Part::Key`] makes one. As in ARM JSON, a compiler lists implicit dependencies here too,
    /// because reading an id or a name makes none. One on an `existing` resource passes on to
    /// that resource's own dependencies, and one on a false condition is dropped.
    pub depends_on: Vec<Expr>,
    /// Those of them that stand in its `dependsOn`. ARM JSON does not tell the two apart.
    pub waits_for: Vec<Expr>,
    /// Written beside the resource in ARM JSON, and no part of its body: `description`.
    pub metadata: Object,
    /// Other keys to write beside the resource, such as `@options`. Not evaluated.
    pub options: Object,
    pub module: Option<Module>,
}

/// Where an Azure resource or a module goes, in ARM JSON's own keys. Empty means the template's scope.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// On its own, a subscription. With `resource_group`, that group's subscription.
    pub subscription_id: Option<Expr>,
    pub resource_group: Option<Expr>,
    /// `/` for the tenant, `Microsoft.Management/managementGroups/NAME`, or the id ([`Part::Id`])
    /// of the resource that this one extends. A child must repeat its parent's placement.
    pub scope: Option<Expr>,
}

/// A nested deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub template: Arc<Template>,
    /// An object in ARM's shape: `{ port: { value: 80 } }`. In place of `value` an entry may have
    /// `reference: { keyVault: { id }, secretName, secretVersion }`, for `getSecret`.
    pub parameters: Option<Expr>,
    /// An object in ARM's shape: `{ alias: { namespace: { value: 'x' } } }`. The function
    /// `extensions('alias').config` gives one alias's entries in that same shape.
    pub extension_configs: Option<Expr>,
    /// Only ARM JSON has this: the expressions see the parent's parameters and variables.
    pub outer_scope: bool,
}

impl Module {
    pub const TYPE: &str = "Microsoft.Resources/deployments";
    pub const API_VERSION: &str = "2025-04-01";
}

impl ExtensionDeclaration {
    pub(crate) fn is_azure(&self) -> bool {
        ["az", "AzureResourceManager"].iter().any(|name| name.eq_ignore_ascii_case(&self.name))
    }
}

impl Template {
    pub fn parameter_names(&self) -> Vec<&str> {
        self.parameters.keys().map(String::as_str).collect()
    }

    /// The parameters that have no default and may not be null.
    pub fn required_parameters(&self) -> Vec<&str> {
        let required = |parameter: &Parameter| {
            parameter.default.is_none()
                && !self.layers(&parameter.schema).any(|layer| layer.nullable)
        };
        self.parameters
            .iter()
            .filter(|(_, parameter)| required(parameter))
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// Converts text from a command line to the parameter's declared type. Text that does not
    /// convert stays a string, for evaluation to refuse.
    pub fn parameter_from_text(&self, name: &str, text: &str) -> Value {
        let kind = property(&self.parameters, name)
            .and_then(|parameter| self.layers(&parameter.schema).find_map(|layer| layer.kind));
        let converted = match kind {
            Some(TypeKind::Int) => text.trim().parse().ok().map(Value::Int),
            Some(TypeKind::Bool) => text.trim().to_ascii_lowercase().parse().ok().map(Value::Bool),
            Some(TypeKind::Float | TypeKind::Array | TypeKind::Object | TypeKind::SecureObject) => {
                serde_json::from_str::<serde_json::Value>(text).ok().map(Value::from)
            }
            _ => None,
        };
        converted.unwrap_or_else(|| text.into())
    }

    /// The extension that a declaration belongs to, unless that is Azure.
    pub fn extension_of(&self, declaration: &Declaration) -> Option<&ExtensionDeclaration> {
        property(&self.extensions, declaration.extension.as_deref()?)
            .filter(|extension| !extension.is_azure())
    }
}

/// Whether `id`, `name` and `type` on an extension's resource are its identity. On a Kubernetes
/// object they are ordinary fields.
pub(crate) fn knows_its_identity(extension: &str) -> bool {
    !extension.eq_ignore_ascii_case("kubernetes")
}

/// Whether `resource.key` is Radius's shorthand for `resource.properties.key`.
pub(crate) fn is_flattened(extension: &str, resource_type: &str, key: &str) -> bool {
    const ENVELOPE: [&str; 8] =
        ["id", "name", "type", "apiVersion", "location", "tags", "properties", "systemData"];
    let vendor = resource_type.split_once('.').map(|(vendor, _)| vendor);
    knows_its_identity(extension)
        && !resource_type.to_ascii_lowercase().contains(".googleapis.com/")
        && vendor.is_some_and(|vendor| {
            !["AWS", "Microsoft"].iter().any(|other| other.eq_ignore_ascii_case(vendor))
        })
        && !ENVELOPE.iter().any(|field| field.eq_ignore_ascii_case(key))
}

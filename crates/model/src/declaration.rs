//! A resource as somebody declared it: the desired state that the store keeps.

use std::path::{Path, PathBuf};

use radii_template::{Diagnostic, Extension, Location, Origin, Resource, Value, nearest};
use serde::{Deserialize, Serialize};

use crate::ResourceId;
use crate::schema::{self, Custom, CustomType, Kind, ResourceType};

/// Stored, so a field added later needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declaration {
    pub id: ResourceId,
    /// As written. References to other resources are still references.
    pub body: Value,
    pub native: Option<Native>,
    #[serde(default)]
    pub custom: Option<Box<Custom>>,
    /// The ids that its template put before it.
    pub depends_on: Vec<String>,
    /// Those of them that a `dependsOn` or a batch asks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<String>,
    /// It is also told to wait for a resource that its file cannot work out yet.
    #[serde(skip)]
    pub is_blocked: bool,
    /// The deployment that declared it. Only that one prunes it.
    pub deployment: String,
    /// What its relative paths start from.
    pub folder: PathBuf,
    pub at: Location,
    /// Finer than `at`, while its file is at hand.
    #[serde(skip)]
    parts: Option<Origin>,
}

/// What a vendor's own resource has besides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    /// The id by which templates refer to it.
    pub alias: String,
    pub type_name: String,
    pub api_version: String,
    pub extension: String,
    pub extension_config: Value,
    pub existing: bool,
}

impl Declaration {
    /// One that no file declares, such as an environment made by a command.
    pub fn new(id: ResourceId, properties: Value) -> Self {
        let body = [("name".to_owned(), id.name().into()), ("properties".to_owned(), properties)];
        Self {
            id,
            body: Value::Object(body.into()),
            native: None,
            custom: None,
            depends_on: Vec::new(),
            waits_for: Vec::new(),
            is_blocked: false,
            deployment: String::new(),
            folder: PathBuf::new(),
            at: Location::default(),
            parts: None,
        }
    }

    /// `directory` is what the paths in the resource's locations start from.
    pub fn evaluated(
        resource: &Resource,
        group: &str,
        directory: &Path,
        types: &[CustomType],
    ) -> Result<Self, Diagnostic> {
        let at = resource.origin.location();
        let located = |diagnostic: Diagnostic| {
            diagnostic.at(at.clone()).resource(&resource.name).chain(resource.origin.chain())
        };
        let native = Native::of(resource);
        let defined = types.iter().find(|it| it.name.eq_ignore_ascii_case(&resource.resource_type));
        let custom =
            defined.map(|it| it.version(&resource.api_version)).transpose().map_err(located)?;
        let type_name = match (&native, defined) {
            (Some(_), _) => &resource.resource_type,
            (None, Some(defined)) => &defined.name,
            (None, None) => known_type(resource, types).map_err(located)?.name,
        };
        if native.is_none() {
            check_name(&resource.name).map_err(located)?;
        }
        let (id, mut body) =
            (ResourceId::new(group, type_name, &resource.name), resource.body.clone());
        if let (Some(custom), Value::Object(body)) = (&custom, &mut body) {
            let properties =
                body.iter_mut().filter(|(key, _)| key.eq_ignore_ascii_case("properties"));
            properties.for_each(|(_, it)| custom.schema.map_sensitive(it, &Value::into_secret));
        }
        let folder = directory.join(Path::new(&*at.file).parent().unwrap_or(Path::new("")));
        Ok(Self {
            id,
            body,
            native,
            custom: custom.map(Box::new),
            depends_on: resource.depends_on.clone(),
            waits_for: resource.waits_for.clone(),
            is_blocked: resource.blocked,
            deployment: String::new(),
            folder: folder.components().collect(),
            at,
            parts: Some(resource.origin.clone()),
        })
    }

    pub fn with_body(self, body: Value) -> Self {
        Self { body, ..self }
    }

    pub fn origin(&self) -> Origin {
        self.parts.clone().unwrap_or_else(|| Origin::at(self.at.clone()))
    }

    /// Whether it comes from the file at hand rather than from the store.
    pub fn is_fresh(&self) -> bool {
        self.parts.is_some()
    }

    pub fn resource_type(&self) -> Option<&'static ResourceType> {
        match self.custom {
            Some(_) => Some(schema::custom_base()),
            None => schema::resource_type(self.id.type_name()).filter(|_| self.native.is_none()),
        }
    }

    /// `None` for a vendor's own resource.
    pub fn kind(&self) -> Option<Kind> {
        self.resource_type().map(|known| known.kind)
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        self.body.get("properties")?.get(name).filter(|value| !value.is_null())
    }

    pub fn set_property(&mut self, name: &str, value: Value) {
        if let Value::Object(body) = &mut self.body
            && let Some(Value::Object(properties)) = body.get_mut("properties")
        {
            properties.retain(|key, _| key == name || !key.eq_ignore_ascii_case(name));
            properties.insert(name.to_owned(), value);
        }
    }

    /// Whether it asks for the same, wherever it was written.
    pub fn same_as(&self, other: &Self) -> bool {
        self.id == other.id
            && self.body == other.body
            && self.native == other.native
            && self.custom == other.custom
    }

    /// Whether it is a vendor's resource that is only read.
    pub fn is_borrowed(&self) -> bool {
        self.native.as_ref().is_some_and(|native| native.existing)
    }

    /// Points a diagnostic at this resource, unless it already points at a part of it.
    pub fn blame(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        if diagnostic.location.is_none() {
            diagnostic.location = Some(self.at.clone());
            diagnostic.chain = self.origin().chain();
        }
        diagnostic.resource.get_or_insert_with(|| self.id.name().to_owned());
        diagnostic
    }
}

impl Native {
    /// The extension that serves a type, if that is a vendor's.
    pub fn vendor(type_name: &str, declared: Option<&Extension>) -> Option<&'static str> {
        let type_name = type_name.to_lowercase();
        match type_name.split(['.', '/']).next().unwrap_or_default() {
            "microsoft" => Some("az"),
            "aws" => Some("aws"),
            _ if type_name.contains(".googleapis.com/") => Some("gcp"),
            _ => declared.filter(|it| it.name == "kubernetes").map(|_| "kubernetes"),
        }
    }

    fn of(resource: &Resource) -> Option<Self> {
        let declared = resource.extension.as_ref();
        let extension = Self::vendor(&resource.resource_type, declared)?;
        Some(Self {
            alias: resource.id.clone(),
            type_name: resource.resource_type.clone(),
            api_version: resource.api_version.clone(),
            extension: extension.to_owned(),
            extension_config: declared.map(|it| it.config.clone()).unwrap_or_default(),
            existing: resource.existing,
        })
    }
}

fn known_type(
    resource: &Resource,
    custom: &[CustomType],
) -> Result<&'static ResourceType, Diagnostic> {
    let name = &resource.resource_type;
    let Some(known) = schema::resource_type(name) else {
        let built_in = schema::resource_types().iter().map(|known| known.name);
        let hint = match nearest(name, built_in.chain(custom.iter().map(|it| &*it.name))) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => {
                "for a custom type, name its manifest in bicepconfig.json, or register it with `radii resource-type create` and add `-e`".into()
            }
        };
        return Err(Diagnostic::error("BCP081", format!("`{name}` is not a known type")).hint(hint));
    };
    let version = known.api_version();
    if !resource.api_version.eq_ignore_ascii_case(version) {
        let message = format!("`{name}` has no version `{}`", resource.api_version);
        return Err(
            Diagnostic::error("BCP081", message).hint(format!("write `{}@{version}`", known.name))
        );
    }
    Ok(known)
}

/// The faults that a resource's body shows by itself, for a compiler. A type that is not one of
/// Radius's own is passed over, since somebody else may know it.
pub fn check_body(resource: &Resource) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let is_radius = ["radius.", "applications."]
        .iter()
        .any(|it| resource.resource_type.to_lowercase().starts_with(it));
    match known_type(resource, &[]) {
        Ok(known) if !resource.existing => {
            drop(schema::conform_resource(known, &resource.body, &resource.origin, &mut found))
        }
        Err(unknown) if is_radius => {
            found.push(Diagnostic {
                severity: radii_template::Severity::Warning,
                ..unknown.at(resource.origin.location())
            });
        }
        _ => {}
    }
    found
}

/// Masks what a resource's type calls sensitive, which a file may have written as plain text.
/// `checked` is the same value after the check against that type.
pub fn mask_sensitive(shown: &mut serde_json::Value, checked: &Value) {
    match shown {
        serde_json::Value::Object(fields) => fields
            .iter_mut()
            .filter_map(|(key, it)| Some((it, checked.get(key)?)))
            .for_each(|(it, part)| mask_sensitive(it, part)),
        _ if matches!(checked, Value::Secret(_)) => *shown = checked.masked(),
        _ => {}
    }
}

/// A body that is safe to show: what the resource's type calls sensitive is masked too.
pub fn masked_body(resource: &Resource, body: &Value) -> serde_json::Value {
    let mut shown = body.masked();
    if let Ok(known) = known_type(resource, &[]) {
        mask_sensitive(
            &mut shown,
            &schema::conform_resource(known, body, &resource.origin, &mut Vec::new()),
        );
    }
    shown
}

/// The rule for the names of resources, environments and groups. They end up in ids and paths.
pub fn check_name(name: &str) -> Result<(), Diagnostic> {
    const LONGEST: usize = 128;
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let starts_well = name.starts_with(|letter: char| letter.is_ascii_alphanumeric());
    if starts_well && name.len() <= LONGEST && name.chars().all(allowed) {
        return Ok(());
    }
    let shown: String = name.chars().take(LONGEST).collect();
    Err(Diagnostic::error("name", format!("'{}' is not a valid name", shown.escape_debug())).hint(
        format!(
            "use up to {LONGEST} letters, digits, `-`, `_` and `.`, starting with a letter or digit"
        ),
    ))
}

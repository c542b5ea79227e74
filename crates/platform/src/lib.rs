//! The contract between the engine and a platform. Knows no platform in particular.
//!
//! A [`Platform`] is pure: it says what it supports, and renders the portable model into
//! [`NativeObject`]s. A [`Driver`] does the I/O for one API, one object at a time. The engine alone
//! orders, diffs, journals, retries and prunes.

pub mod advice;
pub mod body;
mod capability;
mod credential;
pub mod dapr;
mod driver;
pub mod fields;
pub mod images;
pub mod json;
mod listener;
pub mod naming;
pub mod net;
mod object;
mod pace;
mod program;
mod punch_through;
mod redactor;
pub mod registry;
mod remarks;
mod render;
mod usage;

use std::path::PathBuf;
use std::sync::Arc;

pub use capability::{Feature, Support};
pub use credential::{Credential, CredentialField, CredentialForm};
pub use driver::*;
pub use listener::Listener;
pub use object::*;
pub use pace::Pace;
pub use program::outside_program;
pub use punch_through::{Patch, merge};
pub use radii_model::Address;
use radii_model::schema::Shape;
use radii_model::{Application, Environment, Extension, Locate, Scope};
pub use redactor::Redactor;
pub use remarks::Remarks;
pub use render::*;
pub use usage::{Usage, usages};

pub trait Platform: advice::Advice + Send + Sync {
    /// The environment's `compute.kind`, and this platform's key in punch-through.
    fn kind(&self) -> &'static str;

    /// A record of what `compute` may hold besides `kind`, `defaults`, `overrides` and `deny`.
    fn settings(&self) -> Shape;

    /// Settings that stand in offline when there is no real environment, such as a registry.
    fn placeholder_settings(&self) -> radii_template::Object {
        radii_template::Object::new()
    }

    /// The settings that say where objects live. They cannot change once there are some.
    fn placement_settings(&self) -> &'static [&'static str] {
        &[]
    }

    /// The settings that name a file, which may in turn name a program. A server and a followed
    /// repository refuse them.
    fn file_settings(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether workloads run unconfined, as processes of the machine that deploys them. A server
    /// refuses such a platform unless it is told otherwise.
    fn runs_host_processes(&self) -> bool {
        false
    }

    /// The logins that users can store for this platform's drivers.
    fn credential_forms(&self) -> &'static [CredentialForm] {
        &[]
    }

    /// The capability table. Match without a wildcard, so that a new feature needs an answer.
    fn support(&self, feature: Feature) -> Support;

    /// What `hosts.<key>` reads for a container of `scope` whose short name is `host_name`.
    /// The extensions are those of its application.
    fn qualified_host(
        &self,
        _environment: &Environment,
        _scope: &Scope,
        _extensions: &[Extension],
        host_name: &str,
    ) -> String {
        host_name.to_owned()
    }

    /// What recipes find in `context.runtime`, such as the network to put a database in. The
    /// context's applications have no resources yet.
    fn recipe_runtime(&self, _context: &Context<'_>) -> radii_template::Value {
        radii_template::value!({})
    }

    /// Says where peers reach each port whose name and number do not work as written. The engine
    /// then rewrites every mention of it before rendering.
    fn addresses<'a>(&'a self, _context: &'a Context<'a>) -> Box<Locate<'a>> {
        Box::new(|_, _, _, _| None)
    }

    /// The objects that the environment's applications stand on, such as a cluster or a network.
    ///
    /// They are made when the first application needs them, and go only with the environment.
    fn render_environment(&self, _context: &Context<'_>) -> Rendered {
        Rendered::default()
    }

    /// The objects of an application, or of an environment's shared resources.
    ///
    /// The application may use features that the table refuses: the engine reports those, and
    /// sends nothing. Report here only what the table cannot express.
    fn render_application(&self, context: &Context<'_>, application: &Application) -> Rendered;

    /// The variables by which a vendor's own tools, such as Terraform's providers, reach the
    /// account or cluster that the environment has here. Any environment may ask.
    fn tool_variables(&self, _: &Environment, _: &Machine) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The driver for objects whose [`NativeObject::api`] is `api`, if this platform brings it.
    ///
    /// Any environment may ask, whatever its kind. Must do no I/O: that starts at
    /// [`Driver::connect`].
    fn driver(
        &self,
        api: &str,
        environment: &Environment,
        machine: &Machine,
    ) -> Option<Arc<dyn Driver>>;
}

/// What a driver may know of the machine that it runs on.
#[derive(Clone, Debug)]
pub struct Machine {
    /// `RADII_HOME`. A driver keeps its files in a folder named after its API, and no secrets.
    pub home: PathBuf,
    pub credentials: Vec<Credential>,
}

impl Machine {
    /// The stored login that the environment's provider names, or else the default one. The engine
    /// has already refused a name that is not stored.
    pub fn credential(&self, provider: &str, environment: &Environment) -> Option<&Credential> {
        let named = environment.providers.credentials.get(provider);
        let name = named.map_or(Credential::DEFAULT, String::as_str);
        self.credentials.iter().find(|it| it.provider == provider && it.name == name)
    }
}

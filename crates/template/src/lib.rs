//! The template form, its one evaluator, and the values that it computes.
//!
//! Bicep and ARM JSON both become a template, and evaluating one gives resources and outputs.
//! Nothing here does I/O, reads a clock or knows Bicep's syntax or any platform.

mod arm;
mod diagnostic;
mod eval;
pub mod form;
mod functions;
mod json;
pub mod limits;
mod origin;
mod path;
mod value;

pub use arm::{read_parameters, read_template, try_write_template, write_template};
pub use diagnostic::{Diagnostic, Location, Severity, nearest};
pub use eval::{
    AzureScope, Evaluation, Extension, Host, Offline, Postponed, Resource, Unnamed, evaluate,
    survey,
};
pub use form::*;
pub use json::{decode, read_json};
pub use origin::Origin;
pub use path::normal_path;
pub use value::{
    DEFERRED_TEXT, Deferred, Lookup, Masked, Object, Reference, SECRET_TEXT, Source, Value,
};

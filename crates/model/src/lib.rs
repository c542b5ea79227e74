//! Ids, resource types, the portable application and its graph. Knows no platform, and does no I/O.
//!
//! [`Declaration`]s go into [`link`], and an [`Application`] comes out.

mod addresses;
mod declaration;
pub mod graph;
mod id;
mod link;
mod portable;
mod read;
pub mod schema;

pub use addresses::{Address, Locate, rewrite_addresses};
pub use declaration::{Declaration, Native, check_body, check_name, mask_sensitive, masked_body};
pub use id::{ResourceId, Scope};
pub use link::{Linked, Node, Predecessor, RecipeCall, RecipeRun, Recipes, World, descend, link};
pub use portable::*;
pub use read::{check_library_item, read_environment, read_extensions};

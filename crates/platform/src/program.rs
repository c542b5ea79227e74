//! Other people's programs, such as `git`.

use std::ffi::OsStr;

use tokio::process::Command;

/// Inherits every variable but Radii's own, which hold the store's key and a server's token.
pub fn outside_program(name: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(name);
    for (variable, _) in std::env::vars_os() {
        if variable.to_string_lossy().to_uppercase().starts_with("RADII_") {
            command.env_remove(variable);
        }
    }
    command
}

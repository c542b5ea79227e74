//! The `radii` command: flags in, the engine's results out.

mod commands;
mod config;
mod context;
mod input;
mod manifest;
mod output;
mod platforms;
#[cfg(test)]
mod promises;
#[cfg(test)]
mod reference;
mod registry;
mod sources;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::context::{Context, Globals};

/// Deploys one Radius application definition, unchanged, to many platforms.
#[derive(Parser)]
#[command(name = "radii", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

/// The exit codes, which scripts rely on. Wrong usage is 2, and comes from the parser.
mod exit {
    pub const DONE: u8 = 0;
    pub const FAILED: u8 = 1;
    pub const DIFFERENCES: u8 = 3;
}

/// Most of the work is building trees of small strings and maps.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What Linux and macOS give the main thread. Windows gives it an eighth of that.
const STACK_SIZE: usize = 8 << 20;

fn main() -> ExitCode {
    if cfg!(windows)
        && let Ok(thread) = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run)
    {
        return thread.join().unwrap_or(ExitCode::from(exit::FAILED));
    }
    run()
}

fn run() -> ExitCode {
    let Cli { command, globals } = Cli::parse();
    let context = Context::new(globals);
    let code = command.run(&context).unwrap_or_else(|failure| {
        output::failure(&failure, context.globals.output);
        exit::FAILED
    });
    ExitCode::from(if output::has_failed() { exit::FAILED } else { code })
}

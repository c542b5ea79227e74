//! Radii as its users meet it: through the binary, against real platforms.

// These use `sh`, signals, process groups and the process platform throughout.
#![cfg(unix)]
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic fails the test"
)]

mod advice;
mod azure;
mod bad_input;
mod bicep;
mod bicep_registry;
mod builtin_recipes;
mod cloudrun;
mod commands;
mod conformance;
mod connections;
mod corpus;
mod custom_types;
mod dapr;
mod dashboard;
mod day_two;
mod docker;
mod docs;
mod ecs;
mod examples;
mod gitops;
mod import;
mod kubernetes;
mod lambda;
mod managed;
mod order;
mod places;
mod portability;
mod process;
mod recipes;
mod reliability;
mod run;
mod sample;
mod server;
mod state;
mod support;
mod terraform;

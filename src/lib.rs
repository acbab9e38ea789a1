//! A conformance harness for Agent Skills over MCP.
//!
//! Most users want the `skillproof` command. The library has one function, [`trials`], which runs the
//! same scenarios inside your own `cargo test` or nextest.

mod check;
mod cli;
mod config;
mod explain;
mod finding;
mod fixture;
mod frontmatter;
mod fuzz;
mod generate;
mod host;
mod lint;
mod probe;
mod publish;
mod reference;
mod report;
mod run;
mod runtime;
mod scenario;
mod selftest;
mod snapshot;
mod spec;
mod target;
mod text;
mod transcript;
mod transport;
mod trials;

#[doc(hidden)]
pub use cli::main;
pub use libtest_mimic;
pub use trials::trials;

//! A conformance harness for Agent Skills over MCP.

mod cli;
mod config;
mod finding;
mod fixture;
mod frontmatter;
mod host;
mod lint;
mod publish;
mod reference;
mod report;
mod runtime;
mod spec;
mod text;
mod transcript;
mod transport;

#[doc(hidden)]
pub use cli::main;

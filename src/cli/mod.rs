//! The command line, and its exit codes.

mod host;
mod lint;
mod output;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Host(host::Args),
    Lint(lint::Args),
}

pub fn main() -> ExitCode {
    let outcome: Result<u8> = crate::runtime::block_on(async {
        match Cli::parse().command {
            Command::Host(args) => host::execute(args).await,
            Command::Lint(args) => lint::execute(args),
        }
    });
    outcome
        .unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            2
        })
        .into()
}

//! skillproof's scenarios as tests of your own. Put this in `tests/skills.rs`, and in Cargo.toml:
//!
//! ```toml
//! [[test]]
//! name = "skills"
//! harness = false
//! ```
//!
//! To try it here: `SERVER='skillproof serve --stdio' cargo run --example trials`

use skillproof::libtest_mimic::{Arguments, run};

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    // For a server in the same crate, this is env!("CARGO_BIN_EXE_my-server").
    let server = std::env::var("SERVER").map_err(|_| "set SERVER to a command that serves on stdio")?;
    let trials = skillproof::trials(["--stdio", &server])?;
    run(&Arguments::from_args(), trials).exit()
}

//! `skillproof lint`.

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: super::output::OutputArgs,
}

pub fn execute(args: Args) -> anyhow::Result<u8> {
    let (_config, _policy, output) = args.output.resolve("lint")?;
    output.deliver(&crate::report::Report::new("lint", ""))
}

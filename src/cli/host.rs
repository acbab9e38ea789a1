//! `skillproof host`.

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: super::output::OutputArgs,
}

pub async fn execute(args: Args) -> anyhow::Result<u8> {
    let (_config, _policy, output) = args.output.resolve("host")?;
    output.deliver(&crate::report::Report::new("host", ""))
}

//! The command line. Each command's own arguments are with the command.

use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueHint};

use crate::output::Format;

/// See what valet will do before it does it, and why it did
#[derive(Parser)]
#[command(name = "valetctl", version, max_term_width = 110)]
#[command(after_help = "Exit status: 0 if all is well, 1 if there are findings, 2 if the command could not run.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The kubeconfig to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(short = 'c', long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The namespace to work in
    #[arg(short, long, global = true, value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,
    /// The output format; for manifests, table means yaml
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print valet's three CustomResourceDefinitions
    #[command(after_help = "Example:\n  valetctl crds | kubectl apply --server-side -f -")]
    Crds,
    /// Print a script that completes valetctl's arguments in a shell
    #[command(alias = "completions", after_help = "Example:\n  valetctl completion bash > valetctl.bash")]
    Completion { shell: clap_complete::Shell },
}

pub fn parse() -> Cli {
    let program = std::env::args_os().next().unwrap_or_default();
    let as_plugin = Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-valet");
    let command = Cli::command().bin_name(if as_plugin { "kubectl valet" } else { "valetctl" });
    Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let valid = !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    valid.then(|| name.to_owned()).ok_or("a namespace's name is made of lower-case letters, digits and '-'")
}

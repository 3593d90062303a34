//! The command line. Each command's own arguments are with the command.

use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueHint};

use crate::cluster::Cluster;
use crate::commands::*;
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
    /// Print what would be written, and write nothing
    #[arg(short = 'N', long, global = true)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Files {
    /// Files, folders, or - for standard input
    #[arg(short, long, required = true, num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub filename: Vec<PathBuf>,
}

impl Global {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        Cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }

    /// For objects that name no namespace. The kubeconfig has no say, so that a check gives one result everywhere.
    pub fn offline_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Check groups and rules in files, without a cluster
    Lint(Lint),
    /// Print pods and workloads as valet would admit their pods, without a cluster
    Mutate(Mutate),
    /// Say which rules shaped a pod, and which nodes fit it or why none does
    Explain(Explain),
    /// Show the nodes that applying some files would move, and the pods that it would leave misplaced
    Plan(Plan),
    /// List running pods that are misplaced today, and Pending pods held by an outdated rule
    #[command(
        after_help = "Without -n, every namespace is searched.\n\nExamples:\n  valetctl drift\n  valetctl drift -n default -o json"
    )]
    Drift,
    /// Create node groups, and report on them
    #[command(subcommand, after_help = "Example:\n  valetctl group report nags")]
    Group(GroupCommand),
    /// Create pod rules, and report on them
    #[command(subcommand, after_help = "Example:\n  valetctl assignment report")]
    Assignment(AssignmentCommand),
    /// After uninstalling valet, remove its labels, taints and finalizers
    Cleanup(Cleanup),
    /// Print valet's three CustomResourceDefinitions
    #[command(after_help = "Example:\n  valetctl crds | kubectl apply --server-side -f -")]
    Crds,
    /// Print a script that completes valetctl's arguments in a shell
    #[command(alias = "completions", after_help = "Example:\n  valetctl completion bash > valetctl.bash")]
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum GroupCommand {
    /// Create a NodeAssignmentGroup
    Create(GroupCreate),
    /// Show pools and their nodes
    #[command(subcommand, after_help = "Example:\n  valetctl group report nags")]
    Report(GroupReport),
}

#[derive(Subcommand)]
pub enum AssignmentCommand {
    /// Create a rule
    Create(AssignmentCreate),
    /// List the rules, each with the number of running pods that it matches
    #[command(after_help = "Without -n, every namespace is counted.\n\nExample:\n  valetctl assignment report")]
    Report,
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

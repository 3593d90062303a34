//! The command line. Each command's own arguments are with the command.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    cleanup::Cleanup, drift::Drift, evict::Evict, explain::Explain, group_create::GroupCreate,
    group_report::GroupReport, lint::Lint, mutate::Mutate, plan::Plan, rule_create::RuleCreate, rule_report,
    simulate::Simulate, test::Test, ui::Ui, ungate::Ungate,
};
use crate::{exit_status::ExitStatus, options::Global, output};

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

#[derive(Subcommand)]
pub enum Command {
    /// Check groups, rules and policies in files, without a cluster
    Lint(Lint),
    /// Print pods and workloads as valet would admit their pods, without a cluster
    Mutate(Mutate),
    /// Run tests of rules, without a cluster
    Test(Test),
    /// Say which rules shaped a pod, and which nodes fit it or why none does
    Explain(Explain),
    /// Show the nodes that applying some files would move, and the pods that it would leave misplaced
    Plan(Plan),
    /// Say what would happen if nodes were lost or drained, or a workload were scaled
    Simulate(Simulate),
    /// List the pods that are misplaced or Pending under today's rules, and how to move them safely
    Drift(Drift),
    /// Move misplaced pods once, as an eviction policy would
    Evict(Evict),
    /// Let the pods go on that wait for a subset at valet's scheduling gate
    Ungate(Ungate),
    /// Serve a page that shows where everything runs and why, on this machine
    Ui(Ui),
    /// Create node groups, and report on them
    #[command(subcommand, after_help = "Example:\n  valetctl group report nags")]
    Group(GroupCommand),
    /// Create pod rules, and report on them
    #[command(subcommand, visible_alias = "assignment", after_help = "Example:\n  valetctl rule report")]
    Rule(RuleCommand),
    /// After uninstalling valet, remove its labels, taints and finalizers
    Cleanup(Cleanup),
    /// Print valet's CustomResourceDefinitions
    #[command(after_help = "Example:\n  valetctl crds | kubectl apply --server-side -f -")]
    Crds {
        /// Only those of these kinds
        #[arg(value_name = "KIND", value_parser = ["nag", "par", "cpar", "pep"])]
        kinds: Vec<String>,
    },
    /// Print a script that completes valetctl's arguments in a shell
    #[command(alias = "completions", after_help = "Example:\n  valetctl completion bash > valetctl.bash")]
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum GroupCommand {
    /// Create a NodeAssignmentGroup
    Create(GroupCreate),
    /// Show pools, their nodes and their pods
    #[command(subcommand, after_help = "Example:\n  valetctl group report nags")]
    Report(GroupReport),
}

#[derive(Subcommand)]
pub enum RuleCommand {
    /// Create a rule
    Create(RuleCreate),
    /// List the rules, each with the number of running pods that it matches
    #[command(after_help = "Without -n, every namespace is counted.\n\nExample:\n  valetctl rule report")]
    Report,
}

pub fn parse() -> Cli {
    let program = std::env::args_os().next().unwrap_or_default();
    let as_plugin = Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-valet");
    let command = Cli::command().bin_name(if as_plugin { "kubectl valet" } else { "valetctl" });
    Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

pub async fn run(Cli { command, global }: Cli) -> Result<ExitStatus> {
    ensure!(global.output != output::Format::Junit || matches!(command, Command::Test(_)), "only test takes -o junit");
    match command {
        Command::Test(test) => test.run(&global),
        Command::Lint(lint) => lint.run(&global),
        Command::Group(GroupCommand::Create(create)) => create.run(&global).await,
        Command::Rule(RuleCommand::Create(create)) => create.run(&global).await,
        Command::Group(GroupCommand::Report(report)) => report.run(&global).await,
        Command::Rule(RuleCommand::Report) => rule_report::run(&global).await,
        Command::Mutate(mutate) => mutate.run(&global),
        Command::Explain(explain) => explain.run(&global).await,
        Command::Plan(plan) => plan.run(&global).await,
        Command::Simulate(simulate) => simulate.run(&global).await,
        Command::Drift(drift) => drift.run(&global).await,
        Command::Evict(evict) => evict.run(&global).await,
        Command::Ui(ui) => ui.run(&global).await,
        Command::Ungate(ungate) => ungate.run(&global).await,
        Command::Cleanup(cleanup) => cleanup.run(&global).await,
        Command::Crds { kinds } => {
            let mut crds = valet_api::crds().to_vec();
            crds.retain(|crd| {
                kinds.is_empty() || crd.spec.names.short_names.iter().flatten().any(|it| kinds.contains(it))
            });
            global.output.manifests(&crds).map(|()| ExitStatus::Success)
        }
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "valetctl", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| ExitStatus::Success)
        }
    }
}

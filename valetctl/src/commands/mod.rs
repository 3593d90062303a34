//! One module to a command.

mod assignment_create;
mod assignment_report;
mod cleanup;
mod create;
mod drift;
mod explain;
mod group_create;
mod group_report;
mod lint;
mod mutate;
mod plan;

use anyhow::Result;
use clap::CommandFactory;

pub use self::{
    assignment_create::AssignmentCreate, cleanup::Cleanup, explain::Explain, group_create::GroupCreate,
    group_report::GroupReport, lint::Lint, mutate::Mutate, plan::Plan,
};
use crate::cli::{AssignmentCommand, Cli, Command, GroupCommand};
use crate::output;

pub enum Outcome {
    Fine,
    Findings,
}

impl Outcome {
    fn findings_if(found: bool) -> Self {
        if found { Self::Findings } else { Self::Fine }
    }
}

pub async fn run(Cli { command, global }: Cli) -> Result<Outcome> {
    match command {
        Command::Lint(lint) => lint.run(&global),
        Command::Group(GroupCommand::Create(create)) => create.run(&global).await,
        Command::Assignment(AssignmentCommand::Create(create)) => create.run(&global).await,
        Command::Group(GroupCommand::Report(report)) => report.run(&global).await,
        Command::Assignment(AssignmentCommand::Report) => assignment_report::run(&global).await,
        Command::Mutate(mutate) => mutate.run(&global),
        Command::Explain(explain) => explain.run(&global).await,
        Command::Plan(plan) => plan.run(&global).await,
        Command::Drift => drift::run(&global).await,
        Command::Cleanup(cleanup) => cleanup.run(&global).await,
        Command::Crds => global.output.manifests(&valet_api::crds()).map(|()| Outcome::Fine),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "valetctl", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Fine)
        }
    }
}

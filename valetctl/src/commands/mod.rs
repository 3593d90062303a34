//! One module to a command.

use anyhow::Result;
use clap::CommandFactory;

use crate::cli::{Cli, Command};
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
        Command::Crds => global.output.manifests(&valet_api::crds()).map(|()| Outcome::Fine),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "valetctl", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Fine)
        }
    }
}

//! Files or a cluster in, the planner's answers out.

mod cli;
mod cluster;
mod commands;
mod definition;
mod input;
mod output;
mod owners;
mod setting;
mod strays;
mod workloads;

use std::process::ExitCode;

use commands::Outcome;
use output::{Tone, paint, printable};

/// The whole program, shared by `valetctl` and `kubectl-valet`.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let cli = cli::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(commands::run(cli))) {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Findings) => ExitCode::from(1),
        Err(error) => {
            output::remark(format_args!("{}: {}", paint(Tone::Bad, "error"), printable(&format!("{error:#}"))));
            ExitCode::from(2)
        }
    }
}

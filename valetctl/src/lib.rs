//! Files or a cluster in, the planner's answers out.

mod advice;
mod cli;
mod commands;
mod confirm;
mod drifted;
mod eviction_run;
mod exit_status;
mod load;
mod options;
mod output;
mod placement_test;
mod progress;

use std::process::ExitCode;

use exit_status::ExitStatus;
use output::{Tone, paint, printable};

/// The whole program, shared by `valetctl` and `kubectl-valet`.
pub fn main() -> ExitCode {
    let cli = cli::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(cli::run(cli))) {
        Ok(ExitStatus::Success) => ExitCode::SUCCESS,
        Ok(ExitStatus::Findings) => ExitCode::from(1),
        Err(error) => {
            output::remark(format_args!("{}: {}", paint(Tone::Bad, "error"), printable(&format!("{error:#}"))));
            ExitCode::from(2)
        }
    }
}

//! `valet_controller`.

use clap::{Args, CommandFactory, FromArgMatches, Parser};
use valet_controller::{Flags, run};

use super::prelude::*;

functions! {
    run(Flags) => impl Future<Output = anyhow::Result<()>>;
}

traits! {
    impl (Auto + Debug + Parser + CommandFactory + FromArgMatches + Args) for Flags;
}

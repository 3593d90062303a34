//! Asks before a command changes the cluster.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};

use crate::options::Global;
use crate::output::{self, Format};

/// Shows what is about to be done and asks, unless the user has said `yes` already.
pub fn after_showing(global: &Global, what: &str, question: &str, yes: bool) -> Result<bool> {
    if global.output == Format::Table {
        output::print(what)?;
    } else if !yes {
        output::remark(what.trim_end());
    }
    if yes {
        return Ok(true);
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).context("cannot read the answer")? == 0 {
        output::remark("");
        bail!("no answer came; pass --yes to go ahead without one");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

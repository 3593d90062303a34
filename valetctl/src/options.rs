//! The options that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use valet_client::Client;

use crate::{output::Format, progress};

const CALL_DEADLINE: Duration = Duration::from_secs(60);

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
    /// The output format; for manifests, table means yaml, and only test takes junit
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
    pub async fn connect(&self) -> anyhow::Result<Client> {
        let client =
            Client::from_kubeconfig(self.kubeconfig.as_deref(), self.context.as_deref(), CALL_DEADLINE).await?;
        Ok(client.with_field_manager("valetctl").with_list_progress(progress::of_list))
    }

    /// For objects that name no namespace. The kubeconfig is not consulted, so that a check gives one result everywhere.
    pub fn offline_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let valid = !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    valid.then(|| name.to_owned()).ok_or("a namespace's name is made of lower-case letters, digits and '-'")
}

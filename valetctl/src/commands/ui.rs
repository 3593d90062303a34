//! `ui`

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use clap::Args;

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output;

#[derive(Args)]
#[command(after_help = "It only reads, with your own rights, which must be those of the ClusterRole valet-reader.
Whoever has the address that it prints sees what you see.

Example:
  valetctl ui")]
pub struct Ui {
    /// A loopback address to listen on; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
}

impl Ui {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        ensure!(
            self.listen.ip().is_loopback(),
            "{} is not a loopback address; to share the page, install the chart with web.enabled=true",
            self.listen.ip()
        );
        let page = valet_web::LocalPage::start(global.connect().await?, self.listen).await?;
        output::print(&format!("{}\n", page.url()))?;
        output::remark("Open this address in a browser. Ctrl-C stops the page.");
        page.serve().await.map(|()| ExitStatus::Success)
    }
}

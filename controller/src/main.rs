use clap::Parser;

// One task watches, plans and writes. The workers carry its connections, the Lease and the admin endpoints.
#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    valet_controller::run(valet_controller::Flags::parse()).await
}

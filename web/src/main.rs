use clap::Parser;

// The workers carry connections. Reports and pages are made on other threads.
#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    valet_web::run(valet_web::Flags::parse()).await
}

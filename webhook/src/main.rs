use clap::Parser;

/// A review takes microseconds. On a large node, a thread for each core would only cost memory.
const MOST_THREADS: usize = 4;

fn main() -> anyhow::Result<()> {
    let flags = valet_webhook::Flags::parse();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(MOST_THREADS))
        .enable_all()
        .build()?
        .block_on(valet_webhook::run(flags))
}

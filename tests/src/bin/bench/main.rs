//! valet's benchmarks. They print Markdown tables, and each target as met or missed: see docs/performance.md.

mod admission;
#[path = "../../../../planner/benches/cases/mod.rs"]
mod cases;
mod descheduler;
mod download;
mod elastic;
mod load;
mod packing;
mod peers;
mod planner;
mod population;
mod process;
mod repacking;
mod report;
mod scale;
mod splits;
mod wait;
mod web;

use clap::Parser;

use report::Targets;

#[derive(Parser)]
#[command(name = "bench", about = "valet's benchmarks")]
enum Command {
    /// The webhook beside its peers, under direct load, and the planner
    Webhook(Webhook),
    /// The controller on a large cluster
    Scale(scale::Flags),
    /// The page on a large cluster
    Web(web::Flags),
    /// PackLeft beside the scheduler's own scoring, and a policy's moves after churn, on the openb trace in VALET_DATA
    Packing(packing::Flags),
    /// Elastic pools beside fixed ones, on the same trace
    Elastic(elastic::Flags),
    /// The wait at a split's gate, a burst, and a fallback
    Splits(splits::Flags),
}

#[derive(clap::Args)]
struct Webhook {
    /// A tenth of the samples: enough to see that it works, too few to trust
    #[arg(long)]
    quick: bool,
    /// The numbers of rules, rising
    #[arg(long, value_delimiter = ',', default_value = "1,100,1000")]
    rules: Vec<usize>,
    /// The parts to run
    #[arg(long, value_delimiter = ',', default_value = "admission,load,planner")]
    only: Vec<Part>,
    /// Only the planner's cases with this in their name
    #[arg(long, default_value = "")]
    case: String,
    /// Another build of valet-webhook, which takes turns with this one
    #[arg(long, value_name = "PROGRAM")]
    against: Option<std::path::PathBuf>,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Part {
    Admission,
    Load,
    Planner,
}

fn main() -> anyhow::Result<()> {
    let command = Command::parse();
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build: its times mean nothing.");
    }
    println!("{}", process::hardware());
    let mut targets = Targets::default();
    match command {
        Command::Webhook(flags) => webhook(&flags, &mut targets)?,
        Command::Scale(flags) => scale::run(&flags, &mut targets)?,
        Command::Web(flags) => web::run(&flags, &mut targets)?,
        Command::Packing(flags) => packing::run(&flags, &mut targets)?,
        Command::Elastic(flags) => elastic::run(&flags, &mut targets)?,
        Command::Splits(flags) => splits::run(&flags, &mut targets),
    }
    targets.print();
    Ok(())
}

fn webhook(flags: &Webhook, targets: &mut Targets) -> anyhow::Result<()> {
    anyhow::ensure!(flags.rules.is_sorted() && !flags.rules.contains(&0), "--rules must rise, from 1 or more");
    let effort = if flags.quick { 1 } else { 10 };
    let wanted = |part| flags.only.contains(&part);
    if wanted(Part::Admission) || wanted(Part::Load) {
        let mut field = peers::Field::start(flags.against.as_deref());
        for &rules in &flags.rules {
            field.grow_to(rules);
            if wanted(Part::Admission) {
                admission::run(&field.contenders(), rules, effort, targets)?;
            }
        }
        if wanted(Part::Load) {
            load::run(&field, effort, targets)?;
        }
    }
    if wanted(Part::Planner) {
        planner::run(&flags.case, effort, targets);
    }
    Ok(())
}

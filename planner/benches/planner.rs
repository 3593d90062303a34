//! `cargo bench -p valet-planner`

mod cases;

use std::cell::LazyCell;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};

fn planner(criterion: &mut Criterion) {
    for pair in cases::pairs() {
        let limit = pair.limit.map(|limit| format!(" (within {limit}x)")).unwrap_or_default();
        let mut group = criterion.benchmark_group(format!("{}{limit}", pair.name));
        group.sample_size(20);
        for size in pair.sizes {
            // A case that is filtered out is not built.
            let work = LazyCell::new(|| (pair.prepare)(size));
            group.bench_function(BenchmarkId::from_parameter(size), |bencher| bencher.iter(&**work));
        }
    }
}

criterion_group!(benches, planner);
criterion_main!(benches);

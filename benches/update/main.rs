//! The time of one update for every optimizer: the network, its Jacobian and the step.

mod work;

use std::time::Duration;

use angd_math::Method;
use criterion::{Criterion, Throughput};

use work::{PASS, Work};

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20)
        .configure_from_args();
    for method in Method::ALL {
        let mut group = criterion.benchmark_group(method.name());
        for mut work in Work::all(method) {
            let name = format!(
                "{} parameters, batch {}",
                work.network.weights().len(),
                work.batch
            );
            group.throughput(Throughput::Elements(work.y.len() as u64));
            group.bench_function(name, |bencher| {
                bencher.iter(|| work.learn(pulp::Arch::new(), PASS))
            });
        }
        group.finish();
    }
    criterion.final_summary();
}

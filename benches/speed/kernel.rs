//! `ang` beside the same update on one OpenBLAS thread, by thread CPU time.
//!
//! OpenBLAS gets the best of eight ways to arrange its calls, beside a network that is compiled
//! for this processor and this size. Each way must give angd's weights.
//! The two sides take turns, and each is judged by its best round.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use angd_math::Method;
use anyhow::{Context, Result, ensure};
use pulp::Arch;

use crate::Bench;
use crate::report::{Targets, thread_seconds};
use crate::work::{PASS, Work};

/// Up to this many samples are a small batch.
const SMALL_BATCH: usize = 10;
/// How long each side runs in a round, as in openblas.c.
const SECONDS: f64 = 0.02;

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let prefix = &bench.openblas;
    let folder = tempfile::tempdir()?;
    let peer = folder.path().join("openblas");
    let mut peak = 0.0f64;
    let mut rates = Vec::new();
    for work in Work::all(Method::Ang) {
        build(prefix, &work, &peer)?;
        let (n, m) = (work.network.weights().len(), work.batch);
        let (mut ours, mut ways) = (f64::INFINITY, Vec::new());
        for _ in 0..bench.size(7, 2) {
            ways.extend(time_peer(&peer, &work)?);
            ours = ours.min(time(&mut work.clone()));
        }
        let best = ways.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        let (way, theirs) = best.context("no time was printed")?;
        peak = peak.max(output(Command::new(&peer).arg("peak"))?.trim().parse()?);
        rates.push((n, m, 1e6 * ours, 1e6 * theirs, way));
    }
    print!("{}", output(Command::new(&peer).arg("version"))?);
    println!("Peak of dgemm: {peak:.1} GFLOP/s. An update counts as 3 M N².\n");
    println!("| N | M | angd, µs | OpenBLAS, µs | Times as fast | Share of peak | Best calls |");
    println!("| ---: | ---: | ---: | ---: | ---: | ---: | --- |");
    for (n, m, ours, theirs, way) in rates {
        let (ratio, share) = (theirs / ours, 0.3 * (m * n * n) as f64 / ours / peak);
        println!("| {n} | {m} | {ours:.2} | {theirs:.2} | {ratio:.2} | {share:.0}% | {way} |");
        let least = if m <= SMALL_BATCH { 2.0 } else { 1.0 };
        let name = format!("Update of {n} parameters by {m} samples, times OpenBLAS's speed");
        targets.at_least(name, ratio, least);
    }
    Ok(())
}

fn build(prefix: &Path, work: &Work, program: &Path) -> Result<()> {
    let prefix = prefix.display();
    let mut cc = Command::new("cc");
    cc.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/benches/speed/openblas.c"
    ));
    cc.args([
        format!("-I{prefix}/include"),
        format!("-L{prefix}/lib"),
        format!("-Wl,-rpath,{prefix}/lib"),
    ]);
    let shape = work.network.shape();
    let sizes = [
        ("INPUTS", shape.inputs),
        ("HIDDEN", shape.hidden[0]),
        ("SKIP", shape.skip.into()),
        ("BATCH", work.batch),
        ("PASS", PASS),
    ];
    cc.args(sizes.map(|(name, size)| format!("-D{name}={size}")));
    // Fast mathematics lets the compiler call the C library's vectorised tanh.
    cc.args(["-O3", "-march=native", "-ffast-math"]);
    output(cc.args(["-lopenblas", "-lm", "-o"]).arg(program)).with_context(|| {
        format!("install a C compiler, and OpenBLAS with its headers under {prefix}")
    })?;
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    // These would keep OpenBLAS from choosing its best kernel.
    command
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE");
    let output = command
        .env("OPENBLAS_NUM_THREADS", "1")
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "{:?} failed",
        command.get_program()
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// The seconds per batch of each of the peer's ways.
fn time_peer(peer: &Path, work: &Work) -> Result<Vec<(String, f64)>> {
    let numbers = [work.network.weights(), &work.x, &work.y].concat();
    let bytes: Vec<u8> = numbers.into_iter().flat_map(f64::to_ne_bytes).collect();
    let mut work = work.clone();
    work.learn(Arch::new(), 2);
    let n = work.network.weights().len();
    let mut input = tempfile::tempfile()?;
    input.write_all(&bytes)?;
    input.rewind()?;

    let lines = output(Command::new(peer).stdin(input))?;
    let read = |line: &str| {
        let (way, numbers) = line.split_once(' ').context("a line is cut short")?;
        let numbers: Vec<f64> = numbers
            .split(' ')
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        let mut steps = numbers[1..].iter().zip(work.network.weights());
        let same = numbers.len() == n + 1 && steps.all(|(a, b)| (a - b).abs() < 1e-10);
        ensure!(same, "{way} does not give angd's weights");
        Ok((way.replace(',', ", "), numbers[0]))
    };
    lines.lines().map(read).collect()
}

/// angd's seconds per batch.
fn time(work: &mut Work) -> f64 {
    let (start, mut batches) = (thread_seconds(), 0);
    while thread_seconds() - start < SECONDS {
        work.learn(Arch::new(), PASS);
        batches += PASS;
    }
    (thread_seconds() - start) / batches as f64
}

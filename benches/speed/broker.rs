//! Messages a second through Mosquitto. The contenders take turns, each on a fresh broker.

use std::time::Instant;

use anyhow::{Result, ensure};
use rumqttc::QoS;

use crate::Bench;
use crate::contender::{Contender, Stage};
use crate::load::Load;
use crate::report::{Targets, median, quantile};

/// Each peer, and how many times its rate angd is to reach.
const PEERS: [(Contender, f64); 3] = [
    (Contender::Echo, 0.7),
    (Contender::Wabbit, 3.0),
    (Contender::Forest, 50.0),
];

/// The rounds of one contender with one setting.
#[derive(Default)]
struct Runs {
    rates: Vec<f64>,
    /// Its own processor time for a message, in microseconds.
    costs: Vec<f64>,
}

impl Runs {
    fn add(&mut self, bench: &Bench, contender: Contender, nagle: bool, qos: QoS) -> Result<()> {
        let stage = Stage::new()?;
        let process = stage.start(bench, contender, nagle)?;
        let mut load = Load::connect(stage.port, &bench.plant, vec!["plant".into()], qos)?;
        load.introduce()?;
        // Enough to fill angd's window. A forest only slows as it grows, so it is not waited for.
        load.flood(10_000, 0.2)?;
        let (start, cpu) = (Instant::now(), process.cpu_seconds()?);
        let count = load.flood(usize::MAX, bench.size(3.0, 0.5))? as f64;
        self.rates.push(count / start.elapsed().as_secs_f64());
        self.costs
            .push(1e6 * (process.cpu_seconds()? - cpu) / count);
        let learns = load.latest_value().is_some_and(|megawatts| megawatts > 0.0);
        ensure!(
            learns || contender == Contender::Echo,
            "its answers are no predictions"
        );
        Ok(())
    }

    fn print(&self, qos: QoS, name: &str, ratio: f64) {
        let [low, rate, high] = [0.0, 0.5, 1.0].map(|share| quantile(&self.rates, share));
        let (qos, cost) = (qos as u8, median(&self.costs));
        println!("| {qos} | {name} | {rate:.0} | {low:.0} to {high:.0} | {cost:.1} | {ratio:.2} |");
    }
}

pub fn run(bench: &Bench, targets: &mut Targets) -> Result<()> {
    println!("| QoS | Client | Messages a second | Range | Its CPU for one, µs | angd over it |");
    println!("| ---: | --- | ---: | --- | ---: | ---: |");
    for qos in [QoS::AtMostOnce, QoS::AtLeastOnce] {
        let (mut ours, mut theirs) = (Runs::default(), <[[Runs; 2]; 3]>::default());
        for _ in 0..bench.size(3, 1) {
            ours.add(bench, Contender::Angd, false, qos)?;
            for ((peer, _), [prompt, gathering]) in PEERS.into_iter().zip(&mut theirs) {
                prompt.add(bench, peer, false, qos)?;
                gathering.add(bench, peer, true, qos)?;
            }
        }
        ours.print(qos, Contender::Angd.name(), 1.0);
        for ((peer, least), [prompt, gathering]) in PEERS.into_iter().zip(theirs) {
            let (best, setting) = match median(&gathering.rates) > median(&prompt.rates) {
                true => (gathering, "Nagle"),
                false => (prompt, "no delay"),
            };
            let (name, ratio) = (peer.name(), median(&ours.rates) / median(&best.rates));
            best.print(qos, &format!("{name} ({setting})"), ratio);
            if peer == Contender::Echo {
                let name = format!("Processor time at QoS {}, times {name}", qos as u8);
                targets.at_most(name, median(&ours.costs) / median(&best.costs), 1.2);
            }
            targets.at_least(
                format!("Rate at QoS {}, times {name}", qos as u8),
                ratio,
                least,
            );
        }
    }
    Ok(())
}

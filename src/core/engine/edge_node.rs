//! A Sparkplug edge node for tests. Its payloads are encoded by hand, from the specification.

use std::io::Write;

use super::rig::*;

fn varint(number: u64) -> Vec<u8> {
    if number < 128 {
        vec![number as u8]
    } else {
        [vec![number as u8 | 128], varint(number >> 7)].concat()
    }
}

pub fn whole(tag: u64, number: u64) -> Vec<u8> {
    [varint(tag << 3), varint(number)].concat()
}

pub fn bytes(tag: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [
        &varint(tag << 3 | 2)[..],
        &varint(bytes.as_ref().len() as u64),
        bytes.as_ref(),
    ]
    .concat()
}

pub fn compressed(algorithm: Option<&str>, payload: &[u8]) -> Vec<u8> {
    let (mut body, level) = (Vec::new(), flate2::Compression::fast());
    match algorithm {
        Some("GZIP") => flate2::write::GzEncoder::new(&mut body, level).write_all(payload),
        _ => flate2::write::ZlibEncoder::new(&mut body, level).write_all(payload),
    }
    .unwrap();
    let metric = algorithm.map(|name| bytes(2, [bytes(1, "algorithm"), bytes(15, name)].concat()));
    [
        metric.unwrap_or_default(),
        bytes(4, "SPBV1.0_COMPRESSED"),
        bytes(5, body),
    ]
    .concat()
}

/// The field of a metric whose value is a template with these members.
pub fn template(members: &[Vec<u8>]) -> Vec<u8> {
    bytes(
        18,
        Vec::from_iter(members.iter().flat_map(|member| bytes(2, member))),
    )
}

/// The node `n` of the group `g`. Each of its devices has `Temp` and `Pressure`, with the aliases 1 and 2.
pub struct EdgeNode {
    pub session: u64,
    /// The `seq` of its next message, before it wraps.
    pub seq: u64,
    pub is_heard: bool,
    pub is_swapped: bool,
    pub sent: Vec<(String, Vec<u8>)>,
}

impl Default for EdgeNode {
    fn default() -> Self {
        Self {
            session: 0,
            seq: 0,
            is_heard: true,
            is_swapped: false,
            sent: Vec::new(),
        }
    }
}

impl EdgeNode {
    /// Sends metrics after a second, and returns what was observed.
    pub fn send(&mut self, rig: &mut Rig, topic: &str, metrics: &[Vec<u8>]) -> Vec<f64> {
        rig.wait(SECOND);
        let mut payload = whole(1, rig.now as u64 / 1000);
        payload.extend(metrics.iter().flat_map(|metric| bytes(2, metric)));
        if !topic.starts_with("NDEATH") {
            payload.extend(whole(3, self.seq % 256));
            self.seq += 1;
        }
        let topic = format!("spBv1.0/g/{topic}");
        self.sent.push((topic.clone(), payload.clone()));
        let made = self.is_heard.then(|| rig.send_bytes(&topic, payload));
        made.iter()
            .flatten()
            .filter_map(|made| numeric(made).observed)
            .collect()
    }

    pub fn births(&mut self, rig: &mut Rig, devices: &[&str]) {
        self.seq = 0;
        self.send(rig, "NBIRTH/n", &[session(self.session)]);
        devices
            .iter()
            .for_each(|device| self.device_birth(rig, device));
    }

    pub fn device_birth(&mut self, rig: &mut Rig, device: &str) {
        let [temperature, pressure] = self.metrics(20, 900);
        let named = |name, metric| [bytes(1, name), whole(4, 3), metric].concat();
        let metrics = [named("Temp", temperature), named("Pressure", pressure)];
        self.send(rig, &format!("DBIRTH/n/{device}"), &metrics);
    }

    pub fn death(&mut self, rig: &mut Rig, number: u64) {
        self.send(rig, "NDEATH/n", &[session(number)]);
    }

    pub fn temperature(&mut self, rig: &mut Rig, device: &str, value: u64) -> Vec<f64> {
        self.send(
            rig,
            &format!("DDATA/n/{device}"),
            &self.metrics(value, 0)[..1],
        )
    }

    pub fn both(
        &mut self,
        rig: &mut Rig,
        device: &str,
        temperature: u64,
        pressure: u64,
    ) -> Vec<f64> {
        self.send(
            rig,
            &format!("DDATA/n/{device}"),
            &self.metrics(temperature, pressure),
        )
    }

    fn metrics(&self, temperature: u64, pressure: u64) -> [Vec<u8>; 2] {
        let swap = u64::from(self.is_swapped);
        [(1 + swap, temperature), (2 - swap, pressure)]
            .map(|(alias, value)| [whole(2, alias), whole(10, value)].concat())
    }
}

fn session(number: u64) -> Vec<u8> {
    [bytes(1, "bdSeq"), whole(4, 4), whole(11, number)].concat()
}

/// An engine that has heard a node through losses, repeats, reconnects and deaths.
pub fn unreliable_plant(seed: u64) -> Rig {
    const DEVICES: [&str; 4] = ["a", "b", "c", "d"];
    let shared = "{ topic = 'spBv1.0/g/DDATA/n/a', field = 'Pressure' }";
    let mut rig = Rig::new(&format!(
        "topic = 'spBv1.0/g/DDATA/n/+'\ntarget = 'Temp'\ninputs = ['Pressure', {shared}]\nwatch = true\nfleet = false\nhidden = 2"
    ));
    let (mut random, mut node) = (Random::new(seed), EdgeNode::default());
    node.births(&mut rig, &DEVICES);
    for _ in 0..500 {
        let (device, value) = (DEVICES[random.below(4)], random.below(9) as u64);
        match random.below(60) {
            0..3 => {
                node.session += value % 2;
                node.births(&mut rig, &DEVICES);
            }
            3 => node.seq += 1,
            4 | 5 => rig.outage(MINUTE),
            6 | 7 => node.death(&mut rig, node.session.saturating_sub(value % 2)),
            8 => _ = node.send(&mut rig, &format!("DDEATH/n/{device}"), &[]),
            9 => _ = rig.send_bytes(&format!("spBv1.0/g/DDATA/n/{device}"), vec![0xff]),
            // The latest message again, or for the first time after two others.
            turn @ 10..14 => {
                node.is_heard = turn > 10;
                node.temperature(&mut rig, device, 20 + value);
                let (topic, payload) = node.sent[node.sent.len() - 1].clone();
                node.is_heard = true;
                (0..2).for_each(|_| _ = node.temperature(&mut rig, "b", 20 + value));
                rig.send_bytes(&topic, payload);
            }
            14..30 => _ = node.both(&mut rig, device, 20 + value, 900 + value),
            _ => _ = node.temperature(&mut rig, device, 20 + value),
        }
    }
    rig
}

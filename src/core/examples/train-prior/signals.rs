//! Kinds of signal that sensors give. Each draws its own habits, so no two streams are alike.

use std::f64::consts::TAU;

use crate::dice::{Dice, lag, standardise};
use crate::routine::{Shape, routine};

type Kind = fn(&mut Dice) -> Vec<f64>;

/// Each with its share of the streams.
const KINDS: [(Kind, f64); 9] = [
    (mixture, 28.0),
    (weather, 14.0),
    (household, 15.0),
    (sun, 11.0),
    (crowd, 14.0),
    (room, 7.0),
    (machine, 7.0),
    (timer, 8.0),
    (tank, 3.0),
];

pub fn any(dice: &mut Dice) -> Vec<f64> {
    let mut values = dice.pick(&KINDS)(dice);
    if dice.chance(0.12) {
        upset(dice, &mut values);
    }
    // Some climb or fall steadily, as a total or a wearing part does.
    if dice.chance(0.04) {
        standardise(&mut values);
        let slope = dice.size(0.03, 30.0) * dice.noise().signum();
        for (step, value) in values.iter_mut().enumerate() {
            *value += slope * dice.time(step);
        }
    }
    values
}

/// Now and then something trips, opens or is shut off, and is put right again.
fn upset(dice: &mut Dice, values: &mut [f64]) {
    standardise(values);
    let (rate, days) = (dice.size(0.05, 0.6), dice.size(0.02, 0.5));
    let size = dice.size(1.5, 15.0) * if dice.chance(0.6) { -1.0 } else { 1.0 };
    events(dice, values, &vec![1.0; dice.len], rate, [size, days]);
}

/// From the seconds to the seasons, in days.
const TIME_SCALES: [[f64; 2]; 4] = [[0.001, 0.04], [0.04, 0.4], [0.4, 3.0], [3.0, 40.0]];

/// Noise on every time scale, in calmer and wilder spells.
fn unrest(dice: &mut Dice, [least, most]: [f64; 2]) -> Vec<f64> {
    let mut values = vec![0.0; dice.len];
    for scale in TIME_SCALES {
        let size = dice.maybe(0.8, least, most);
        dice.stir(&mut values, size, scale);
    }
    swell(dice, &mut values, 0.4, [0.3, 15.0]);
    values
}

/// Multiplies the values by a factor that wanders, by up to `most` on a logarithmic scale.
fn swell(dice: &mut Dice, values: &mut [f64], most: f64, [shortest, longest]: [f64; 2]) {
    let (size, factors) = (most * dice.size(0.1, 1.0), dice.wander(shortest, longest));
    for (value, factor) in values.iter_mut().zip(factors) {
        *value *= (size * factor).exp();
    }
}

/// Adds a daily shape whose size wanders about zero, so that the usual day changes.
fn reshape(dice: &mut Dice, values: &mut [f64], size: f64, [shortest, longest]: [f64; 2]) {
    let (shape, sizes) = (Shape::any(dice), dice.wander(shortest, longest));
    for (step, value) in values.iter_mut().enumerate() {
        *value += size * sizes[step] * shape.at(dice.time(step));
    }
}

/// Adds events that come `rate` times a day where `busy` is 1, with a usual size and length in days.
fn events(dice: &mut Dice, values: &mut [f64], busy: &[f64], rate: f64, [size, days]: [f64; 2]) {
    let (varied, fades) = (dice.random.uniform(), dice.chance(0.3));
    for step in 0..values.len() {
        if dice.chance(rate / dice.day * busy[step]) {
            let height = size * (1.0 + varied * (dice.exponential() - 1.0));
            let from = dice.random.uniform();
            let length = days * dice.day * (0.5 + dice.exponential() / 2.0);
            let steps = (from + length * if fades { 5.0 } else { 1.0 }).ceil() as usize;
            for (since, value) in values[step..].iter_mut().take(steps).enumerate() {
                let [a, b] = [0.0, 1.0].map(|end| (since as f64 + end - from).max(0.0));
                *value += height
                    * match fades {
                        true => length * ((-a / length).exp() - (-b / length).exp()),
                        false => b.min(length) - a.min(length),
                    };
            }
        }
    }
}

/// How busy each step is, with a mean of about 1.
fn bustle(dice: &mut Dice, routine: &[f64], most: f64) -> Vec<f64> {
    let contrast = dice.within(0.0, most);
    routine
        .iter()
        .map(|usual| (contrast * usual - contrast * contrast / 2.0).exp())
        .collect()
}

/// Any mix of a routine, noise, jumps, skew, events and a floor.
fn mixture(dice: &mut Dice) -> Vec<f64> {
    let weekly = dice.maybe(0.4, 0.15, 1.0);
    let mut values = routine(dice, weekly);
    let busy = bustle(dice, &values, 1.3);
    swell(dice, &mut values, 0.5, [0.4, 15.0]);
    let (drift, size) = (dice.size(0.04, 0.7), dice.maybe(0.85, 0.15, 8.0));
    reshape(dice, &mut values, drift, [3.0, 40.0]);
    let (noise, uneven) = (unrest(dice, [0.08, 1.5]), dice.maybe(0.4, 0.2, 0.8));
    let (jumps, mut level) = (dice.maybe(0.25, 0.02, 0.5) / dice.day, 0.0);
    for (step, value) in values.iter_mut().enumerate() {
        level += if dice.chance(jumps) {
            1.5 * dice.noise()
        } else {
            0.0
        };
        *value = size * *value + noise[step] * (1.0 + uneven * (busy[step].sqrt() - 1.0)) + level;
    }
    standardise(&mut values);
    let skew = dice.maybe(0.4, 0.2, 0.9) * if dice.chance(0.15) { -1.0 } else { 1.0 };
    if skew != 0.0 {
        values
            .iter_mut()
            .for_each(|value| *value = (skew * value.clamp(-4.0, 4.0)).exp() / skew);
    }
    let (rate, size) = (dice.maybe(0.3, 0.1, 4.0), dice.size(0.5, 5.0));
    let size = if dice.chance(0.25) { -size } else { size };
    let days = dice.size(0.01, 0.2);
    events(dice, &mut values, &busy, rate, [size, days]);
    if dice.chance(0.1) {
        standardise(&mut values);
        let floor = dice.within(-1.2, 0.3);
        values
            .iter_mut()
            .for_each(|value| *value = value.max(floor));
    }
    values
}

/// A smooth day on slow swings, as of air, water or a large body. Some have next to no noise.
fn weather(dice: &mut Dice) -> Vec<f64> {
    let fall = dice.within(1.5, 3.0);
    let shape = Shape::waves(dice, fall);
    let calm = if dice.chance(0.25) {
        dice.size(0.01, 0.5)
    } else {
        1.0
    };
    let mut values = dice.series(|dice, step| shape.at(dice.time(step)));
    if dice.chance(0.5) {
        // The sun makes the peaks, so their height varies more than the troughs'.
        let trough = 0.7 * shape.least();
        values.iter_mut().for_each(|value| *value -= trough);
    }
    swell(dice, &mut values, 0.6 * calm, [0.3, 4.0]);
    swell(dice, &mut values, 0.3, [15.0, 90.0]);
    let (drift, size) = (dice.size(0.02, 0.25), dice.size(0.2, 1.5));
    reshape(dice, &mut values, drift, [15.0, 90.0]);
    values.iter_mut().for_each(|value| *value *= size);
    let sizes = [[0.01, 0.25], [0.1, 0.6], [0.3, 1.5], [0.3, 1.5]];
    for ([least, most], scale) in sizes.into_iter().zip(TIME_SCALES) {
        let size = calm * dice.size(least, most);
        dice.stir(&mut values, size, scale);
    }
    let season = dice.size(0.5, 5.0);
    let phase = dice.random.uniform();
    let year = dice.size(100.0, 365.0);
    for (step, value) in values.iter_mut().enumerate() {
        *value += season * (TAU * (dice.time(step) / year + phase)).sin();
    }
    values
}

/// A standing load, appliances that follow a routine, heating or cooling, and days away.
fn household(dice: &mut Dice) -> Vec<f64> {
    let weekly = dice.maybe(0.6, 0.1, 0.8);
    let mut usual = routine(dice, weekly);
    let drift = dice.size(0.1, 0.8);
    reshape(dice, &mut usual, drift, [5.0, 40.0]);
    let mut busy = bustle(dice, &usual, 1.1);
    swell(dice, &mut busy, 0.8, [0.1, 1.5]);
    swell(dice, &mut busy, 0.6, [2.0, 30.0]);
    let (share, days) = (dice.maybe(0.4, 0.02, 0.2), dice.size(0.5, 6.0));
    let away = dice.spells(share, days);
    busy.iter_mut()
        .zip(away)
        .for_each(|(busy, away)| *busy *= 1.0 - 0.95 * away);
    let steady = dice.maybe(0.8, 0.05, 0.6);
    let mut values: Vec<f64> = busy.iter().map(|busy| steady * busy).collect();
    swell(dice, &mut values, 0.6, [0.005, 0.1]);
    for _ in 0..1 + dice.random.below(4) {
        let (rate, days) = (dice.size(0.3, 20.0), dice.size(0.002, 0.12));
        let size = dice.size(0.5, 3.0) / (rate * days * 10.0).sqrt().max(1.0);
        events(dice, &mut values, &busy, rate, [size, days]);
    }
    let (climate, shape) = (dice.maybe(0.5, 0.2, 1.5), Shape::waves(dice, 2.0));
    let mild = dice.within(-1.0, 1.5);
    let swing = dice.size(0.4, 1.5);
    let weather = dice.wander(1.0, 8.0);
    for (step, value) in values.iter_mut().enumerate() {
        *value += climate * (weather[step] + swing * shape.at(dice.time(step)) - mild).max(0.0);
    }
    let standing = dice.size(0.003, 0.08);
    dice.stir(&mut values, standing, [0.002, 0.5]);
    values
}

/// Daylight under a changing sky, alone or taken off a load.
fn sun(dice: &mut Dice) -> Vec<f64> {
    let mut sky = vec![dice.within(-0.3, 3.5); dice.len];
    let scales = [
        ([0.1, 0.9], [0.004, 0.05]),
        ([0.3, 1.5], [0.1, 0.6]),
        ([0.3, 1.5], [0.6, 3.0]),
        ([0.2, 1.2], [5.0, 30.0]),
    ];
    for ([least, most], scale) in scales {
        let size = dice.maybe(0.9, least, most);
        dice.stir(&mut sky, size, scale);
    }
    let noon = dice.random.uniform();
    let summer = dice.within(-0.35, 0.4);
    let season = 0.003 * dice.noise();
    let power = dice.within(1.0, 2.0);
    let tilt = 0.15 * dice.noise();
    let diffuse = dice.within(0.02, 0.25);
    let most = if dice.chance(0.15) {
        dice.within(0.6, 1.0)
    } else {
        f64::MAX
    };
    let load = dice.chance(0.12).then(|| household(dice));
    dice.series(|dice, step| {
        let (sin, cos) = (TAU * (dice.time(step) - noon)).sin_cos();
        let height = (cos + summer + season * dice.time(step)).max(0.0);
        let clear = diffuse + (1.0 - diffuse) / (1.0 + (-1.6 * sky[step]).exp());
        let light = (height.powf(power) * (1.0 + tilt * sin) * clear).min(most);
        load.as_ref().map_or(light, |load| load[step] - 3.0 * light)
    })
}

/// The sum of many people: a grid, a road, a building. Its week is strong, and its noise is small.
fn crowd(dice: &mut Dice) -> Vec<f64> {
    let weekly = dice.within(0.4, 1.0);
    let mut values = routine(dice, weekly);
    let (drift, base) = (dice.size(0.02, 0.3), dice.size(0.05, 4.0));
    reshape(dice, &mut values, drift, [5.0, 60.0]);
    let least = values.iter().copied().fold(0.0, f64::min);
    values.iter_mut().for_each(|value| *value += base - least);
    let noise = dice.size(0.1, 1.5) / (2.0 + base);
    for scale in TIME_SCALES {
        swell(dice, &mut values, noise, scale);
    }
    let weather = dice.maybe(0.5, 0.05, 0.5);
    let steps = dice.size(0.005, 0.04) * dice.day;
    reshape(dice, &mut values, weather, [0.7, 4.0]);
    lag(&mut values, steps);
    let counting = dice.maybe(0.5, 0.01, 0.2);
    for value in &mut values {
        *value = (*value + counting * value.max(0.0).sqrt() * dice.noise()).max(0.0);
    }
    values
}

/// Something that fills while a place is in use, and then dies away: heat, moisture, stale air.
fn room(dice: &mut Dice) -> Vec<f64> {
    let weekly = dice.maybe(0.7, 0.5, 1.0);
    let (usual, whim) = (routine(dice, weekly), dice.wander(0.02, 0.3));
    let (edge, fickle) = (dice.within(-0.5, 0.8), dice.size(0.05, 1.0));
    let mut values = dice.series(|_, step| f64::from(usual[step] + fickle * whim[step] > edge));
    swell(dice, &mut values, 0.8, [0.03, 2.0]);
    for longest in [0.3, 0.02] {
        let steps = dice.size(longest / 30.0, longest) * dice.day;
        lag(&mut values, steps);
    }
    let noise = unrest(dice, [0.003, 0.15]);
    dice.series(|_, step| values[step] + noise[step])
}

/// Modes of running, and cycles of its own that know nothing of the day.
fn machine(dice: &mut Dice) -> Vec<f64> {
    let mut values = vec![0.0; dice.len];
    for _ in 0..dice.random.below(3) {
        let (share, days, size) = (dice.size(0.02, 0.6), dice.size(0.01, 4.0), dice.noise());
        let spells = dice.spells(share, days);
        values
            .iter_mut()
            .zip(spells)
            .for_each(|(value, on)| *value += size * on);
    }
    let (period, size) = (dice.size(5.0, 400.0), dice.maybe(0.6, 0.1, 2.0));
    let slip = dice.maybe(0.8, 0.01, 0.3);
    let sharp = dice.size(0.3, 10.0);
    let duty = dice.within(-0.6, 0.6);
    let (pace, mut phase) = (dice.wander(0.02, 1.0), 0.0);
    for (value, pace) in values.iter_mut().zip(pace) {
        phase += TAU * (1.0 + slip * pace) / period;
        *value += size * (sharp * (phase.sin() + duty)).tanh();
    }
    let steps = dice.maybe(0.6, 0.5, 30.0);
    lag(&mut values, steps);
    let most = dice.size(0.01, 0.5);
    let noise = unrest(dice, [most / 10.0, most]);
    dice.series(|_, step| values[step] + noise[step])
}

/// Loads that a clock switches, every day or on some, over a floor that may be quite flat.
fn timer(dice: &mut Dice) -> Vec<f64> {
    let mut values = vec![0.0; dice.len];
    let (jitter, skipped) = (dice.maybe(0.3, 0.001, 0.03), dice.maybe(0.25, 0.02, 0.3));
    // Some switch just as a step ends.
    let grain = dice.pick(&[(1.0, 1.0), (1e-3, 1.0)]);
    for _ in 0..dice.pick(&[(1, 3.0), (2, 2.0), (4, 1.0)]) {
        let from = dice.random.uniform();
        let days = dice.size(0.006, 0.6);
        let size = dice.size(0.2, 1.0);
        let some = dice.random.word();
        let weekdays = dice.pick(&[(0x7f, 6.0), (0x1f, 3.0), (some, 1.0)]);
        for day in 0..dice.time(dice.len) as usize + 1 {
            if weekdays >> (day % 7) & 1 == 0 || dice.chance(skipped) {
                continue;
            }
            let on = day as f64 + from + jitter * dice.noise() - dice.start;
            let on = (on * dice.day / grain).floor() * grain;
            let off = on + ((days + jitter * dice.noise()) * dice.day / grain).ceil() * grain;
            for (step, value) in values
                .iter_mut()
                .enumerate()
                .take(off.ceil() as usize)
                .skip(on as usize)
            {
                *value += size * (off.min(step as f64 + 1.0) - on.max(step as f64)).max(0.0);
            }
        }
    }
    let floor = dice.size(1e-4, 0.5);
    let steps = dice.maybe(0.25, 0.002, 0.05) * dice.day;
    lag(&mut values, steps);
    values.iter_mut().for_each(|value| *value += floor);
    for scale in TIME_SCALES {
        let most = dice.maybe(0.5, 0.01, 0.3);
        swell(dice, &mut values, most, scale);
    }
    let (rate, size) = (dice.maybe(0.25, 0.2, 10.0), dice.size(0.02, 1.0));
    events(dice, &mut values, &vec![1.0; dice.len], rate, [size, 0.02]);
    let (rough, sign) = (dice.size(0.002, 0.1), dice.pick(&[(1.0, 6.0), (-1.0, 1.0)]));
    dice.series(|dice, step| sign * values[step] * (1.0 + rough * dice.noise()))
}

/// A store that runs down and is filled again, or one that only grows.
fn tank(dice: &mut Dice) -> Vec<f64> {
    let usual = routine(dice, 0.3);
    let mut used = bustle(dice, &usual, 0.8);
    swell(dice, &mut used, 0.7, [0.002, 2.0]);
    let days = dice.size(0.5, 60.0);
    let sign = if dice.chance(0.5) { 1.0 } else { -1.0 };
    let (haste, mut level) = (dice.size(3.0, 100.0), dice.random.uniform());
    dice.series(|dice, step| {
        level -= used[step] / (days * dice.day);
        if level < 0.0 && dice.chance(haste / (days * dice.day)) {
            level = dice.within(0.9, 1.0);
        }
        sign * level
    })
}

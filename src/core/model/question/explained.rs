//! A prediction with its reasons, and its JSON.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::names::NamedInput;
use super::parts::{Cause, Part};
use crate::config::Model;
use crate::fault::printable;
use crate::model::prediction::{Answer, Point, Prediction, Totals};
use crate::signal::turn;

/// Parts that add up to a value, each with its name. `usual` is the first, and `lately` the last.
#[derive(Clone, Debug, PartialEq)]
pub struct Why(pub Vec<(String, f64)>);

#[derive(Clone, Debug)]
pub struct Explained {
    pub prediction: Prediction,
    /// Of the value, of today's total and of tomorrow's, where the prediction has them.
    pub why: [Option<Why>; 3],
    /// The inputs of the question that have never varied on their own.
    pub cannot_tell: Vec<String>,
    /// The main figure with its parts, in one line.
    pub text: String,
    pub warnings: Vec<String>,
}

/// A number, to the digit that gives a difference of this `size` two significant ones.
pub(super) fn rounded(number: f64, size: f64) -> String {
    /// No number is shown to less than this share of itself.
    const FINEST: f64 = 1e-4;
    let size = size.max(FINEST * number.abs());
    let decimals = (1.0 - size.log10().floor()).clamp(0.0, 12.0) as usize;
    let shown: f64 = format!("{number:.decimals$}").parse().unwrap_or(number);
    (shown + 0.0).to_string()
}

impl Why {
    fn new(total: f64, amounts: &[(Cause, f64)], inputs: &[NamedInput], model: &Model) -> Self {
        let sum = |is_meant: &dyn Fn(Cause) -> bool| {
            let meant = amounts.iter().filter(|(cause, _)| is_meant(*cause));
            meant.map(|(_, amount)| *amount).reduce(|a, b| a + b)
        };
        let mut parts = vec![("usual".to_owned(), 0.0)];
        for input in inputs.iter().filter(|one| one.source(model).away.is_none()) {
            let is_own = |cause| matches!(cause, Cause::Input(at) if input.places.contains(&at));
            parts.push((input.name.clone(), sum(&is_own).unwrap_or(0.0)));
        }
        for (name, special) in [("calendar", Cause::Calendar), ("away", Cause::Away)] {
            let amount = sum(&|cause| cause == special).filter(|amount| *amount != 0.0);
            parts.extend(amount.map(|amount| (name.to_owned(), amount)));
        }
        let rest = total - parts.iter().map(|(_, amount)| amount).sum::<f64>();
        let usual = sum(&|cause| cause == Cause::Usual).unwrap_or(rest);
        // An angle's whole turns are no reason for it.
        let (usual, lately) = match model.target.angle {
            Some(_) => (rest - turn(usual, rest), turn(usual, rest)),
            None => (usual, rest - usual),
        };
        parts[0].1 = usual;
        parts.push(("lately".to_owned(), lately));
        Self(parts)
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        let found = self.0.iter().find(|(own, _)| own == name);
        found.map(|(_, amount)| *amount)
    }

    /// Such as `26 kWh: usual 17, air +9`.
    fn text(&self, total: f64, unit: Option<String>) -> String {
        /// The most parts that fit on the line, beside `usual`.
        const NAMED: usize = 6;
        let mut parts = Vec::from_iter(self.0[1..].iter().map(|(name, part)| (&**name, *part)));
        parts.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        if parts.len() > NAMED {
            let others = parts.drain(NAMED - 1..).map(|(_, part)| part).sum();
            parts.push(("others", others));
        }
        let size = parts[0].1.abs();
        let unit = unit.map_or(String::new(), |unit| format!(" {unit}"));
        let [total, usual] = [total, self.0[0].1].map(|number| rounded(number, size));
        let mut text = format!("{total}{unit}: usual {usual}");
        for (name, part) in parts {
            let (shown, sign) = (
                rounded(part.abs(), size),
                if part < 0.0 { '-' } else { '+' },
            );
            if shown != "0" {
                text += &format!(", {} {sign}{shown}", printable(name, 100));
            }
        }
        text
    }
}

impl Explained {
    pub fn new(
        mut prediction: Prediction,
        parts: &[Part],
        inputs: &[NamedInput],
        model: &Model,
    ) -> Self {
        prediction.extrapolating.get_or_insert(false);
        let (figures, class) = match &prediction.answer {
            Answer::Number(number) => {
                let days = [number.totals.today, number.totals.tomorrow];
                let [today, tomorrow] = days.map(|day| Some(day?.value));
                ([Some(number.value), today, tomorrow], "")
            }
            Answer::Class(class) => ([None; 3], class.value.as_str()),
            Answer::Themes(_) => ([None; 3], ""),
        };
        let why: [Option<Why>; 3] = std::array::from_fn(|figure| {
            let amounts = Vec::from_iter(parts.iter().map(|one| (one.cause, one.amounts[figure])));
            Some(Why::new(figures[figure]?, &amounts, inputs, model))
        });
        let line = |figure: usize, start: &str, unit| {
            Some(start.to_owned() + &why[figure].as_ref()?.text(figures[figure]?, unit))
        };
        let text = (line(2, "Tomorrow ", model.total_unit()))
            .or_else(|| line(1, "The rest of today ", model.total_unit()))
            .or_else(|| line(0, "", model.unit.clone()))
            .unwrap_or_else(|| class.to_owned());
        Self {
            prediction,
            why,
            cannot_tell: Vec::new(),
            text,
            warnings: Vec::new(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("writing to memory cannot fail")
    }
}

impl Serialize for Why {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, amount)| (name, amount)))
    }
}

#[derive(serde::Serialize)]
struct Total<'a> {
    #[serde(flatten)]
    total: Point,
    why: &'a Option<Why>,
}

#[derive(serde::Serialize)]
struct ExplainedTotals<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    today: Option<Total<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tomorrow: Option<Total<'a>>,
}

impl Serialize for Explained {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let [value, today, tomorrow] = &self.why;
        let total = |total: Option<Point>, why| Some(Total { total: total?, why });
        let totals = |totals: Totals| ExplainedTotals {
            today: total(totals.today, today),
            tomorrow: total(totals.tomorrow, tomorrow),
        };
        self.prediction.write_entries(&mut map, totals)?;
        if let Some(why) = value {
            map.serialize_entry("why", why)?;
        }
        map.serialize_entry("cannot_tell", &self.cannot_tell)?;
        map.serialize_entry("text", &self.text)?;
        map.serialize_entry("warnings", &self.warnings)?;
        map.end()
    }
}

//! Writes the table of public holidays that `holidays.rs` reads. Its source is 14 MB of JSON, which the daemon
//! should neither carry nor parse.
#![expect(
    clippy::disallowed_methods,
    reason = "a build script reads its environment and writes a file"
)]

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::path::Path;

use py_holidays_rs::{SubDivision, get_all_holidays};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut table = String::new();
    for (country, parts) in get_all_holidays()?.iter() {
        let days = |part: &SubDivision| -> BTreeSet<i32> {
            let dates = parts.get(part).into_iter().flat_map(|dates| dates.keys());
            dates.map(|date| date.to_epoch_days()).collect()
        };
        let national = days(&SubDivision::National);
        write_line(&mut table, &format!("{country:?}"), &national)?;
        for part in parts.keys().filter(|part| **part != SubDivision::National) {
            let name = format!("{country:?}-{part:?}").replace('_', "");
            write_line(&mut table, &name.to_uppercase(), &(&days(part) ^ &national))?;
        }
    }
    std::fs::write(
        Path::new(&std::env::var("OUT_DIR")?).join("holidays.txt"),
        table,
    )?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

fn write_line(table: &mut String, name: &str, days: &BTreeSet<i32>) -> std::fmt::Result {
    write!(table, "{name}:")?;
    let mut before = 0;
    for day in days {
        write!(table, " {}", day - std::mem::replace(&mut before, *day))?;
    }
    writeln!(table)
}

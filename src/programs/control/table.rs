//! Writes an exported table as CSV.

use std::io::Write;

use crate::backtest::escape_formula;

pub fn write_csv(rows: &[Vec<String>], out: impl Write) -> anyhow::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    for row in rows {
        table.write_record(row.iter().map(|cell| escape_formula(cell)))?;
    }
    Ok(table.flush()?)
}

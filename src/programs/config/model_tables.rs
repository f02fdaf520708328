//! Reads and replaces one model's table in a config's text. Every other line stays as it is, byte for byte.

use std::ops::Range;

use angd_core::config::document;
use angd_core::fault::printable;
use anyhow::{Context, bail, ensure};
use toml_edit::{Document, Item, Key};

pub struct Edited {
    pub text: String,
    /// The name of the new table's model, and the numbers of its lines in `text`.
    pub name: Option<String>,
    pub lines: Range<usize>,
}

/// Its errors quote nothing, since a line may hold a password.
fn parse(text: &str) -> anyhow::Result<Document<&str>> {
    document::Document::parse(text)?;
    Document::parse(text).ok().context("it is not valid TOML")
}

fn model<'d>(config: &'d Document<&str>, name: &str) -> anyhow::Result<&'d Item> {
    let models = config.get("model");
    ensure!(
        !models.is_some_and(Item::is_inline_table),
        "the config has all its models in one line; write each as [model.NAME]"
    );
    let found = models.and_then(|models| models.get(name));
    found.with_context(|| format!("the config has no model \"{}\"", printable(name, 100)))
}

/// The bytes of each header and each value of an item.
fn spans(item: &Item, all: &mut Vec<Range<usize>>) {
    let tables: Vec<_> = match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter().collect(),
        _ => return all.extend(item.span()),
    };
    for table in tables {
        all.extend(
            table
                .span()
                .filter(|_| !table.is_implicit() && !table.is_dotted()),
        );
        table.iter().for_each(|(_, item)| spans(item, all));
    }
}

/// The runs of whole lines that define an item, with the comments between them.
fn lines_of(text: &str, item: &Item) -> Vec<Range<usize>> {
    let mut all = Vec::new();
    spans(item, &mut all);
    all.sort_by_key(|span| span.start);
    let is_comment = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let mut runs: Vec<Range<usize>> = Vec::new();
    for span in all {
        let start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
        let end = text[span.end..]
            .find('\n')
            .map_or(text.len(), |at| span.end + at + 1);
        match runs.last_mut() {
            Some(run) if text[run.end.min(start)..start].lines().all(is_comment) => {
                run.end = run.end.max(end)
            }
            _ => runs.push(start..end),
        }
    }
    runs
}

fn has_header(item: &Item) -> bool {
    item.as_table()
        .is_some_and(|table| !table.is_dotted() && !table.is_implicit())
}

/// A model's table as `[model.NAME]`, however the config spells it.
pub fn read(text: &str, name: &str) -> anyhow::Result<String> {
    let config = parse(text)?;
    let item = model(&config, name)?;
    if has_header(item) {
        let runs = lines_of(text, item).into_iter();
        return Ok(String::from_iter(runs.map(|run| &text[run])).replace("\r\n", "\n"));
    }
    let item = config.clone().into_mut()["model"][name].clone();
    let after = item
        .as_value()
        .and_then(|value| value.decor().suffix()?.as_str());
    let comment = after.unwrap_or_default().trim_end().to_owned();
    let mut table = item.into_table().ok().context("that model is no table")?;
    table.set_dotted(false);
    Ok(format!("[model.{}]{comment}\n{table}", Key::new(name)))
}

/// The name of the model in a text that must have nothing else.
fn only_model(table: &str) -> anyhow::Result<String> {
    let config = parse(table)?;
    let models = config.get("model").and_then(Item::as_table);
    let models = models.filter(|models| models.is_implicit() && config.len() == 1);
    match Vec::from_iter(models.into_iter().flatten())[..] {
        [(name, item)] if has_header(item) => Ok(name.to_owned()),
        _ => bail!("write one [model.NAME] table, and nothing else"),
    }
}

/// The values of a config, apart from one model's.
fn without(text: &str, name: Option<&str>) -> Option<toml::Table> {
    let mut config: toml::Table = text.parse().ok()?;
    let models = config.entry("model").or_insert(toml::Table::new().into());
    models.as_table_mut()?.retain(|own, _| Some(own) != name);
    Some(config)
}

/// Takes out the model `old`, if one is named, and puts in the `table`, if there is one.
pub fn replace(text: &str, old: Option<&str>, table: Option<&str>) -> anyhow::Result<Edited> {
    ensure!(
        old.is_some() || table.is_some(),
        "name a model, or give a table"
    );
    let config = parse(text)?;
    let name = table.map(only_model).transpose()?;
    if let Some(name) = name.as_deref().filter(|name| Some(*name) != old) {
        let shown = printable(name, 100);
        ensure!(
            model(&config, name).is_err(),
            "there is already a model \"{shown}\"; choose another name"
        );
    }
    let item = old.map(|old| model(&config, old)).transpose()?;
    let runs = item.map_or(Vec::new(), |item| lines_of(text, item));
    let mut edited = text.to_owned();
    for run in runs.iter().rev() {
        edited.replace_range(run.clone(), "");
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines = 0..0;
    if let Some(table) = table {
        // A header among other tables' keys would make them its own, so it goes where one was, or last.
        let place = runs.first().filter(|_| item.is_some_and(has_header));
        let at = place.map(|run| run.start).unwrap_or_else(|| {
            while !edited.is_empty() && !edited.ends_with(&newline.repeat(2)) {
                edited += newline;
            }
            edited.len()
        });
        let own = Vec::from_iter(table.trim_end().lines());
        let first = 1 + edited[..at].matches('\n').count();
        lines = first..first + own.len();
        edited.insert_str(at, &(own.join(newline) + newline));
    }
    let rest = without(&edited, name.as_deref());
    ensure!(
        rest.is_some() && rest == without(text, old),
        "this would change more of the config than that model; edit the file by hand"
    );
    Ok(Edited {
        text: edited,
        name,
        lines,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "# My house\nmodel.inline = { topic = 'i', horizon = 1 } # short\n\
        model.dotted.topic = 'd' # first\nthreads = 1\nmodel.dotted.horizon = 2\n\n\
        [mqtt]\n# password = 'old'\n\n# The hall\n[model.hall] # downstairs\ntopic = 'h'\n# in minutes\n\
        horizon = '30m'\n\n# Between\n[http]\ntoken = 'x'\n\n[model.hall.threshold]\nabove = [\n  4,\n] # warm\n# The end";

    #[test]
    fn a_model_is_read_with_its_own_comments_and_no_others() {
        let hall = "[model.hall] # downstairs\ntopic = 'h'\n# in minutes\nhorizon = '30m'\n\
            [model.hall.threshold]\nabove = [\n  4,\n] # warm\n";
        assert_eq!(read(CONFIG, "hall").unwrap(), hall);
        let inline = "[model.inline] # short\ntopic = 'i'\nhorizon = 1\n";
        assert_eq!(read(CONFIG, "inline").unwrap(), inline);
        let dotted = "[model.dotted]\ntopic = 'd' # first\nhorizon = 2\n";
        assert_eq!(read(CONFIG, "dotted").unwrap(), dotted);
    }

    #[test]
    fn a_table_that_is_put_back_changes_no_value_and_loses_no_comment() {
        for text in [CONFIG.to_owned(), CONFIG.replace('\n', "\r\n")] {
            for name in ["hall", "inline", "dotted"] {
                let table = read(&text, name).unwrap();
                let edited = replace(&text, Some(name), Some(&table)).unwrap().text;
                assert_eq!(without(&edited, None), without(&text, None));
                assert_eq!(
                    edited.matches('#').count(),
                    text.matches('#').count(),
                    "{edited}"
                );
                let has_bare_newline = edited.replace("\r\n", "").contains('\n');
                assert_eq!(has_bare_newline, !text.contains('\r'));
            }
        }
    }

    #[test]
    fn adding_and_removing_leave_every_other_line() {
        let added = replace(CONFIG, None, Some("[model.new]\ntopic = 'n'")).unwrap();
        assert_eq!(
            added.text,
            format!("{CONFIG}\n\n[model.new]\ntopic = 'n'\n")
        );
        assert_eq!(
            added.text.lines().nth(added.lines.start - 1),
            Some("[model.new]")
        );
        let removed = replace(CONFIG, Some("hall"), None).unwrap().text;
        let rest = "# The hall\n\n# Between\n[http]\ntoken = 'x'\n\n# The end";
        assert_eq!(
            removed,
            CONFIG[..CONFIG.find("# The hall").unwrap()].to_owned() + rest
        );
    }

    #[test]
    fn nothing_but_one_model_can_be_written() {
        for (table, why) in [
            (
                "[model.a]\ntopic = 'a'\n[broker]\nallow_anonymous = true",
                "nothing else",
            ),
            ("state_dir = '/'\n[model.a]", "nothing else"),
            ("[model.a]\n[model.b]", "nothing else"),
            ("model.a.topic = 'a'", "nothing else"),
            ("", "nothing else"),
            ("[model.hall]", "already a model"),
            ("[model.a]\ntopic = a", "line 2: not valid TOML"),
        ] {
            let error = replace(CONFIG, None, Some(table))
                .err()
                .unwrap()
                .to_string();
            assert!(error.contains(why), "{table}: {error}");
        }
    }
}

//! The rules of the source tree: imports point up the list of layers, and no two files import each
//! other. Tests may import anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module may import those of its own layer and of the layers before it.
const LAYERS: [&[&str]; 15] = [
    &["fault", "random", "time", "stored"],
    &["learn"],
    &["prior"],
    &["decode", "topic", "config"],
    &["signal"],
    &["model"],
    &["migrate"],
    &["engine"],
    &["tls"],
    EDGES,
    &["durable"],
    &["partition"],
    &["control"],
    &["daemon", "backtest", "scan", "simulate"],
    &["cli"],
];
/// The one layer whose modules may not import each other.
const EDGES: &[&str] = &["store", "cluster", "mqtt", "http"];

/// A path such as `config::task`, from the crate's root or as it was written.
type Names = Vec<String>;

/// Words, `::` and single marks, without comments, strings and the tests at the end of a file.
fn tokens(text: &str) -> Vec<&str> {
    let tests = text.match_indices("\nmod tests {").next();
    let mut rest = &text[..tests.map_or(text.len(), |(at, _)| at)];
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let through = |end: &str, from| rest[from..].find(end).map(|at| from + at + end.len());
        let (length, kept) = match first {
            '/' if rest.starts_with("//") => (through("\n", 2), false),
            'r' if rest.starts_with("r#\"") => (through("\"#", 3), false),
            '\'' if rest.starts_with("'\"'") => (Some(3), false),
            '\\' => (Some(2), false),
            '"' => {
                let mut escaped = false;
                let end = rest[1..].find(|c| {
                    let ends = c == '"' && !escaped;
                    escaped = c == '\\' && !escaped;
                    ends
                });
                (end.map(|at| at + 2), false)
            }
            ':' if rest.starts_with("::") => (Some(2), true),
            c if is_word(c) => (rest.find(|c| !is_word(c)), true),
            c => (Some(c.len_utf8()), !c.is_whitespace()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        tokens.extend(kept.then_some(token));
    }
    tokens
}

/// Takes one path from the front, or all those of a tree such as `a::{b, c::d}`.
fn take_paths(tokens: &mut &[&str], mut path: Names, paths: &mut Vec<Names>) {
    while let Some(&token) = tokens.split_off_first() {
        if token == "{" {
            while tokens[0] != "}" {
                take_paths(tokens, path.clone(), paths);
                let end = tokens.iter().position(|&t| t == "," || t == "}").unwrap();
                *tokens = &tokens[end + usize::from(tokens[end] == ",")..];
            }
            *tokens = &tokens[1..];
            return;
        }
        path.push(token.to_owned());
        match tokens {
            ["::", rest @ ..] => *tokens = rest,
            _ => break,
        }
    }
    paths.push(path);
}

#[derive(Default)]
struct File {
    /// The names of its items. A file that only declares and re-exports has none.
    defines: BTreeSet<String>,
    /// The paths after `use`.
    uses: Vec<Names>,
    /// Those that its code spells out.
    mentions: Vec<Names>,
}

impl File {
    fn parse(text: &str) -> Self {
        const ITEMS: [&str; 7] = ["fn", "struct", "enum", "trait", "type", "const", "static"];
        let (tokens, mut file) = (tokens(text), Self::default());
        let mut rest = &tokens[..];
        loop {
            match rest {
                [] => return file,
                ["use", tail @ ..] if tail[0] != "<" => {
                    rest = tail;
                    take_paths(&mut rest, Names::new(), &mut file.uses);
                }
                [_, "::", ..] => take_paths(&mut rest, Names::new(), &mut file.mentions),
                [first, tail @ ..] => {
                    if ITEMS.contains(first) {
                        file.defines.insert(tail[0].to_owned());
                    }
                    rest = tail;
                }
            }
        }
    }
}

struct Tree(BTreeMap<Names, File>);

impl Tree {
    fn read(&mut self, folder: &Path, module: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let child = match name {
                "tests" | "main" => continue,
                "mod" | "lib" => module.to_vec(),
                _ => [module, &[name.to_owned()]].concat(),
            };
            if path.is_dir() {
                self.read(&path, &child);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let file = File::parse(&fs::read_to_string(&path).unwrap());
                self.0.insert(child, file);
            }
        }
    }

    /// The file that defines what `path` names in `module`, unless another crate does.
    fn resolve(&self, module: &[String], path: &[String]) -> Option<Names> {
        let Some((name, rest)) = path.split_first() else {
            return Some(module.to_vec());
        };
        let child = [module, std::slice::from_ref(name)].concat();
        let file = self.0.get(module)?;
        match name.as_str() {
            "crate" => self.resolve(&[], rest),
            "super" => self.resolve(module.split_last()?.1, rest),
            "self" | "*" => self.resolve(module, rest),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            _ if file.defines.contains(name) => Some(module.to_vec()),
            _ => file.uses.iter().find_map(|used| {
                let (last, from) = used.split_last()?;
                let first = from.first()?;
                let is_ours = ["crate", "super", "self"].contains(&first.as_str())
                    || (self.0).contains_key(&[module, std::slice::from_ref(first)].concat());
                let (from, brings) = match last.as_str() {
                    _ if !is_ours => return None,
                    "*" => (
                        from,
                        self.0[&self.resolve(module, from)?].defines.contains(name),
                    ),
                    "self" => (&from[..from.len() - 1], from.last() == Some(name)),
                    _ => (from, last == name),
                };
                brings.then(|| self.resolve(module, &[from, path].concat()))?
            }),
        }
    }

    fn imports(&self, module: &Names) -> BTreeSet<Names> {
        let file = &self.0[module];
        let paths = file.uses.iter().chain(&file.mentions);
        let found = paths.filter_map(|path| self.resolve(module, path));
        let others = found.filter(|other| other != module && !other.is_empty());
        others.collect()
    }

    fn faults(&self) -> Vec<String> {
        let layer = |module: &Names| {
            let found = LAYERS.iter().position(|layer| layer.contains(&&*module[0]));
            found.unwrap_or_else(|| panic!("give {} a place in LAYERS", module[0]))
        };
        let modules = self.0.keys().filter(|module| !module.is_empty());
        let imports: BTreeMap<_, _> = modules.map(|m| (m, self.imports(m))).collect();
        let has_code = |module: &Names| !self.0[module].defines.is_empty();
        let mut faults = Vec::new();
        for (&from, all) in &imports {
            for to in all {
                let [one, other] = [from, to].map(|module| module.join("::"));
                let across_edges = LAYERS[layer(from)] == EDGES && layer(to) == layer(from);
                if layer(to) > layer(from) || (across_edges && from[0] != to[0]) {
                    faults.push(format!("{one} may not import {other}"));
                }
                if from < to && imports[to].contains(from) && has_code(from) && has_code(to) {
                    faults.push(format!("{one} and {other} import each other"));
                }
            }
        }
        faults
    }
}

#[test]
fn imports_point_up_the_layers_and_never_both_ways() {
    let mut tree = Tree(BTreeMap::new());
    tree.read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
    assert!(tree.0.len() > 100, "the sources were not found");
    let faults = tree.faults();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_fault_is_found_behind_a_re_export_and_not_in_a_comment_or_a_test() {
    let files = [
        ("", "pub mod learn;"),
        ("learn", "pub use a::*; pub use b::B;"),
        ("learn a", "use super::{self, B}; pub struct A;"),
        ("learn b", "pub struct B(crate::learn::A, crate::http::H);"),
        (
            "http",
            "struct H; // crate::mqtt\nmod tests { crate::mqtt }",
        ),
        ("mqtt", "use crate::{learn::A, http::{self, H}};"),
    ];
    let parse = |(module, text): (&str, &str)| {
        let module = module.split_whitespace().map(String::from).collect();
        (module, File::parse(text))
    };
    let expected = [
        "learn::a and learn::b import each other",
        "learn::b may not import http",
        "mqtt may not import http",
    ];
    assert_eq!(Tree(files.map(parse).into()).faults(), expected);
}

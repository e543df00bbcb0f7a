//! Holds `src/` to the table in `docs/architecture.md`.

use std::{
    fs,
    mem::take,
    path::{Path, PathBuf},
};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// Each folder, and what it may import from the others.
const LAYERS: &[(&str, &[&str])] = &[
    ("domain", &[]),
    ("metrics", &["domain", "wire"]),
    ("engine", &["domain", "wire", "metrics"]),
    ("store", &["domain", "wire", "engine::ports"]),
    ("kubernetes", &["domain", "engine::ports"]),
    ("wire", &["domain"]),
    ("api", &["wire", "engine", "store", "domain", "metrics"]),
    ("dashboard", &[]),
    ("webhooks", &["wire", "engine", "store", "domain"]),
    ("client", &["wire"]),
    ("cli", &["wire", "client"]),
    ("app", &["domain", "engine", "store", "kubernetes", "wire", "api", "dashboard", "webhooks", "client", "cli"]),
];

/// The domain's crate cannot name a runtime or a client, but the standard library and jiff are within its reach.
const IMPURE: &[&str] = &[
    "std::env",
    "std::fs",
    "std::io",
    "std::net",
    "std::process",
    "std::thread",
    "std::time::Instant",
    "std::time::SystemTime",
    "Timestamp::now",
];

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .collect()
}

/// Every `a::b` in `code`, with `a::{b, c}` written out.
fn paths_in(code: &str) -> Vec<String> {
    let (mut paths, mut prefixes, mut path) = (Vec::new(), Vec::<String>::new(), String::new());
    for letter in code
        .lines()
        .filter(|line| !line.trim().starts_with("//"))
        .flat_map(|it| it.chars().chain(['\n']))
    {
        if letter.is_alphanumeric() || "_:".contains(letter) {
            path.push(letter);
            continue;
        }
        let prefix = prefixes.last().filter(|_| !path.is_empty()).cloned().unwrap_or_default();
        let whole = prefix + &take(&mut path);
        match letter {
            '{' if whole.ends_with("::") => prefixes.push(whole),
            _ if whole.contains("::") => paths.push(whole),
            _ => {}
        }
        if letter == '}' {
            prefixes.pop();
        }
    }
    paths
}

fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// The paths in `folder` that `is_wrong` holds of. One that climbs to the root with `super` starts with `crate`.
fn offences(folder: &str, is_wrong: impl Fn(&str) -> bool) -> Vec<String> {
    let mut offences = Vec::new();
    for file in files_in(Path::new(SOURCE)) {
        let name = file.strip_prefix(SOURCE).unwrap();
        if !name.starts_with(folder) || name.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let root = "super::".repeat(name.components().count() - usize::from(name.ends_with("mod.rs")));
        for path in paths_in(&fs::read_to_string(&file).unwrap()) {
            let path = path.strip_prefix(&root).map_or(path.clone(), |rest| format!("crate::{rest}"));
            if is_wrong(&path) {
                offences.push(format!("{}: {path}", name.display()));
            }
        }
    }
    offences
}

#[test]
fn grouped_imports_are_written_out() {
    let code = "// a::comment\nuse crate::{\n    a::{b, c},\n    d,\n};\nfn f() { e::g(x) }";
    assert_eq!(paths_in(code), ["crate::a::b", "crate::a::c", "crate::d", "e::g"]);
}

#[test]
fn every_folder_has_its_place_in_the_table() {
    for folder in fs::read_dir(SOURCE)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        assert!(LAYERS.iter().any(|(name, _)| folder.ends_with(name)), "{}", folder.display());
    }
}

#[test]
fn a_folder_imports_only_what_the_table_allows() {
    let wrong = LAYERS.iter().flat_map(|(folder, allowed)| {
        offences(folder, |path| {
            path.strip_prefix("crate::").is_some_and(|path| {
                LAYERS.iter().any(|(other, _)| other != folder && is_within(path, other))
                    && !allowed.iter().any(|module| is_within(path, module))
            })
        })
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_domain_has_no_runtime_no_clock_and_no_outside_world() {
    let files = files_in(&Path::new(SOURCE).with_file_name("domain/src"));
    let paths = files.iter().flat_map(|file| paths_in(&fs::read_to_string(file).unwrap()));
    let impure: Vec<_> = paths.filter(|path| IMPURE.iter().any(|module| is_within(path, module))).collect();
    assert_eq!(impure, [""; 0]);
}

#[test]
fn sql_stays_in_the_store_and_kube_in_its_adapter() {
    for (library, home) in [("sqlx", "store"), ("kube", "kubernetes"), ("k8s_openapi", "kubernetes")] {
        let users = offences("", |path| is_within(path, library));
        let (inside, outside): (Vec<_>, Vec<_>) = users.into_iter().partition(|it| Path::new(it).starts_with(home));
        assert!(!inside.is_empty(), "{home} no longer uses {library}");
        assert_eq!(outside, [""; 0]);
    }
}

//! Checks the imports of `src/` against the table in `docs/architecture.md`, and that no modules form a circle.

mod circles;
mod source;

use std::{fs, path::Path};

use source::{files_in, paths_in};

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

/// The domain's crate cannot name a runtime or a client, but it can use the standard library and jiff.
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

fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// The paths in `folder` for which `is_wrong` is true. A path that reaches the root through `super` starts with `crate`.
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
        let (inside, outside): (Vec<_>, Vec<_>) = users.into_iter().partition(|user| Path::new(user).starts_with(home));
        assert!(!inside.is_empty(), "{home} no longer uses {library}");
        assert_eq!(outside, [""; 0]);
    }
}

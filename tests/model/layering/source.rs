//! Finds the paths that Rust source names. It reads text, so it also sees the paths inside macro calls.

use std::{
    fs,
    mem::take,
    path::{Path, PathBuf},
};

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .collect()
}

pub fn lines_without_comments(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter(|line| !line.trim().starts_with("//"))
}

/// Every `a::b` in `code`, with `a::{b, c}` written out.
pub fn paths_in(code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut prefixes = Vec::<String>::new();
    let mut path = String::new();
    for letter in lines_without_comments(code).flat_map(|line| line.chars().chain(['\n'])) {
        if letter.is_alphanumeric() || "_:".contains(letter) {
            path.push(letter);
            continue;
        }
        let whole = match prefixes.last() {
            Some(prefix) if !path.is_empty() => format!("{prefix}{}", take(&mut path)),
            _ => take(&mut path),
        };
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

#[test]
fn grouped_imports_are_written_out() {
    let code = "// a::comment\nuse crate::{\n    a::{b, c},\n    d,\n};\nfn f() { e::g(x) }";
    assert_eq!(paths_in(code), ["crate::a::b", "crate::a::c", "crate::d", "e::g"]);
}

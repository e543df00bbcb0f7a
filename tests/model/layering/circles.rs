//! No modules import each other in a circle, so each can be read after those that it uses.
//!
//! The parts of a folder are its files, its subfolders, and what its `mod.rs` defines. A subfolder counts as one part.
//! A re-export is not an import: whoever uses it imports the module that defines the name. Test code is left out.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use super::source::{files_in, lines_without_comments, paths_in};

const TEST_CODE: [&str; 2] = ["tests", "scenario"];
const ITEM_KEYWORDS: [&str; 7] = ["const", "enum", "fn", "static", "struct", "trait", "type"];

/// A module's place in its crate, such as `["engine", "worker"]`.
type ModulePath = Vec<String>;

struct Module {
    /// The paths that the module's own code needs.
    imports: Vec<String>,
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, String>,
    /// The `a` of each `pub use a::*`.
    globs: Vec<String>,
    definitions: BTreeSet<String>,
}

fn last_name(path: &str) -> &str {
    path.trim_end_matches("::self").rsplit("::").next().unwrap()
}

impl Module {
    fn parse(code: &str) -> Self {
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let mut uses = String::new();
        let mut re_exports = String::new();
        let mut body = String::new();
        let mut lines = lines_without_comments(code);
        while let Some(first) = lines.next() {
            let is_re_export = first.starts_with("pub") && first.split(' ').nth(1) == Some("use");
            if !is_re_export && !first.starts_with("use ") {
                body += &format!("{first}\n");
                continue;
            }
            let statement = if is_re_export { &mut re_exports } else { &mut uses };
            statement.push_str(first);
            while !statement.ends_with(';') {
                statement.push_str(lines.next().unwrap());
            }
        }
        let words: Vec<&str> = body
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .filter(|word| !word.is_empty())
            .collect();
        let definitions = words.array_windows().filter(|[keyword, _]| ITEM_KEYWORDS.contains(keyword));
        let definitions = definitions.map(|[_, name]| name.to_string()).collect();
        let globs = paths_in(&re_exports)
            .iter()
            .filter_map(|path| Some(path.strip_suffix("::")?.to_owned()))
            .collect();
        let used_re_exports = paths_in(&re_exports).into_iter().filter(|path| words.contains(&last_name(path)));
        let aliases = paths_in(&uses).into_iter().chain(paths_in(&re_exports));
        Self {
            imports: paths_in(&uses).into_iter().chain(paths_in(&body)).chain(used_re_exports).collect(),
            aliases: aliases.map(|path| (last_name(&path).to_owned(), path)).collect(),
            globs,
            definitions,
        }
    }
}

struct Crate(BTreeMap<ModulePath, Module>);

impl Crate {
    /// Each file is given by its path below `src`, and its code.
    fn of(files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<str>)>) -> Self {
        let modules = files.into_iter().map(|(file, code)| {
            let file = file.as_ref().with_extension("");
            let names = file.iter().map(|name| name.to_str().unwrap().to_owned());
            (names.filter(|name| name != "mod" && name != "lib").collect(), Module::parse(code.as_ref()))
        });
        Self(
            modules
                .filter(|(path, _): &(ModulePath, _)| !path.iter().any(|name| TEST_CODE.contains(&name.as_str())))
                .collect(),
        )
    }

    fn read(source: &str) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(source);
        let files = files_in(&source)
            .into_iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "rs"));
        Self::of(files.map(|file| (file.strip_prefix(&source).unwrap().to_owned(), fs::read_to_string(&file).unwrap())))
    }

    /// The module that defines what `path` names, as seen from the module `start`. None for another crate's item.
    fn resolve(&self, start: &ModulePath, path: &str) -> Option<ModulePath> {
        let mut module = start.clone();
        for (index, name) in path.split("::").enumerate() {
            let child = [module.as_slice(), &[name.to_owned()]].concat();
            match name {
                "crate" => module.clear(),
                "super" => module.truncate(module.len().checked_sub(1)?),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if index == 0 => return None,
                _ => match self.0.get(&module)?.aliases.get(name) {
                    Some(original) => module = self.resolve(&module, original)?,
                    None => return self.behind_glob(&module, name).or(Some(module)),
                },
            }
        }
        Some(module)
    }

    fn behind_glob(&self, module: &ModulePath, name: &str) -> Option<ModulePath> {
        let mut sources = self.0.get(module)?.globs.iter().filter_map(|glob| self.resolve(module, glob));
        sources.find(|source| self.0.get(source).is_some_and(|source| source.definitions.contains(name)))
    }

    /// One line for each import that is part of a circle.
    fn circles(&self) -> Vec<String> {
        // For each folder and each pair of its parts, one import between them.
        let mut imports = BTreeMap::new();
        for (from, module) in &self.0 {
            for path in &module.imports {
                if let Some(to) = self.resolve(from, path)
                    && to != *from
                {
                    let depth = from.iter().zip(&to).take_while(|(ours, theirs)| ours == theirs).count();
                    let part = |module: &ModulePath| (from[..depth].to_vec(), module.get(depth).cloned());
                    imports
                        .entry((part(from), part(&to)))
                        .or_insert(format!("{} imports {path}", from.join("::")));
                }
            }
        }
        let leads_to = |start, goal| {
            let mut reached = BTreeSet::from([start]);
            while let Some((_, next)) =
                imports.keys().find(|(from, to)| reached.contains(from) && !reached.contains(to))
            {
                reached.insert(next);
            }
            reached.contains(goal)
        };
        imports
            .iter()
            .filter(|((from, to), _)| leads_to(to, from))
            .map(|(_, line)| line.clone())
            .collect()
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let circles = [Crate::read("src").circles(), Crate::read("domain/src").circles()].concat();
    assert!(circles.is_empty(), "these imports form circles:\n{}", circles.join("\n"));
}

#[test]
fn a_child_may_not_import_what_its_importing_parent_defines() {
    let circles = Crate::of([("a/mod.rs", "struct Parent(b::Child);"), ("a/b.rs", "use super::Parent;")]).circles();
    assert_eq!(circles, ["a imports b::Child", "a::b imports super::Parent"]);
}

#[test]
fn a_re_export_leads_to_the_module_that_defines_the_name() {
    let circles = |c: &str| {
        Crate::of([
            ("a/mod.rs", "pub use b::*;\npub use c::{\n    C,\n};"),
            ("a/b.rs", "use super::C;\npub struct B;"),
            ("a/c.rs", c),
        ])
        .circles()
    };
    assert_eq!(circles("use std::fmt;"), [""; 0]);
    assert_eq!(circles("use crate::a::B;"), ["a::b imports super::C", "a::c imports crate::a::B"]);
}

#[test]
fn a_folder_counts_as_one_part_of_a_longer_circle() {
    let files = [
        ("a/mod.rs", ""),
        ("a/one.rs", "use crate::b::B;"),
        ("a/two.rs", ""),
        ("b.rs", "use crate::{c::C, d::D};"),
        ("c.rs", "use crate::a::two::Two;"),
        ("d.rs", "#[cfg(test)]\nmod tests {\n    use crate::b::B;\n}"),
    ];
    assert_eq!(
        Crate::of(files).circles(),
        ["a::one imports crate::b::B", "b imports crate::c::C", "c imports crate::a::two::Two"]
    );
}

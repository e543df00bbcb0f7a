//! Small pieces of text that several reports use.

use std::fmt::Display;

use jiff::Timestamp;

use crate::wire::Duration;

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn about(node: Option<&str>, words: &str) -> String {
    match node {
        Some(node) => format!("{node}: {words}"),
        None => words.to_owned(),
    }
}

/// A code in words: `no_progress` becomes `no progress`. This works for the codes of later releases too.
pub fn spaced(code: impl Display) -> String {
    code.to_string().replace('_', " ")
}

/// A code as the start of a sentence.
pub fn capitalised(code: impl Display) -> String {
    let words = spaced(code);
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The whole seconds from `start` to `end`, or to now if there is no end.
pub fn age(start: Timestamp, end: Option<Timestamp>) -> Duration {
    Duration::seconds(Duration::between(start, end.unwrap_or_else(Timestamp::now)).as_seconds())
}

/// Each section after an empty line and its heading. Empty sections are left out.
pub fn sections<'a>(sections: impl IntoIterator<Item = (&'a str, Vec<String>)>) -> Vec<String> {
    let mut lines = Vec::new();
    for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        lines.extend([String::new(), format!("{heading}:")]);
        lines.extend(body);
    }
    lines
}

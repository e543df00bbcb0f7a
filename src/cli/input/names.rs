//! The names of nodes and pods.

use crate::wire::NodeName;

pub fn node_names(text: &str) -> Result<Vec<NodeName>, String> {
    let mut names = Vec::new();
    let mut is_table = false;
    for line in text.split(['\n', '\r']) {
        let line = line.split('#').next().unwrap_or_default().trim().trim_start_matches("- ");
        let words = line.split(|letter: char| letter.is_whitespace() || ",;".contains(letter));
        let mut words: Vec<_> =
            words.map(|word| word.trim_matches(['"', '\''])).filter(|word| !word.is_empty()).collect();
        // A node's name has no capitals, so kubectl's heading and its STATUS column are never mistaken for names.
        if words.first() == Some(&"NAME") {
            is_table = true;
            continue;
        }
        if is_table || matches!(words.get(1), Some(&("Ready" | "NotReady" | "Unknown"))) {
            words.truncate(1);
        }
        names.extend(words.into_iter().map(node_name).collect::<Result<Vec<_>, _>>()?);
    }
    if names.is_empty() { Err("no node is named".into()) } else { Ok(names) }
}

pub fn node_name(word: &str) -> Result<NodeName, String> {
    let word = word.trim();
    let name = ["node/", "nodes/", "no/"].iter().find_map(|kind| word.strip_prefix(kind)).unwrap_or(word);
    let is_plain = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '.');
    if name.starts_with(|letter: char| letter.is_ascii_alphanumeric()) && name.chars().all(is_plain) {
        Ok(name.into())
    } else {
        Err(format!("{word:?} is not a node's name, which has lower-case letters, digits, - and . only"))
    }
}

/// A pod's name or UID, after its namespace if that is given.
pub fn pod_name(text: &str) -> (Option<&str>, &str) {
    let text = text.trim();
    let text = ["pod/", "pods/"].iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text);
    text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn names_survive_any_way_of_listing_them(
            entries in vec((
                "[a-z0-9][a-z0-9.-]{0,12}",
                select(vec!["", "node/", "  "]),
                select(vec!["\n", "\r\n", "\n\n", ",", ", ", " ", "\t", " # old, slow\n"]),
            ), 1..8),
        ) {
            let text: String = entries.iter().map(|(name, before, after)| format!("{before}{name}{after}")).collect();
            let names: Vec<NodeName> = entries.into_iter().map(|(name, ..)| name.into()).collect();
            prop_assert_eq!(node_names(&text), Ok(names));
        }

        #[test]
        fn any_text_gives_names_that_read_back_or_an_error(
            text in "([-a1./#,;'\" \r\né]|node/|NAME|Ready){0,8}|.{0,20}",
        ) {
            if let Ok(names) = node_names(&text) {
                prop_assert_eq!(node_names(&names.join("\n")), Ok(names));
            }
        }

        #[test]
        fn a_pod_reads_back_with_or_without_its_kind_and_namespace(
            kind in "(pods?/)?",
            namespace in proptest::option::of("n[a-z-]{0,5}"),
            name in "[^/\\s]{1,8}",
        ) {
            let place = namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
            let text = format!(" {kind}{place}{name}\r");
            prop_assert_eq!(pod_name(&text), (namespace.as_deref(), &*name));
        }
    }

    #[test]
    fn of_kubectls_table_only_the_names_count() {
        let rows = "a   Ready,SchedulingDisabled   <none>   3d   v1.34.1\nb   NotReady   worker   3d   v1.34.1\n";
        for table in [format!("NAME   STATUS   ROLES   AGE   VERSION\n{rows}"), rows.into()] {
            assert_eq!(node_names(&table), Ok(vec!["a".into(), "b".into()]));
        }
    }

    #[test]
    fn what_is_no_node_is_named() {
        assert!(node_names("a\npod/b").unwrap_err().contains("pod/b"));
        assert!(node_names("# none\n").is_err());
    }
}

//! Requests and lists of nodes, as people save, type and pipe them.

use std::{ffi::OsString, fs, io, path::PathBuf};

use serde_json::Value;

use super::exit::Failure;
use crate::wire::{DrainRequest, NodeName};

#[derive(Clone)]
pub enum Source {
    Stdin,
    File(PathBuf),
}

impl From<OsString> for Source {
    fn from(name: OsString) -> Self {
        if name == "-" { Self::Stdin } else { Self::File(name.into()) }
    }
}

impl Source {
    pub fn parse<T>(&self, parser: impl Fn(&str) -> Result<T, String>) -> Result<T, Failure> {
        let (name, text) = match self {
            Self::Stdin => ("standard input".into(), io::read_to_string(io::stdin())),
            Self::File(path) => (path.display().to_string(), fs::read_to_string(path)),
        };
        let parsed =
            text.map_err(|error| error.to_string()).and_then(|text| parser(text.trim_start_matches('\u{feff}')));
        parsed.map_err(|error| Failure::usage(format!("{name}: {error}")))
    }
}

pub fn request(text: &str) -> Result<DrainRequest, String> {
    // JSON is YAML, but for tabs and some escapes.
    let mut fields = serde_json::from_str(text).or_else(|not_json| {
        let is_meant_as_json = text.trim_start().starts_with('{');
        serde_saphyr::from_str::<Value>(text).map_err(|not_yaml| {
            if is_meant_as_json { format!("not JSON: {not_json}") } else { not_yaml.without_snippet().to_string() }
        })
    })?;
    let Some(map) = fields.as_object_mut() else {
        return Err("a request has fields, such as `nodes: [worker-1]`; for a list of nodes, use --nodes-from".into());
    };
    map.retain(|_, value| !value.is_null());
    // YAML takes the values in `job: 7` and `timeout: 0` for numbers.
    for (name, value) in map {
        match value {
            Value::Object(labels) if name == "labels" => labels.values_mut().for_each(quote),
            _ if name.ends_with("timeout") || name == "settle" || name == "grace_period" => quote(value),
            _ => {}
        }
    }
    let mut request: DrainRequest = serde_path_to_error::deserialize(fields).map_err(|error| error.to_string())?;
    request.nodes = request.nodes.iter().map(|name| node_name(name.trim())).collect::<Result<_, _>>()?;
    Ok(request)
}

/// Not `1.10`, whose spelling is lost by now.
fn quote(value: &mut Value) {
    if value.is_u64() {
        *value = value.to_string().into();
    }
}

pub fn node_names(text: &str) -> Result<Vec<NodeName>, String> {
    let (mut names, mut is_table) = (Vec::new(), false);
    for line in text.split(['\n', '\r']) {
        let line = line.split('#').next().unwrap_or_default().trim().trim_start_matches("- ");
        let words = line.split(|letter: char| letter.is_whitespace() || ",;".contains(letter));
        let mut words: Vec<_> = words.map(|word| word.trim_matches(['"', '\''])).filter(|it| !it.is_empty()).collect();
        // No name has a capital, so kubectl's heading and its STATUS column cannot be taken for one.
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

fn node_name(word: &str) -> Result<NodeName, String> {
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
    match text.split_once('/') {
        Some(("pod" | "pods", name)) => (None, name),
        Some((namespace, name)) => (Some(namespace), name),
        None => (None, text),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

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
        fn a_request_is_the_same_in_yaml_and_json(name in "w[a-z0-9-]{0,9}", reason in "\\PC{0,20}", job: u32) {
            let json = serde_json::json!({"nodes": [name], "reason": reason, "labels": {"job": job.to_string()}, "timeout": "0s"});
            let yaml = format!("nodes:\r\n- node/{name}\r\nreason: {}\r\nlabels: {{job: {job}}}\r\ntimeout: 0\r\n", json["reason"]);
            prop_assert_eq!(request(&yaml), Ok(request(&json.to_string()).unwrap()));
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

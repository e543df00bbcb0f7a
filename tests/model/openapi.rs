use std::{collections::BTreeSet, env, fs};

use ebbtide::api::document;
use serde_json::{Value, json};

const COMMITTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json");

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => fields
            .values()
            .flat_map(references)
            .chain(fields.get("$ref").and_then(Value::as_str))
            .collect(),
        Value::Array(items) => items.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

fn operations(document: &Value) -> Vec<(&String, &Value)> {
    let paths = document["paths"].as_object().unwrap().iter();
    let all: Vec<_> = paths
        .flat_map(|(path, item)| item.as_object().unwrap().values().map(move |operation| (path, operation)))
        .collect();
    assert!(!all.is_empty());
    all
}

#[test]
fn the_committed_document_is_the_generated_one() {
    if env::var("UPDATE_OPENAPI").is_ok_and(|value| value == "1") {
        fs::write(COMMITTED, document().to_pretty_json().unwrap() + "\n").unwrap();
    }
    let committed: Value = serde_json::from_str(&fs::read_to_string(COMMITTED).unwrap()).unwrap();
    assert!(committed == json!(document()), "the API has changed: run UPDATE_OPENAPI=1 cargo test --test model");
}

#[test]
fn every_reference_resolves() {
    let document = json!(document());
    let mut references = references(&document);
    assert!(!references.is_empty());
    references.retain(|reference| reference.strip_prefix('#').and_then(|path| document.pointer(path)).is_none());
    assert_eq!(references, [""; 0]);
}

#[test]
fn every_operation_has_an_id_of_its_own() {
    let (document, mut ids) = (json!(document()), BTreeSet::new());
    for (path, operation) in operations(&document) {
        assert!(ids.insert(operation["operationId"].as_str().unwrap()), "{path}");
    }
}

#[test]
fn the_calls_under_v1_and_no_others_ask_for_a_token() {
    for (path, operation) in operations(&json!(document())) {
        assert_eq!(operation["security"][0]["bearer"].is_array(), path.starts_with("/v1/"), "{path}");
    }
}

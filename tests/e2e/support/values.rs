//! Reads and checks text and JSON.

use ebbtide_sandbox::text;
use jiff::Timestamp;
use serde_json::Value;

/// The field `name` of each item.
pub fn column<'a>(items: impl IntoIterator<Item = &'a Value>, name: &str) -> Vec<String> {
    items.into_iter().map(|item| text(&item[name])).collect()
}

pub fn sequence(events: &[Value]) -> Vec<u64> {
    events.iter().filter_map(|event| event["seq"].as_u64()).collect()
}

#[track_caller]
pub fn time(value: &Value) -> Timestamp {
    text(value).parse().expect("a time")
}

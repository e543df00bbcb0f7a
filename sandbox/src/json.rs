//! Helpers for `serde_json::Value`.

use serde_json::Value;

/// A JSON string's content; empty for any other value.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Merges objects key by key. Any other value in `fields` replaces the value in `target`.
pub(crate) fn merge(target: &mut Value, fields: Value) {
    match (target, fields) {
        (Value::Object(target), Value::Object(fields)) => {
            for (key, value) in fields {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, value) => *target = value,
    }
}

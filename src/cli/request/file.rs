//! A request in YAML or JSON.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use serde_path_to_error::Track;
use serde_saphyr::NonFiniteFloatPolicy;

use crate::{cli::input::names::node_name, wire::DrainRequest};

#[derive(Debug, Default, PartialEq)]
pub struct RequestFile {
    pub request: DrainRequest,
    pub names_its_mode: bool,
}

/// JSON is also read by the YAML parser, because that refuses a repeated key and keeps the spelling of `job: 007`.
pub fn parse(text: &str) -> Result<RequestFile, String> {
    let not_json = serde_json::from_str::<IgnoredAny>(text).err();
    // In valid JSON a tab is always white space, but YAML refuses tabs in some places.
    let text = if not_json.is_none() { text.replace('\t', " ") } else { text.into() };
    // A commit's hash may look like a number that is too large: `123e4567`.
    let options = serde_saphyr::options! { non_finite_float_policy: NonFiniteFloatPolicy::AsString };
    let fields: Value = serde_saphyr::from_str_with_options(&text, options).map_err(|not_yaml| match not_json {
        Some(not_json) if text.trim_start().starts_with('{') => format!("not JSON: {not_json}"),
        _ => words(&not_yaml),
    })?;
    if !fields.is_object() {
        return Err("a request has fields, such as `nodes: [worker-1]`; for a list of nodes, use --nodes-from".into());
    }
    if let Some(field) = blank_field(&fields) {
        return Err(format!("{field} has no value: give it one, or leave it out"));
    }
    let mut track = Track::new();
    let typed = serde_saphyr::with_deserializer_from_str(&text, |yaml| {
        DrainRequest::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    });
    let mut request = typed.map_err(|error| format!("{}: {}", track.path(), words(&error)))?;
    request.nodes = request.nodes.iter().map(|name| node_name(name)).collect::<Result<_, _>>()?;
    Ok(RequestFile { request, names_its_mode: fields.get("mode").is_some() })
}

/// A field with no value usually comes from an unset variable. Its default might drain more than was meant.
fn blank_field(fields: &Value) -> Option<String> {
    fields.as_object()?.iter().find_map(|(name, value)| match value {
        Value::Null => Some(name.clone()),
        Value::Array(items) if items.contains(&Value::Null) => Some(format!("an item of {name}")),
        _ => blank_field(value).map(|inner| format!("{name}.{inner}")),
    })
}

fn words(error: &serde_saphyr::Error) -> String {
    error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn yaml_and_json_give_the_same_request_and_keep_the_spelling_of_text(
            name in "[a-z0-9][a-z0-9-]{0,9}",
            reason in "[\\PC\n\t]{0,20}",
            job in "[-+]?[0-9][0-9_.]{0,4}|0x1F|123e4567|true|no",
        ) {
            let json = json!({"nodes": [name], "reason": reason, "labels": {"job": job}, "timeout": "0s"});
            let expected =
                Ok(RequestFile { request: DrainRequest::deserialize(&json).unwrap(), names_its_mode: false });
            let yaml =
                format!("nodes:\r\n- node/{name}\r\nreason: {}\r\nlabels:\r\n  job: {job}\r\ntimeout: 0\r\n", json["reason"]);
            for text in [yaml, json.to_string(), format!("{json:#}").replace("\n  ", "\n\t")] {
                prop_assert_eq!(&parse(&text), &expected);
            }
        }

        #[test]
        fn any_text_gives_an_error_or_a_request_that_reads_back(
            text in "((nodes|labels|pods|reason|timeout|max_parallel): ?[-a0~&*!|'\"%:,\\[\\]{} \t]{0,4}\n){1,2}|(?s).{0,20}",
        ) {
            if let Ok(RequestFile { request, .. }) = parse(&text) {
                prop_assert_eq!(parse(&json!(request).to_string()).map(|file| file.request), Ok(request));
            }
        }
    }

    #[test]
    fn what_could_be_misread_is_refused_by_name() {
        for (text, cause) in [
            ("nodes: [a]\npod_selector:\n", "pod_selector has no value"),
            (r#"{"pods": {"local_volume": null}}"#, "pods.local_volume has no value"),
            ("nodes:\n- a\n-\n", "an item of nodes has no value"),
            (r#"{"selector": "a", "selector": "b"}"#, "selector"),
            (r#"{"labels": {"job": "1", "job": "2"}}"#, "job"),
            ("timeout: 30", "timeout: \"30\" is not a duration"),
            ("nodes: [a]\n---\nnodes: [b]", "document"),
            (r#"{"nodes": ["a"]"#, "not JSON"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_number_or_an_escaped_pair_is_read_as_text() {
        for (text, reason) in
            [("reason: 4711", "4711"), (r#"{"reason":4711}"#, "4711"), (r#"{"reason":"\ud83c\udf0a\/"}"#, "🌊/")]
        {
            assert_eq!(parse(text).unwrap().request.reason.as_deref(), Some(reason));
        }
    }
}

//! The flags that lift a refusal.

use serde_json::json;
use utoipa::PartialSchema;

use crate::wire::{DrainRequest, RefusedPod};

/// The flag that sets a field such as `pods.local_storage`.
pub fn flag_for(field: &str) -> Option<String> {
    match field {
        "nodes" | "pods" => None,
        "labels" => Some("--label".into()),
        _ if field.starts_with("pods.") || json!(DrainRequest::schema())["properties"].get(field).is_some() => {
            Some(format!("--{}", field.trim_start_matches("pods.").replace('_', "-")))
        }
        _ => None,
    }
}

/// Each pod with the flags that decide about it, then the flags that would evict them all.
pub fn refused_pods(pods: &[RefusedPod]) -> Vec<String> {
    let (mut lines, mut all_flags) = (Vec::new(), Vec::new());
    for RefusedPod { pod, node, fields, message, .. } in pods {
        let flags: Vec<_> = fields.iter().map(|field| flag_for(field).unwrap_or_else(|| field.clone())).collect();
        lines.push(format!("  {pod} on {node}: {message} ({})", flags.join(", ")));
        all_flags.extend(flags.into_iter().map(|flag| format!("{flag}=evict")));
    }
    all_flags.sort();
    all_flags.dedup();
    lines.push(format!("To evict them, add {}. The other choices are wait and leave.", all_flags.join(" ")));
    lines.extend(
        all_flags
            .iter()
            .filter_map(|flag| Some(format!("{} is the same as {flag}.", kubectl_synonym(flag)?))),
    );
    lines
}

/// kubectl's spelling of a flag that lifts a refusal.
fn kubectl_synonym(flag: &str) -> Option<&'static str> {
    match flag {
        "--unreplicated=evict" => Some("--force"),
        "--local-storage=evict" => Some("--delete-emptydir-data"),
        _ => None,
    }
}

//! Names the flags that would fix a refused request.

use crate::wire::{DrainRequest, Field, RefusedPod};

/// The name of a field's flag, without its dashes.
pub fn long_name(field: &Field) -> String {
    field.name.replace('_', "-")
}

/// The flag that sets a field such as `pods.local_storage`.
pub fn flag_for(field: &str) -> Option<String> {
    let field = DrainRequest::fields().into_iter().find(|known| known.path() == field)?;
    match field.name {
        "nodes" => None,
        "labels" => Some("--label".into()),
        _ => Some(format!("--{}", long_name(&field))),
    }
}

/// Each pod with the flags that decide about it, then the flags that would evict them all.
pub fn refused_pods(pods: &[RefusedPod]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut all_flags = Vec::new();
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

/// kubectl's name for the same flag.
fn kubectl_synonym(flag: &str) -> Option<&'static str> {
    match flag {
        "--unreplicated=evict" => Some("--force"),
        "--local-storage=evict" => Some("--delete-emptydir-data"),
        _ => None,
    }
}

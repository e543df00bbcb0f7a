//! Random requests and amendments.

use ebbtide::domain::{
    names::NodeName,
    request::{Amendment, DrainRequest, Mode},
};
use serde_json::{Value, json};

use crate::{cluster::Cluster, rng::Rng};

/// A request with only defaults. It leaves the last node alone, which has room for every pod.
pub fn easy_request(rng: &mut Rng, cluster: &Cluster, mode: Mode) -> DrainRequest {
    // A successor on one drained node would hold its peers on the next node until a person acts.
    let has_successors = cluster.apps.values().any(|app| app.template.tolerates_cordon());
    let count = if has_successors { 1 } else { rng.between(1, cluster.nodes.len() - 1) };
    DrainRequest { nodes: cluster.nodes.keys().take(count).cloned().collect(), mode, ..DrainRequest::default() }
}

pub fn request(rng: &mut Rng, cluster: &Cluster) -> DrainRequest {
    let mut fields = limits(rng, 0.35);
    if rng.chance(0.25) {
        fields["selector"] = json!(rng.one_of(["zone=a", "zone=b", "zone"]));
    } else {
        let nodes: Vec<&NodeName> = (0..rng.between(1, 3)).filter_map(|_| rng.pick(cluster.nodes.keys())).collect();
        fields["nodes"] = json!(nodes);
    }
    let options = [
        ("mode", 0.3, json!("rolling")),
        ("one_at_a_time_by", 0.15, json!("zone")),
        ("allow_empty_cluster", 0.07, json!(true)),
        ("on_conflict", 0.5, json!(rng.one_of(["attach", "take_over", "take_over"]))),
        ("pod_selector", 0.05, json!("app!=web0")),
        ("reserve_capacity", 0.25, json!(true)),
    ];
    for (field, chance, value) in options {
        if rng.chance(chance) {
            fields[field] = value;
        }
    }
    if rng.chance(0.05) {
        fields["timeout"] = json!("4s");
        fields["on_timeout"] = json!("force");
    }
    serde_json::from_value(fields).expect("a well-formed request")
}

pub fn amendment(rng: &mut Rng) -> Amendment {
    serde_json::from_value(limits(rng, 0.15)).expect("a well-formed amendment")
}

/// The fields that a request and an amendment share, each with the given chance.
fn limits(rng: &mut Rng, chance: f64) -> Value {
    let mut action = || rng.one_of(["evict", "evict", "evict", "wait", "leave"]);
    let classes = ["tolerating", "protected", "unreplicated", "job", "local_storage", "local_volume"];
    let pods: Value = classes.into_iter().map(|class| (class, action())).collect();
    let choices = [
        ("max_parallel", json!([1, 2, "50%"])),
        ("max_failures", json!([1, 5])),
        ("timeout", json!(["0s", "4s", "10s", "20s"])),
        ("on_timeout", json!(["pause", "force", "force", "fail"])),
        ("on_failure", json!(["uncordon"])),
        ("settle", json!(["0s", "3s"])),
        ("delay_timeout", json!(["0s", "3s"])),
        ("stuck_timeout", json!(["2s"])),
        ("detach_timeout", json!(["0s", "2s"])),
        ("capacity_timeout", json!(["3s"])),
        ("grace_period", json!(["0s", "2s"])),
        ("keep_serving", json!(["0%", "50%", "75%", "75%", "100%"])),
        ("replace_first", json!(["always", "never"])),
        ("pods", json!([pods])),
    ];
    let chosen = choices.into_iter().filter_map(|(field, values)| {
        let value = rng.pick(values.as_array()?)?;
        rng.chance(chance).then(|| (field, value.clone()))
    });
    chosen.collect()
}

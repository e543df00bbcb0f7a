//! Selectors, node affinity and taint effects.

use k8s_openapi::{api::core::v1::NodeSelector, apimachinery::pkg::apis::meta::v1::LabelSelector};

use super::resource::labels;
use crate::domain::{
    selector::{Requirement, Selector, Test},
    snapshot::{NodeAffinity, TaintEffect},
};

fn requirement(key: &str, operator: &str, values: &Option<Vec<String>>) -> Requirement {
    let names = || values.iter().flatten().map(|value| value.as_str().into()).collect();
    let bound = values.iter().flatten().next().and_then(|value| value.parse().ok());
    let test = match (operator, bound) {
        ("In", _) => Test::In(names()),
        ("NotIn", _) => Test::NotIn(names()),
        ("Exists", _) => Test::Exists,
        ("DoesNotExist", _) => Test::Absent,
        ("Gt", Some(bound)) => Test::Above(bound),
        ("Lt", Some(bound)) => Test::Below(bound),
        _ => Test::In(Vec::new()),
    };
    Requirement { key: key.into(), test }
}

pub fn selector(selector: &LabelSelector) -> Selector {
    let mut all = Selector::equal_to(&labels(&selector.match_labels));
    all.0.extend(
        selector
            .match_expressions
            .iter()
            .flatten()
            .map(|part| requirement(&part.key, &part.operator, &part.values)),
    );
    all
}

pub fn node_affinity(required: Option<&NodeSelector>) -> NodeAffinity {
    let terms = required.iter().flat_map(|required| &required.node_selector_terms).map(|term| {
        let parts = term.match_expressions.iter().chain(&term.match_fields).flatten();
        Selector(parts.map(|part| requirement(&part.key, &part.operator, &part.values)).collect())
    });
    NodeAffinity(terms.collect())
}

pub fn effect(name: &str) -> Option<TaintEffect> {
    [TaintEffect::NoSchedule, TaintEffect::PreferNoSchedule, TaintEffect::NoExecute]
        .into_iter()
        .find(|effect| effect_name(*effect) == name)
}

pub fn effect_name(effect: TaintEffect) -> &'static str {
    match effect {
        TaintEffect::NoSchedule => "NoSchedule",
        TaintEffect::PreferNoSchedule => "PreferNoSchedule",
        TaintEffect::NoExecute => "NoExecute",
    }
}

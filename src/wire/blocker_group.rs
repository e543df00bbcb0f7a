//! Blockers grouped by cause, so that a cause that holds many nodes is shown once.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    blocker::{Blocker, BlockerKey},
    codes::BlockerCode,
    tolerant::{Open, UnknownFields},
};
use crate::domain::{blocker as domain, names::NodeName};

const MOST_NODES_NAMED: usize = 20;

/// All blockers that have the same `code`, `subject`, `hopeless` and `routine`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BlockerGroup {
    #[schema(value_type = BlockerCode)]
    pub code: Open<BlockerCode>,
    /// Tells causes with the same `code` apart, for example by the budget's name. It may be empty.
    pub subject: String,
    pub hopeless: bool,
    pub routine: bool,
    /// The first 20. Empty if the whole drain waits.
    pub nodes: Vec<NodeName>,
    pub node_count: usize,
    /// How many pods the cause holds, on all its nodes.
    pub pod_count: usize,
    /// When the oldest of the blockers began.
    pub since: Timestamp,
    /// The message for the first of `nodes`.
    pub message: String,
    pub remedy: String,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

/// What grouping reads of a blocker. A busy drain is grouped at each commit, so this avoids a full conversion.
pub struct GroupMember<'a> {
    key: BlockerKey,
    hopeless: bool,
    routine: bool,
    node: Option<&'a NodeName>,
    pod_count: usize,
    since: Timestamp,
    message: &'a str,
    remedy: &'a str,
}

impl<'a> From<&'a domain::Blocker> for GroupMember<'a> {
    fn from(blocker: &'a domain::Blocker) -> Self {
        let &domain::Blocker { hopeless, routine, pod_count, since, ref node, ref message, ref remedy, .. } = blocker;
        Self {
            key: blocker.cause.key().into(),
            hopeless,
            routine,
            node: node.as_ref(),
            pod_count,
            since,
            message,
            remedy,
        }
    }
}

impl<'a> From<&'a Blocker> for GroupMember<'a> {
    fn from(blocker: &'a Blocker) -> Self {
        let &Blocker { hopeless, routine, pod_count, since, ref node, ref message, ref remedy, .. } = blocker;
        Self { key: blocker.key(), hopeless, routine, node: node.as_ref(), pod_count, since, message, remedy }
    }
}

impl BlockerGroup {
    /// The groups, in the order of their first blockers.
    pub fn all_of<'a>(blockers: impl IntoIterator<Item = impl Into<GroupMember<'a>>>) -> Vec<Self> {
        let mut groups = Vec::new();
        let mut places = BTreeMap::new();
        let mut counted_nodes = BTreeSet::new();
        for member in blockers.into_iter().map(Into::into) {
            let place = *places
                .entry((member.key.clone(), member.hopeless, member.routine))
                .or_insert(groups.len());
            if place == groups.len() {
                groups.push(Self::empty_like(&member));
            }
            let group = &mut groups[place];
            group.pod_count += member.pod_count;
            group.since = group.since.min(member.since);
            if let Some(node) = member.node
                && counted_nodes.insert((place, node))
            {
                group.node_count += 1;
                if group.nodes.len() < MOST_NODES_NAMED {
                    group.nodes.push(node.clone());
                }
            }
        }
        groups
    }

    fn empty_like(member: &GroupMember<'_>) -> Self {
        Self {
            code: member.key.code.clone(),
            subject: member.key.subject.clone(),
            hopeless: member.hopeless,
            routine: member.routine,
            nodes: Vec::new(),
            node_count: 0,
            pod_count: 0,
            since: member.since,
            message: member.message.into(),
            remedy: member.remedy.into(),
            unknown: UnknownFields::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::wire::samples::{at, blocker};

    fn groups(blockers: &[Blocker]) -> Vec<BlockerGroup> {
        BlockerGroup::all_of(blockers)
    }

    #[test]
    fn one_cause_on_many_nodes_is_one_group_with_all_their_pods_and_the_oldest_age() {
        let on_node = |number: i64| Blocker {
            node: Some(format!("n{number}").into()),
            pod_count: 2,
            since: at(100 - number),
            message: format!("on n{number}"),
            ..blocker("settling", json!({}))
        };
        let [group] = &groups(&(0..30).map(on_node).collect::<Vec<_>>())[..] else { panic!("not one group") };
        assert_eq!((group.node_count, group.nodes.len(), group.pod_count, group.since), (30, 20, 60, at(71)));
        assert_eq!((&*group.nodes[0], &*group.message), ("n0", "on n0"));
    }

    #[test]
    fn other_budgets_finalizers_or_volumes_are_other_groups() {
        let budget =
            |name| json!({"namespace": "shop", "name": name, "allowed": 0, "healthy": 1, "desired": 1, "expected": 1});
        let blockers = [
            blocker("overlapping_budgets", json!({"budgets": [budget("a"), budget("b")]})),
            blocker("overlapping_budgets", json!({"budgets": [budget("c"), budget("d")]})),
            blocker("terminating", json!({"finalizers": ["example.com/backup"]})),
            blocker("terminating", json!({"finalizers": []})),
            blocker("volumes_attached", json!({"volumes": ["pv-1"]})),
            blocker("volumes_attached", json!({"volumes": ["pv-2"]})),
        ];
        let subjects: Vec<_> = groups(&blockers).into_iter().map(|group| group.subject).collect();
        assert_eq!(subjects, ["shop/a, shop/b", "shop/c, shop/d", "example.com/backup", "", "pv-1", "pv-2"]);
    }

    #[test]
    fn a_node_where_the_cause_is_routine_is_not_counted_as_blocked() {
        let blocked = blocker("a_later_code", json!({}));
        let waiting = Blocker { node: Some("other".into()), routine: true, ..blocked.clone() };
        let sizes: Vec<_> = groups(&[blocked, waiting])
            .iter()
            .map(|group| (group.routine, group.node_count))
            .collect();
        assert_eq!(sizes, [(false, 1), (true, 1)]);
    }
}

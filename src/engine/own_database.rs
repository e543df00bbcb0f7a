//! Reads what it takes to tell whether a request, or a change to one, would strand Ebbtide's own Postgres.

use std::net::IpAddr;

use super::{cluster::ClusterHandle, commands::CreateError, replica::Engine};
use crate::domain::{
    names::{ClusterName, DrainId, NodeName},
    request::DrainRequest,
    rules::{
        Rules,
        own_database::{self, StrandedDatabase},
        validation::{Refusal, chosen_nodes},
    },
    snapshot::{Kind, Node, Snapshot},
};

impl Engine {
    /// `snapshot` has all nodes, and the pods of those that `request` chooses.
    pub(super) async fn protect_own_database(
        &self,
        cluster: &ClusterHandle,
        request: &DrainRequest,
        snapshot: &mut Snapshot,
    ) -> Result<(), CreateError> {
        let chosen = chosen_nodes(request, snapshot)?
            .iter()
            .map(|node| node.name.clone())
            .collect::<Vec<NodeName>>();
        if let Some(address) = self.find_own_database(cluster, &chosen, snapshot).await? {
            let nodes = chosen_nodes(request, snapshot)?;
            self.check_own_database(request, &nodes, snapshot, address).map_err(Refusal::from)?;
        }
        Ok(())
    }

    /// Refuses a change of the drain's request from `before` to `after`, if that is what would strand Postgres.
    pub async fn check_change(
        &self,
        drain: DrainId,
        cluster: &ClusterName,
        before: &DrainRequest,
        after: &DrainRequest,
    ) -> Result<(), CreateError> {
        // Other changes have to work while the cluster cannot be read.
        let moves_the_same =
            before.pods == after.pods && before.on_timeout == after.on_timeout && before.parallel() == after.parallel();
        let Some(api) = self.clusters.get(cluster).filter(|_| !moves_the_same) else { return Ok(()) };
        if self.store.address().await?.is_none() {
            return Ok(());
        }
        let cluster = ClusterHandle::new(self, cluster, api);
        let mut snapshot = cluster.list_nodes().await?;
        let Some(address) = self.find_own_database(&cluster, &[], &mut snapshot).await? else { return Ok(()) };
        let nodes: Vec<&Node> = snapshot.nodes().filter(|node| node.marks.is_marked_by(drain)).collect();
        let check = |request: &DrainRequest| self.check_own_database(request, &nodes, &snapshot, address);
        match check(after) {
            Err(stranded) if check(before).is_ok() => Err(Refusal::from(stranded).into()),
            _ => Ok(()),
        }
    }

    /// The address of Postgres, if it is on a node at risk. `snapshot` has the pods of `chosen`, and gets those that
    /// the check needs.
    async fn find_own_database(
        &self,
        cluster: &ClusterHandle,
        chosen: &[NodeName],
        snapshot: &mut Snapshot,
    ) -> Result<Option<IpAddr>, CreateError> {
        let Some(address) = self.store.address().await? else { return Ok(None) };
        let of_drains: Vec<NodeName> = own_database::nodes_at_risk(self.policy.installation, &[], snapshot)
            .map(|node| node.name.clone())
            .collect();
        cluster.list_pods_on(&of_drains, snapshot).await?;
        let nodes: Vec<&Node> = chosen.iter().filter_map(|name| snapshot.node_named(name)).collect();
        if own_database::pod_at(address, self.policy.installation, &nodes, snapshot).is_none() {
            return Ok(None);
        }
        // Its standbys and the room for its successor are on other nodes.
        cluster.list_fresh(&[&[Kind::Pod], Kind::CONTROLLERS].concat(), snapshot).await?;
        Ok(Some(address))
    }

    pub(super) fn check_own_database(
        &self,
        request: &DrainRequest,
        nodes: &[&Node],
        snapshot: &Snapshot,
        address: IpAddr,
    ) -> Result<(), StrandedDatabase> {
        let rules = Rules { request, scratch_volumes: &self.policy.scratch_volumes, snapshot, now: (self.clock)() };
        own_database::check(&rules, self.policy.installation, nodes, address)
    }
}

//! A drain request as flags. Each is named after its field, and a flag that is left out keeps the field's default.

use clap::Args;

use crate::cli::input::values::{named, pair};

use super::{file, kubectl::KubectlFlags, limits::LimitFlags};
use crate::{
    cli::{
        exit::Failure,
        input::{names, source::Source, values::switch},
        terminal::Screen,
    },
    wire::{Amendment, DrainRequest, Mode, OnConflict, SelectorText},
};

#[derive(Args)]
pub struct RequestFlags {
    /// The nodes, in the order in which they start
    #[arg(value_name = "NODE", required_unless_present_any = ["selector", "file", "nodes_from"], conflicts_with = "selector")]
    nodes: Vec<String>,

    /// Read the nodes from a file, or with - from standard input
    #[arg(long, value_name = "FILE", conflicts_with = "selector")]
    nodes_from: Option<Source>,

    /// Read the request, as YAML or JSON, from a file or -; flags override it
    #[arg(short, long, alias = "filename", value_name = "FILE")]
    file: Option<Source>,

    /// Choose the nodes by label
    #[arg(short = 'l', long)]
    selector: Option<SelectorText>,

    /// The cluster, where the server has several
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// A label to find the drain by; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = pair)]
    labels: Vec<(String, String)>,

    /// Leave the pods that do not match
    #[arg(long, value_name = "SELECTOR")]
    pod_selector: Option<SelectorText>,

    /// Show a node autoscaler the whole demand at the start, by placeholder pods
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    reserve_capacity: Option<bool>,

    #[command(flatten)]
    fleet: FleetFlags,

    #[command(flatten)]
    limits: LimitFlags,

    #[command(flatten)]
    kubectl: KubectlFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Many nodes")]
struct FleetFlags {
    /// retire: replace the nodes; rolling: wait for each to be released and Ready before the next [default: retire]
    #[arg(long, value_parser = named::<Mode>)]
    mode: Option<Mode>,

    /// A node label, such as the zone, of which only one value is out at a time
    #[arg(long, value_name = "LABEL")]
    one_at_a_time_by: Option<String>,

    /// When an active drain holds a node: fail, attach to that drain, or take-over [default: fail]
    #[arg(long, value_name = "ACTION", value_parser = named::<OnConflict>)]
    on_conflict: Option<OnConflict>,

    /// Go on even if no schedulable node is left; lifts --keep-serving
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    allow_empty_cluster: Option<bool>,
}

impl RequestFlags {
    /// The file's request, or else the default one, with the flags laid over it.
    pub fn read(self, needed_mode: Option<Mode>, screen: &Screen) -> Result<DrainRequest, Failure> {
        let Self { fleet, .. } = self;
        if [&self.file, &self.nodes_from].iter().all(|source| matches!(source, Some(Source::Stdin))) {
            return Err(Failure::usage("-f and --nodes-from cannot both read standard input"));
        }
        if fleet.mode.zip(needed_mode).is_some_and(|(asked, needed)| asked != needed) {
            return Err(Failure::usage("--exec works on a rolling drain: leave --mode out"));
        }
        let saved = self.file.map(|file| file.parse(file::parse)).transpose()?.unwrap_or_default();
        let mut request = saved.request;
        if saved.names_its_mode && fleet.mode.is_none() && needed_mode.is_some_and(|needed| needed != request.mode) {
            return Err(Failure::usage("--exec works on a rolling drain, and the file has mode: retire")
                .and("Change that or add --mode=rolling, and check how many nodes its max_parallel takes out."));
        }
        // A quoted `$(kubectl get nodes ...)` arrives as one argument.
        let mut nodes = match self.nodes.as_slice() {
            [] => Vec::new(),
            names => names::node_names(&names.join("\n")).map_err(Failure::usage)?,
        };
        nodes.extend(self.nodes_from.map(|file| file.parse(names::node_names)).transpose()?.unwrap_or_default());
        if !nodes.is_empty() || self.selector.is_some() {
            (request.nodes, request.selector) = (nodes, self.selector);
        }
        request.cluster = self.cluster.map(|name| name.trim().into()).or(request.cluster);
        request.reason = self.reason.or(request.reason);
        request.labels.extend(self.labels);
        request.pod_selector = self.pod_selector.or(request.pod_selector);
        request.one_at_a_time_by = fleet.one_at_a_time_by.map(Into::into).or(request.one_at_a_time_by);
        request.grace_period = request.grace_period.filter(|_| !self.limits.keeps_own_grace());
        set(&mut request.mode, fleet.mode.or(needed_mode));
        set(&mut request.on_conflict, fleet.on_conflict);
        set(&mut request.allow_empty_cluster, fleet.allow_empty_cluster);
        set(&mut request.reserve_capacity, self.reserve_capacity);
        self.kubectl.apply(&mut request, screen)?;
        let limits = Amendment::from(self.limits);
        let mut checked = limits.applied_to(&request)?;
        // These defaults depend on the mode, so a request that is saved must not pin them.
        checked.max_parallel = limits.max_parallel.or(request.max_parallel);
        checked.pods.local_volume = limits.pods.local_volume.or(request.pods.local_volume);
        Ok(checked)
    }
}

fn set<T>(field: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *field = value;
    }
}

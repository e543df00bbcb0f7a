//! A new drain's request. Flags override the file, and the file overrides the defaults.

use clap::Args;

use super::{
    fields::NewDrainFlags,
    file::{self, RequestFile},
    kubectl::KubectlFlags,
};
use crate::{
    cli::{
        exit::Failure,
        input::{names::node_names, source::Source, values::pair},
        terminal::Screen,
    },
    wire::{DrainRequest, Mode, NodeName},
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

    /// A label to find the drain by; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = pair, help_heading = "The request")]
    labels: Vec<(String, String)>,

    #[command(flatten)]
    fields: NewDrainFlags,

    #[command(flatten)]
    kubectl: KubectlFlags,
}

impl RequestFlags {
    /// The defaults that depend on the mode are not written out, so that a saved request works in either mode.
    pub fn read(self, needed_mode: Option<Mode>, screen: &Screen) -> Result<DrainRequest, Failure> {
        if [&self.file, &self.nodes_from].iter().all(|source| matches!(source, Some(Source::Stdin))) {
            return Err(Failure::usage("-f and --nodes-from cannot both read standard input"));
        }
        let RequestFile { mut request, names_its_mode } = match &self.file {
            Some(source) => source.parse(file::parse)?,
            None => RequestFile::default(),
        };
        let nodes = self.named_nodes()?;
        if !nodes.is_empty() || self.fields.has("selector") {
            request.nodes = nodes;
            request.selector = None;
        }
        request.labels.extend(self.labels);
        self.kubectl.apply(&mut request, screen)?;
        let mut request = self.fields.applied_to(&request)?;
        match needed_mode {
            Some(needed) if needed != request.mode && self.fields.has("mode") => {
                return Err(Failure::usage("--exec works on a rolling drain: leave --mode out"));
            }
            Some(needed) if needed != request.mode && names_its_mode => {
                return Err(Failure::usage("--exec works on a rolling drain, and the file has mode: retire")
                    .and("Change that or add --mode=rolling, and check how many nodes its max_parallel takes out."));
            }
            Some(needed) => request.mode = needed,
            None => {}
        }
        Ok(request.validated()?)
    }

    fn named_nodes(&self) -> Result<Vec<NodeName>, Failure> {
        let mut nodes = Vec::new();
        if !self.nodes.is_empty() {
            // A quoted `$(kubectl get nodes ...)` arrives as one argument with many names.
            nodes = node_names(&self.nodes.join("\n")).map_err(Failure::usage)?;
        }
        if let Some(source) = &self.nodes_from {
            nodes.extend(source.parse(node_names)?);
        }
        Ok(nodes)
    }
}

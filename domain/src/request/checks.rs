//! The rules for a request's values that need no look at the cluster.

use std::collections::HashSet;

use super::{
    choices::{OnConflict, OnTimeout},
    declaration::{Amendment, DrainRequest},
};
use crate::{names::NodeName, selector::label_key};

pub const MOST_NODES: usize = 10_000;
const LONGEST_REASON: usize = 4096;
const MOST_LABELS: usize = 64;
const LONGEST_LABEL: usize = 1024;
const LONGEST_NAME: usize = 253;

/// A field whose value cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidField {
    pub field: String,
    pub problem: String,
}

impl InvalidField {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }
}

impl DrainRequest {
    /// The field whose value only an admin may ask for, if there is one.
    pub fn privileged_field(&self) -> Option<&'static str> {
        if self.on_timeout == OnTimeout::Force {
            Some("on_timeout: force")
        } else if self.on_conflict == OnConflict::TakeOver {
            Some("on_conflict: take_over")
        } else {
            None
        }
    }

    /// The request as it is recorded: validated, and with the defaults of its mode written out.
    pub fn checked(self) -> Result<Self, InvalidField> {
        Ok(self.validated()?.with_mode_defaults())
    }

    /// Trims the names, drops repeated nodes, and refuses a value that breaks a rule.
    pub fn validated(mut self) -> Result<Self, InvalidField> {
        let mut listed = HashSet::new();
        let names = self.nodes.iter().map(|name| NodeName::from(name.trim()));
        self.nodes = names.filter(|name| listed.insert(name.clone())).collect();
        match (self.nodes.len(), &self.selector) {
            (0, None) => return Err(InvalidField::new("nodes", "give at least one node, or a selector")),
            (1.., Some(_)) => return Err(InvalidField::new("selector", "give either nodes or a selector, not both")),
            (count, _) if count > MOST_NODES => {
                return Err(InvalidField::new("nodes", format!("a drain takes at most {MOST_NODES} nodes")));
            }
            _ => {}
        }
        for name in &self.nodes {
            check_text("nodes", name, LONGEST_NAME)?;
        }
        check_reason(self.reason.as_deref())?;
        if self.labels.len() > MOST_LABELS {
            return Err(InvalidField::new("labels", format!("a drain takes at most {MOST_LABELS} labels")));
        }
        for text in self.labels.iter().flat_map(|(key, value)| [key, value]) {
            check_text("labels", text, LONGEST_LABEL)?;
        }
        if self.parallel().of(100) == 0 {
            return Err(InvalidField::new("max_parallel", "with zero, no node would ever start"));
        }
        if let Some(key) = &self.one_at_a_time_by {
            let invalid = || InvalidField::new("one_at_a_time_by", "is not a label's key");
            self.one_at_a_time_by = Some(label_key(key.trim()).ok_or_else(invalid)?);
        }
        Ok(self)
    }
}

impl Amendment {
    pub fn applied_to(&self, request: &DrainRequest) -> Result<DrainRequest, InvalidField> {
        let mut request = request.clone();
        self.apply_to(&mut request);
        request.checked()
    }
}

pub fn check_reason(reason: Option<&str>) -> Result<(), InvalidField> {
    check_text("reason", reason.unwrap_or_default(), LONGEST_REASON)
}

/// Postgres cannot store a NUL character, so text with one is refused here.
fn check_text(field: &str, text: &str, longest: usize) -> Result<(), InvalidField> {
    if text.len() > longest {
        Err(InvalidField::new(field, format!("is longer than {longest} bytes")))
    } else if text.contains('\0') {
        Err(InvalidField::new(field, "contains a NUL character"))
    } else {
        Ok(())
    }
}

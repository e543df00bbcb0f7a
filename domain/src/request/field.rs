//! A request's field as data, from which the command line makes a flag.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use strum::VariantNames;

use super::choices::{Mode, OnConflict, OnFailure, OnTimeout, PodAction, ReplaceFirst};
use crate::{
    amount::{Amount, Percent},
    duration::Duration,
    names::{ClusterName, Name, NodeName},
    selector::SelectorText,
};

#[derive(Clone, Debug)]
pub struct Field {
    /// The field that holds this one, such as `pods`.
    pub parent: Option<&'static str>,
    pub name: &'static str,
    pub description: &'static str,
    pub kind: FieldKind,
    /// What help text calls its value, such as `TIME`.
    pub value_name: &'static str,
    /// Whether it can be changed while the drain is active.
    pub is_changeable: bool,
    pub default: Value,
    /// Set only where it differs from `default`.
    pub default_if_rolling: Option<Value>,
    /// Refuses a value that the field's type cannot hold.
    pub check: fn(&Value) -> Result<(), serde_json::Error>,
}

/// How a field's value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Switch,
    Number,
    Duration,
    /// Text with no spaces around it, such as a name or a selector.
    Term,
    /// Text that is kept exactly as it is given.
    Prose,
    Choice(&'static [&'static str]),
    /// Several terms.
    List,
    Map,
}

/// A type that a field may have.
pub trait FieldType: Serialize + DeserializeOwned {
    /// What a caller gives to set the field: `T` for an `Option<T>`, and otherwise the type itself.
    type Given;
    const KIND: FieldKind;
    const VALUE_NAME: &'static str;
}

macro_rules! field_types {
    ($($type:ty: $kind:expr, $value_name:literal;)*) => {
        $(impl FieldType for $type {
            type Given = Self;
            const KIND: FieldKind = $kind;
            const VALUE_NAME: &'static str = $value_name;
        })*
    };
}

field_types! {
    bool: FieldKind::Switch, "BOOL";
    u32: FieldKind::Number, "COUNT";
    Duration: FieldKind::Duration, "TIME";
    String: FieldKind::Prose, "TEXT";
    Amount: FieldKind::Term, "AMOUNT";
    Percent: FieldKind::Term, "SHARE";
    SelectorText: FieldKind::Term, "SELECTOR";
    Name: FieldKind::Term, "NAME";
    ClusterName: FieldKind::Term, "NAME";
    Vec<NodeName>: FieldKind::List, "NODE";
    BTreeMap<String, String>: FieldKind::Map, "KEY=VALUE";
    Mode: FieldKind::Choice(Mode::VARIANTS), "MODE";
    OnTimeout: FieldKind::Choice(OnTimeout::VARIANTS), "ACTION";
    OnFailure: FieldKind::Choice(OnFailure::VARIANTS), "ACTION";
    OnConflict: FieldKind::Choice(OnConflict::VARIANTS), "ACTION";
    PodAction: FieldKind::Choice(PodAction::VARIANTS), "ACTION";
    ReplaceFirst: FieldKind::Choice(ReplaceFirst::VARIANTS), "WHEN";
}

impl<T: FieldType> FieldType for Option<T> {
    type Given = T;
    const KIND: FieldKind = T::KIND;
    const VALUE_NAME: &'static str = T::VALUE_NAME;
}

impl Field {
    pub(super) fn new<T: FieldType>(name: &'static str, description: &'static str, default: &T) -> Self {
        Self {
            parent: None,
            name,
            description: description.trim(),
            kind: T::KIND,
            value_name: T::VALUE_NAME,
            is_changeable: false,
            default: json!(default),
            default_if_rolling: None,
            check: |value| <T as Deserialize>::deserialize(value).map(drop),
        }
    }

    pub(super) fn changeable(self) -> Self {
        Self { is_changeable: true, ..self }
    }

    pub(super) fn inside(self, parent: &'static str) -> Self {
        Self { parent: Some(parent), ..self }
    }

    /// Its name as errors give it, such as `pods.job`.
    pub fn path(&self) -> String {
        match self.parent {
            Some(parent) => format!("{parent}.{}", self.name),
            None => self.name.into(),
        }
    }

    /// Such as `30m`, or `10; 1 if rolling`. A field that is empty by default has none.
    pub fn default_text(&self) -> Option<String> {
        let default = as_text(&self.default)?;
        Some(match self.default_if_rolling.as_ref().and_then(as_text) {
            Some(rolling) => format!("{default}; {rolling} if rolling"),
            None => default,
        })
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

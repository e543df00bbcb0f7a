//! Labels, and the selectors that match them.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::names::Name;

const LONGEST_SELECTOR: usize = 16 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<[(Name, Name)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Name> {
        self.0.iter().find(|(known, _)| &**known == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Name, Name)> {
        self.0.iter().cloned()
    }

    pub fn without(&self, key: &str) -> Self {
        self.iter().filter(|(known, _)| &**known != key).collect()
    }

    pub fn with(&self, key: &str, value: Name) -> Self {
        self.without(key).iter().chain([(key.into(), value)]).collect()
    }
}

impl<K: Into<Name>, V: Into<Name>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    In(Vec<Name>),
    NotIn(Vec<Name>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: Name,
    pub test: Test,
}

impl Requirement {
    pub fn accepts(&self, value: Option<&str>) -> bool {
        let among = |values: &[Name]| values.iter().any(|listed| Some(&**listed) == value);
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match &self.test {
            Test::In(values) => among(values),
            Test::NotIn(values) => !among(values),
            Test::Exists => value.is_some(),
            Test::Absent => value.is_none(),
            Test::Above(bound) => number().is_some_and(|number| number > *bound),
            Test::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

/// Requirements that must all hold. With none, it matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Requirement>);

impl Selector {
    pub fn equal_to(labels: &Labels) -> Self {
        Self(
            labels
                .iter()
                .map(|(key, value)| Requirement { key, test: Test::In(vec![value]) })
                .collect(),
        )
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.accepts(labels.get(&requirement.key).map(|value| &**value)))
    }

    pub fn mentions(&self, key: &str) -> bool {
        self.0.iter().any(|requirement| &*requirement.key == key)
    }
}

/// A label selector as kubectl takes it, such as `pool=old,zone in (a,b),!spot`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, example = "pool=old")]
pub struct SelectorText(Arc<(String, Selector)>);

impl SelectorText {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.1.matches(labels)
    }

    /// The alternatives that together match what this selector does not. Kubernetes has no way to match a label that
    /// is compared with a number and is not one, so they leave that case out.
    pub fn complement(&self) -> Vec<Selector> {
        let opposites = |Requirement { key, test }: &Requirement| {
            let tests = match test {
                Test::In(values) => vec![Test::NotIn(values.clone())],
                Test::NotIn(values) => vec![Test::In(values.clone())],
                Test::Exists => vec![Test::Absent],
                Test::Absent => vec![Test::Exists],
                Test::Above(bound) => vec![Test::Absent, Test::Below(bound.saturating_add(1))],
                Test::Below(bound) => vec![Test::Absent, Test::Above(bound.saturating_sub(1))],
            };
            let key = key.clone();
            tests.into_iter().map(move |test| Selector(vec![Requirement { key: key.clone(), test }]))
        };
        self.0.1.0.iter().flat_map(opposites).collect()
    }
}

impl FromStr for SelectorText {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() {
            return Err("the selector is empty, and would match everything".into());
        }
        if text.len() > LONGEST_SELECTOR {
            return Err(format!("the selector is longer than {LONGEST_SELECTOR} bytes"));
        }
        let mut in_list = false;
        let terms = text.split(|letter| {
            in_list = (in_list || letter == '(') && letter != ')';
            letter == ',' && !in_list
        });
        let requirements = terms.map(str::trim).map(|term| {
            requirement(term).ok_or_else(|| {
                format!("{term:?} is not a term such as key=value, key!=value, key in (a,b), key or !key")
            })
        });
        Ok(Self(Arc::new((text.into(), Selector(requirements.collect::<Result<_, _>>()?)))))
    }
}

impl fmt::Display for SelectorText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.0)
    }
}

text_form!(SelectorText);

fn requirement(term: &str) -> Option<Requirement> {
    if let Some(key) = term.strip_prefix('!') {
        return Some(Requirement { key: label_key(key.trim())?, test: Test::Absent });
    }
    let (key, rest) = term.split_at(term.find(|letter| !is_word(letter) && letter != '/').unwrap_or(term.len()));
    let rest = rest.trim();
    let list = |text: &str| -> Option<Vec<Name>> {
        text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(label_value).collect()
    };
    let test = if rest.is_empty() {
        Test::Exists
    } else if let Some(value) = rest.strip_prefix("==").or_else(|| rest.strip_prefix('=')) {
        Test::In(vec![label_value(value)?])
    } else if let Some(value) = rest.strip_prefix("!=") {
        Test::NotIn(vec![label_value(value)?])
    } else if let Some(bound) = rest.strip_prefix('>') {
        Test::Above(bound.trim().parse().ok()?)
    } else if let Some(bound) = rest.strip_prefix('<') {
        Test::Below(bound.trim().parse().ok()?)
    } else if let Some(values) = rest.strip_prefix("notin") {
        Test::NotIn(list(values)?)
    } else {
        Test::In(list(rest.strip_prefix("in")?)?)
    };
    Some(Requirement { key: label_key(key)?, test })
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_.".contains(letter)
}

pub fn label_key(text: &str) -> Option<Name> {
    let is_part = |part: &str| !part.is_empty() && part.len() <= 253 && part.chars().all(is_word);
    text.splitn(2, '/').all(is_part).then(|| text.into())
}

fn label_value(text: &str) -> Option<Name> {
    let text = text.trim();
    text.chars().all(is_word).then(|| text.into())
}

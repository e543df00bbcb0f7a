//! Label selectors, as people type them.

use std::collections::BTreeMap;

use proptest::{collection, prelude::*, sample::select};
use serde_json::{from_value, json};

use crate::{
    scenario::seeded,
    selector::{Labels, SelectorText},
};

// Few keys and values, so that terms often meet labels. Some keys look like operators.
const KEYS: &[&str] = &["pool", "example.com/zone", "in", "notin-use"];
const VALUES: &[&str] = &["1", "20", "old", "a.b_c-d"];
const OPERATORS: &[&str] = &["=", "==", "!=", "in", "notin", ">", "<", "!", ""];

#[derive(Debug)]
struct Term {
    key: &'static str,
    operator: &'static str,
    values: [&'static str; 2],
}

impl Term {
    fn written(&self, gap: &str) -> String {
        let Self { key, operator, values: [first, second] } = *self;
        match operator {
            "" | "!" => format!("{operator}{gap}{key}"),
            "in" | "notin" => format!("{key} {operator}{gap}({gap}{first}{gap},{gap}{second}{gap})"),
            ">" | "<" => format!("{key}{gap}{operator}{gap}10"),
            _ => format!("{key}{gap}{operator}{gap}{first}"),
        }
    }

    fn holds(&self, labels: &BTreeMap<&str, &str>) -> bool {
        let value = labels.get(self.key).copied();
        match self.operator {
            "" => value.is_some(),
            "!" => value.is_none(),
            "in" => value.is_some_and(|value| self.values.contains(&value)),
            "notin" => value.is_none_or(|value| !self.values.contains(&value)),
            ">" => value == Some("20"),
            "<" => value == Some("1"),
            "!=" => value != Some(self.values[0]),
            _ => value == Some(self.values[0]),
        }
    }
}

fn terms() -> impl Strategy<Value = Vec<Term>> {
    let parts = (select(KEYS), select(OPERATORS), [select(VALUES), select(VALUES)]);
    collection::vec(parts.prop_map(|(key, operator, values)| Term { key, operator, values }), 1..=3)
}

fn written(terms: &[Term], gap: &str) -> String {
    terms
        .iter()
        .map(|term| format!("{gap}{}{gap}", term.written(gap)))
        .collect::<Vec<_>>()
        .join(",")
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_selector_matches_when_all_its_terms_hold_however_it_is_spaced(
        terms in terms(),
        labels in collection::btree_map(select(KEYS), select(VALUES), 0..=3),
        gap in "[ \t\r\n]{0,2}",
    ) {
        let selector: SelectorText = written(&terms, &gap).parse().unwrap();
        let expected = terms.iter().all(|term| term.holds(&labels));
        prop_assert_eq!(selector.matches(&Labels::from_iter(labels)), expected);
    }

    #[test]
    fn a_selector_survives_json(terms in terms(), gap in " ?") {
        let selector: SelectorText = written(&terms, &gap).parse().unwrap();
        prop_assert_eq!(from_value::<SelectorText>(json!(selector)).unwrap(), selector);
    }

    #[test]
    fn any_text_is_explained_or_kept_as_typed(text in "(in|notin|[a1/ ,()!=<>é\\x00]){0,8}|.{0,12}") {
        match text.parse::<SelectorText>() {
            Ok(selector) => {
                prop_assert_eq!(selector.to_string(), text.trim());
                prop_assert!(!text.contains('\0'), "Postgres could not store it");
            }
            Err(error) => prop_assert!(error.contains("is not a term") || error.contains("is empty")),
        }
    }
}

#[test]
fn a_broken_selector_is_refused_rather_than_widened() {
    for text in ["", " ", ",", "a=b,", "=b", "!", "a b", "a=b=c", "a in b", "a in (b", "a in (b))", "a>b", "a/b/c"] {
        assert!(text.parse::<SelectorText>().is_err(), "{text:?}");
    }
}

//! The values of flags.

use serde::de::{DeserializeOwned, IntoDeserializer, value};

/// An enum's variant, by its name in the API.
pub fn named<T: DeserializeOwned>(text: &str) -> Result<T, value::Error> {
    T::deserialize(text.trim().replace('-', "_").into_deserializer())
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()));
    pair.filter(|(key, _)| !key.is_empty()).ok_or("a label is KEY=VALUE")
}

/// A boolean as Go reads it.
pub fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err("it is true or false"),
    }
}

/// A filter's value.
pub fn trimmed<T: for<'a> From<&'a str>>(text: Option<String>) -> Option<T> {
    text.map(|text| text.trim().into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::wire::OnConflict;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_label_reads_back_whatever_surrounds_its_parts(
            key in "[a-z./]{0,5}",
            value in "[a-zé=]{0,5}",
            gap in "[ \t\r]{0,2}",
        ) {
            let expected = (!key.is_empty()).then(|| (key.clone(), value.clone()));
            prop_assert_eq!(pair(&format!("{gap}{key}{gap}={gap}{value}{gap}")).ok(), expected);
            prop_assert!(pair(&key).is_err());
        }

        #[test]
        fn any_text_names_its_choice_or_is_told_the_choices(text in " ?(fail|take[-_ ]over)\r?|.{0,12}") {
            match (named::<OnConflict>(&text), text.trim()) {
                (Ok(OnConflict::Fail), "fail") | (Ok(OnConflict::TakeOver), "take-over" | "take_over") => {}
                (Ok(_), _) | (_, "fail" | "take-over" | "take_over") => prop_assert!(false),
                (Err(error), _) => prop_assert!(error.to_string().contains("attach")),
            }
        }

        #[test]
        fn a_switch_is_one_of_gos_words_or_an_error(
            on in "(?i-u) ?(true|t|1)\r?",
            off in "(?i-u) ?(false|f|0)\r?",
            other in "[^tTfF01]{0,8}",
        ) {
            prop_assert_eq!([on, off, other].map(|text| switch(&text).ok()), [Some(true), Some(false), None]);
        }
    }
}

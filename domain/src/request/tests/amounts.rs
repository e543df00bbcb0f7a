//! Counts and shares, as people type them.

use proptest::prelude::*;
use serde_json::{from_value, json};

use crate::{
    amount::{Amount, Percent},
    scenario::seeded,
};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_share_reads_the_same_with_spaces(share in 0..=100u8, gap in "[ \t\r\n]{0,2}") {
        let typed: Percent = format!("{gap}{share}{gap}%{gap}").parse().unwrap();
        prop_assert_eq!(typed.to_string(), format!("{share}%"));
    }

    #[test]
    fn a_share_is_rounded_up(share in 0..=100usize, whole in 0..10_000usize) {
        let part = format!("{share}%").parse::<Percent>().unwrap().of(whole);
        prop_assert!((share * whole..share * whole + 100).contains(&(part * 100)));
    }

    #[test]
    fn a_share_above_the_whole_is_refused(share in 101..1000u32) {
        let text = format!("{share}%");
        prop_assert!(text.parse::<Percent>().is_err() && text.parse::<Amount>().is_err());
    }

    #[test]
    fn a_count_may_be_a_number_or_text(count: u32, gap in "[ \t\r\n]{0,2}") {
        for written in [json!(count), json!(format!("{gap}{count}{gap}"))] {
            prop_assert_eq!(from_value::<Amount>(written).unwrap(), Amount::Count(count));
        }
    }

    #[test]
    fn any_text_is_quoted_in_an_error_or_survives_json(text in "[0-9]{1,3}%?|[-+0-9.% ]{0,12}|.{0,12}") {
        match text.parse::<Amount>() {
            Ok(amount) => prop_assert_eq!(from_value::<Amount>(json!(amount)).unwrap(), amount),
            Err(error) => {
                let quoted = format!("{text:?}");
                prop_assert!(error.contains(&quoted));
            }
        }
    }
}

#[test]
fn an_amount_is_whole_and_not_negative() {
    for wrong in [json!(-1), json!(1.5), json!("12.5%"), json!("-1%"), json!("%"), json!(true), json!([1])] {
        assert!(from_value::<Amount>(wrong.clone()).is_err(), "{wrong}");
    }
}

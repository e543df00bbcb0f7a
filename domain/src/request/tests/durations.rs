//! Durations, as people type them.

use proptest::prelude::*;
use serde_json::{from_value, json};

use crate::{duration::Duration, scenario::seeded};

const YEAR_MILLIS: i64 = 365 * 24 * 3600 * 1000;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_duration_survives_json(millis in prop_oneof![0..5000i64, 0..=YEAR_MILLIS]) {
        let duration = Duration::millis(millis);
        prop_assert_eq!(from_value::<Duration>(json!(duration)).unwrap(), duration);
    }

    #[test]
    fn units_add_up_with_or_without_spaces(
        (hours, minutes, seconds) in (0..100i64, 0..100i64, 0..100i64),
        gap in " ?",
        edge in "[ \t\r\n]{0,2}",
    ) {
        let typed = format!("{edge}{hours}h{gap}{minutes}m{gap}{seconds}s{edge}");
        prop_assert_eq!(typed.parse(), Ok(Duration::seconds(hours * 3600 + minutes * 60 + seconds)));
    }

    #[test]
    fn any_text_is_quoted_in_an_error_or_within_a_year(text in "-?([0-9]{1,20}(\\.[0-9]{1,12})?[dhms]){1,2}|.{0,12}") {
        match text.parse::<Duration>() {
            Ok(duration) => prop_assert!((Duration::ZERO..=Duration::millis(YEAR_MILLIS)).contains(&duration)),
            Err(error) => {
                let quoted = format!("{text:?}");
                prop_assert!(error.contains(&quoted));
            }
        }
    }
}

#[test]
fn only_zero_needs_no_unit() {
    assert_eq!(" 0 ".parse(), Ok(Duration::ZERO));
    assert_eq!(Duration::ZERO.to_string(), "0s");
    assert!("30".parse::<Duration>().is_err());
}

#[test]
fn a_day_is_24_hours_and_a_month_has_no_length() {
    assert_eq!("2d 1h".parse(), Ok(Duration::seconds(49 * 3600)));
    assert!("1mo".parse::<Duration>().is_err());
}

#[test]
fn a_refusal_says_what_is_wrong() {
    for (text, problem) in [("-1s", "negative"), ("8761h", "longer than a year"), ("soon", "such as 90s")] {
        assert!(text.parse::<Duration>().unwrap_err().contains(problem), "{text}");
    }
}

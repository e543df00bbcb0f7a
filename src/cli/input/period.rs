//! Times as people type them. Days and months are in UTC, so a query gives the same result in every time zone.

use jiff::{Span, Timestamp, ToSpan, civil::Date, tz::TimeZone};

use crate::cli::exit::Failure;

const FORMS: &str = "write 2027-03-01, 2027-03, 2027-03-01T14:00:00Z, or a time ago such as 24h or 7d";

#[derive(clap::Args)]
#[command(next_help_heading = "When: 2027-03-01 or 2027-03 in UTC, RFC 3339, or a time ago such as 24h")]
pub struct Period {
    /// From this time on
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, Timestamp::now()))]
    since: Option<Timestamp>,

    /// Before this time; a day or a month means its start
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, Timestamp::now()))]
    until: Option<Timestamp>,

    /// In this day or month
    #[arg(long, value_name = "DATE", conflicts_with_all = ["since", "until"], value_parser = day_or_month)]
    during: Option<(Timestamp, Timestamp)>,
}

impl Period {
    pub fn bounds(&self) -> Result<(Option<Timestamp>, Option<Timestamp>), Failure> {
        match (self.during, self.since, self.until) {
            (Some((start, end)), ..) => Ok((Some(start), Some(end))),
            (_, Some(since), Some(until)) if since >= until => {
                Err(Failure::usage("--since is not before --until; for one day or month, use --during"))
            }
            (_, since, until) => Ok((since, until)),
        }
    }
}

fn moment(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    let text = text.trim();
    if let Ok(time) = text.parse().or_else(|_| day_or_month(text).map(|(start, _)| start)) {
        return Ok(time);
    }
    if text.contains(':') {
        return Err("a time of day needs its date and its offset, as in 2027-03-01T14:00:00Z or ...+01:00".into());
    }
    if text.split(['/', '.', '-']).count() == 3 {
        return Err(format!("that is no date, or its day and month could be swapped: {FORMS}"));
    }
    let ago = text.parse::<Span>().and_then(|span| now.to_zoned(TimeZone::UTC).checked_sub(span.abs()));
    ago.map(|time| time.timestamp()).map_err(|_| FORMS.into())
}

fn day_or_month(text: &str) -> Result<(Timestamp, Timestamp), &'static str> {
    let bounds = || {
        let (first, length) = match text.trim().split(['-', '/']).collect::<Vec<_>>()[..] {
            [year, month] if year.len() == 4 => ((year, month, "1"), 1.month()),
            [year, month, day] if year.len() == 4 => ((year, month, day), 1.day()),
            _ => return None,
        };
        let first = Date::new(first.0.parse().ok()?, first.1.parse().ok()?, first.2.parse().ok()?).ok()?;
        let start = first.to_zoned(TimeZone::UTC).ok()?;
        Some((start.timestamp(), start.checked_add(length).ok()?.timestamp()))
    };
    bounds().ok_or("write a day as 2027-03-01, and a month as 2027-03")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_time_lies_in_its_day_and_month_and_reads_back(second in 0..4_000_000_000_i64, hours in 0..9999_i64) {
            let time = Timestamp::from_second(second).unwrap();
            for form in ["%Y-%m-%d", "%Y-%m", " %Y/%-m/%-d\r"] {
                let text = time.strftime(form).to_string();
                let (start, end) = day_or_month(&text).unwrap();
                prop_assert!((start..end).contains(&time));
                prop_assert_eq!(moment(&text, time), Ok(start));
            }
            prop_assert_eq!(moment(&time.to_string(), Timestamp::MIN), Ok(time));
            for ago in [format!("{hours}h"), format!("{hours} hours ago")] {
                prop_assert_eq!(moment(&ago, time), Ok(time - hours.hours()));
            }
        }

        #[test]
        fn any_text_gives_a_time_or_shows_how_to_write_one(
            text in "[0-9]{4}([-/][-+]?[0-9]{1,3}){1,2}|9999-12(-31)?|-?[0-9]{1,20}(y|mo|w|d|h)|.{0,12}",
        ) {
            prop_assert!(moment(&text, Timestamp::UNIX_EPOCH).err().is_none_or(|error| error.contains("2027-03-01")));
        }
    }

    #[test]
    fn an_ambiguous_time_is_not_guessed() {
        for text in ["01/02/2027", "1.2.27", "03-01-2027", "2027-03-01 14:00", "14:00:00", "March", "7", "2027-02-30"] {
            assert!(moment(text, Timestamp::UNIX_EPOCH).unwrap_err().contains("2027-03-01"), "{text}");
        }
    }
}

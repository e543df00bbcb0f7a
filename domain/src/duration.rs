//! Durations as people write them: `90s`, `5m`, `1h30m`, `2d`.

use std::{fmt, ops::Add, str::FromStr};

use jiff::{
    SignedDuration, Span, SpanRelativeTo, Timestamp,
    fmt::friendly::{Designator, Spacing, SpanPrinter},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A duration such as `90s`, `5m` or `1h30m`, of at most a year.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, example = "1h30m")]
pub struct Duration(SignedDuration);

impl Duration {
    pub const ZERO: Self = Self::seconds(0);
    /// The longest duration that is accepted in text.
    pub const LONGEST: Self = Self::seconds(365 * 24 * 3600);

    pub const fn seconds(seconds: i64) -> Self {
        Self(SignedDuration::from_secs(seconds))
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn millis(millis: i64) -> Self {
        Self(SignedDuration::from_millis(millis))
    }

    /// Zero if `to` is before `from`, which can happen after the clock was set back.
    pub fn between(from: Timestamp, to: Timestamp) -> Self {
        Self(to.duration_since(from).max(SignedDuration::ZERO))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0).max(SignedDuration::ZERO))
    }

    /// Whole seconds, rounded up.
    pub fn as_seconds(self) -> i64 {
        self.0.as_secs() + i64::from(self.0.subsec_nanos() > 0)
    }

    pub fn as_std(self) -> std::time::Duration {
        self.0.unsigned_abs()
    }
}

impl Add<Duration> for Timestamp {
    type Output = Timestamp;

    fn add(self, duration: Duration) -> Timestamp {
        self.checked_add(duration.0)
            .unwrap_or(if duration.0.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text
            .trim()
            .parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        {
            Ok(duration) if duration.is_negative() => Err(format!("{text:?} is negative")),
            Ok(duration) if duration > Self::LONGEST.0 => Err(format!("{text:?} is longer than a year")),
            Ok(duration) => Ok(Self(duration)),
            Err(_) if text.trim() == "0" => Ok(Self::ZERO),
            Err(_) => Err(format!("{text:?} is not a duration such as 90s, 5m, 1h30m or 2d")),
        }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(
            &SpanPrinter::new()
                .designator(Designator::Compact)
                .spacing(Spacing::None)
                .duration_to_string(&self.0),
        )
    }
}

text_form!(Duration);

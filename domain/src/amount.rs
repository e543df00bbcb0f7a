//! A number of things, given as a count or as a share of a whole.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

/// A share from `0%` to `100%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, example = "50%")]
pub struct Percent(u8);

impl Percent {
    pub const NONE: Self = Self(0);
    pub const HALF: Self = Self(50);
    pub const ALL: Self = Self(100);

    /// This share of `whole`, rounded up as Kubernetes does.
    pub fn of(self, whole: usize) -> usize {
        (whole * usize::from(self.0)).div_ceil(100)
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = text.trim().strip_suffix('%').and_then(|digits| digits.trim().parse().ok());
        share
            .filter(|share| *share <= 100)
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a share from 0% to 100%"))
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

text_form!(Percent);

/// A number such as `3`, or a share such as `"25%"`, which is rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Amount {
    Count(u32),
    Share(Percent),
}

impl Amount {
    pub fn of(self, whole: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Share(share) => share.of(whole),
        }
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.trim().parse().map(Self::Count);
        count
            .or_else(|_| text.parse().map(Self::Share))
            .map_err(|_| format!("{text:?} is neither a whole number nor a share from 0% to 100%"))
    }
}

// Not derived, because an untagged enum's error would not say what is wrong with the value.
impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}

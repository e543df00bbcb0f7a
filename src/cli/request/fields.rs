//! One flag for each field of a request. The flags, their help and their defaults come from the fields' declaration.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    cli::{
        exit::{Failure, flag_for, long_name},
        input::values::switch,
    },
    wire::{Amendment, DrainRequest, Field, FieldKind},
};

/// `RequestFlags` declares the arguments for these fields itself.
const DECLARED_ELSEWHERE: [&str; 2] = ["nodes", "labels"];
/// Its flag also takes the forms of `kubectl drain --grace-period`.
const GRACE_PERIOD: &str = "grace_period";

/// The flags that were given, each with its value as JSON.
pub struct FieldFlags<const ONLY_CHANGEABLE: bool>(Vec<(Field, Value)>);

pub type NewDrainFlags = FieldFlags<false>;
pub type ChangeFlags = FieldFlags<true>;

impl<const ONLY_CHANGEABLE: bool> FieldFlags<ONLY_CHANGEABLE> {
    fn fields() -> impl Iterator<Item = Field> {
        let has_flag = |field: &Field| !DECLARED_ELSEWHERE.contains(&field.name);
        DrainRequest::fields()
            .into_iter()
            .filter(has_flag)
            .filter(|field| field.is_changeable || !ONLY_CHANGEABLE)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(field, _)| field.name == name)
    }

    /// `base`, with the values of the flags in place of its own.
    pub fn applied_to<T: Serialize + DeserializeOwned>(&self, base: &T) -> Result<T, Failure> {
        let mut fields = json!(base);
        for (field, value) in &self.0 {
            match field.parent {
                Some(parent) => fields[parent][field.name] = value.clone(),
                None => fields[field.name] = value.clone(),
            }
        }
        serde_json::from_value(fields).map_err(Failure::usage)
    }
}

impl ChangeFlags {
    pub fn amendment(&self) -> Result<Amendment, Failure> {
        if let Some((field, _)) = self.0.iter().find(|(_, value)| value.is_null()) {
            return Err(Failure::usage(format!("a running drain's --{} can be set, but not unset", long_name(field))));
        }
        if self.0.is_empty() {
            return Err(Failure::usage("nothing to change: give a flag such as --timeout or --max-parallel"));
        }
        self.applied_to(&Amendment::default())
    }
}

impl<const ONLY_CHANGEABLE: bool> Args for FieldFlags<ONLY_CHANGEABLE> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::fields().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const ONLY_CHANGEABLE: bool> FromArgMatches for FieldFlags<ONLY_CHANGEABLE> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |field: Field| matches.get_one::<Value>(field.name).map(|value| (field, value.clone()));
        Ok(Self(Self::fields().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn flag(field: Field) -> Arg {
    let flag = Arg::new(field.name)
        .long(long_name(&field))
        .value_name(field.value_name)
        .help(help(&field))
        .help_heading(heading(&field));
    let flag = match (field.name, field.kind) {
        ("selector", _) => flag.short('l'),
        (GRACE_PERIOD, _) => flag.allow_negative_numbers(true),
        (_, FieldKind::Switch) => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
        _ => flag,
    };
    flag.value_parser(move |text: &str| parse(&field, text))
}

fn heading(field: &Field) -> &'static str {
    match field {
        Field { parent: Some("pods"), .. } => "Pods that need a decision",
        Field { kind: FieldKind::Duration, .. } => "Times, such as 90s, 5m or 1h30m",
        Field { is_changeable: true, .. } => "Limits, and what to do when a node goes wrong",
        _ => "The request",
    }
}

fn help(field: &Field) -> String {
    // Every second part was in backticks. A field's name there becomes its flag.
    let parts = field.description.split('`').enumerate().map(|(place, part)| match flag_for(part) {
        Some(flag) if place % 2 == 1 => flag,
        _ => part.to_owned(),
    });
    let mut help = parts.collect::<String>().trim_end_matches('.').to_owned();
    if field.name == GRACE_PERIOD {
        help += ". A bare number is seconds, and -1 keeps the pod's own";
    }
    if let FieldKind::Choice(choices) = field.kind {
        help += &format!(" [one of: {}]", choices.join(", ").replace('_', "-"));
    }
    if let Some(default) = field.default_text() {
        help += &format!(" [default: {}]", default.replace('_', "-"));
    }
    help
}

fn parse(field: &Field, text: &str) -> Result<Value, String> {
    let term = text.trim();
    let value = match field.kind {
        _ if field.name == GRACE_PERIOD => match term.parse::<i64>() {
            Ok(..0) => Value::Null,
            Ok(seconds) => json!(format!("{seconds}s")),
            Err(_) => json!(term),
        },
        FieldKind::Switch => json!(switch(term)?),
        FieldKind::Number => json!(term.parse::<u64>().map_err(|_| "it is a whole number, from 0")?),
        FieldKind::Choice(_) => json!(term.replace('-', "_")),
        FieldKind::Duration | FieldKind::Term => json!(term),
        FieldKind::Prose => json!(text),
        FieldKind::List => term.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
        FieldKind::Map => serde_json::from_str(term).map_err(|error| error.to_string())?,
    };
    (field.check)(&value).map_err(|error| error.to_string())?;
    Ok(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::wire::{Amount, Duration, OnFailure, PodAction};

    fn given<const ONLY_CHANGEABLE: bool>(line: &[&str]) -> Result<FieldFlags<ONLY_CHANGEABLE>, clap::Error> {
        let command = FieldFlags::<ONLY_CHANGEABLE>::augment_args(Command::new("drain").no_binary_name(true));
        FieldFlags::from_arg_matches(&command.try_get_matches_from(line)?)
    }

    fn grace_period(text: &str) -> Result<Option<Duration>, clap::Error> {
        let base = DrainRequest { grace_period: Some(Duration::LONGEST), ..DrainRequest::default() };
        Ok(given::<false>(&[&format!("--grace-period={text}")])?
            .applied_to(&base)
            .unwrap()
            .grace_period)
    }

    #[test]
    fn a_flag_sets_its_field_and_the_other_fields_stay() {
        let line =
            ["--max-parallel", "3", "--on-failure=keep-cordon", "--job", " wait", "--reserve-capacity", "--reason= 7"];
        let base = DrainRequest { on_failure: OnFailure::Uncordon, max_failures: 2, ..DrainRequest::default() };
        let mut expected = DrainRequest {
            max_parallel: Some(Amount::Count(3)),
            on_failure: OnFailure::KeepCordon,
            reserve_capacity: true,
            reason: Some(" 7".into()),
            ..base.clone()
        };
        expected.pods.job = Some(PodAction::Wait);
        assert_eq!(given::<false>(&line).unwrap().applied_to(&base).unwrap(), expected);
    }

    #[test]
    fn every_flag_takes_the_default_that_its_help_shows() {
        let defaults = DrainRequest { nodes: vec!["a".into()], ..DrainRequest::default() };
        let with_default = |field: Field| {
            let help = help(&field);
            let default = help.split_once("[default: ")?.1.split([';', ']']).next()?;
            Some(format!("--{}={default}", long_name(&field)))
        };
        let line: Vec<_> = NewDrainFlags::fields().filter_map(with_default).collect();
        assert!(line.contains(&"--timeout=30m".into()));
        let flags = given::<false>(&line.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
        assert_eq!(Ok(flags.applied_to(&defaults).unwrap()), defaults.checked());
    }

    #[test]
    fn a_change_takes_only_changeable_fields_and_at_least_one() {
        let amendment = given::<true>(&["--timeout=1h"]).unwrap().amendment().unwrap();
        assert_eq!(amendment, Amendment { timeout: Some(Duration::minutes(60)), ..Amendment::default() });
        assert!(given::<true>(&["--mode=rolling"]).is_err());
        assert!(given::<true>(&[]).unwrap().amendment().is_err());
        assert!(given::<true>(&["--grace-period", "-1"]).unwrap().amendment().is_err());
    }

    #[test]
    fn a_wrong_value_is_refused_with_the_forms_that_would_do() {
        for (flag, advice) in [("--timeout=30", "1h30m"), ("--job=kill", "evict"), ("--max-failures=x", "whole number")]
        {
            let error = given::<false>(&[flag]).err().unwrap().to_string();
            assert!(error.contains(advice), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_bare_grace_period_is_seconds_and_a_negative_one_the_pods_own(seconds in -9..9999_i64) {
            let expected = (seconds >= 0).then(|| Duration::seconds(seconds));
            prop_assert_eq!(grace_period(&format!(" {seconds}\r")).unwrap(), expected);
        }

        #[test]
        fn any_text_gives_an_error_or_a_grace_period_that_reads_back(text in "[-+]?[0-9]{1,20}[hms]?|.{0,8}") {
            if let Ok(Some(period)) = grace_period(&text) {
                prop_assert_eq!(grace_period(&period.to_string()).unwrap(), Some(period));
            }
        }
    }
}

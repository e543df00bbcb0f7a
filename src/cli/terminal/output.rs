//! Tables for people, and JSON for scripts.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::screen::Screen;

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// The form of the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t = Format::Text, help_heading = "Output")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

impl Output {
    pub fn is_json(self) -> bool {
        self.output == Format::Json
    }

    pub fn show(self, screen: &Screen, value: &impl Serialize, text: impl FnOnce() -> Vec<String>) {
        match self.output {
            Format::Text => screen.print_all(text()),
            Format::Json => screen.print_json(&json!(value)),
        }
    }
}

/// Columns never get narrower, so rows can be printed as they arrive.
pub struct Table<const COLUMNS: usize> {
    widths: [usize; COLUMNS],
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new() -> Self {
        Self { widths: [0; COLUMNS] }
    }

    pub fn whole(headings: [&str; COLUMNS], rows: impl Iterator<Item = [String; COLUMNS]>) -> Vec<String> {
        Self::new().lines(&[headings.map(Into::into)].into_iter().chain(rows).collect::<Vec<_>>())
    }

    pub fn lines(&mut self, rows: &[[String; COLUMNS]]) -> Vec<String> {
        for row in rows {
            self.widths = std::array::from_fn(|column| self.widths[column].max(row[column].chars().count()));
        }
        let line = |row: &[String; COLUMNS]| {
            let cells: Vec<_> = row.iter().zip(self.widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            cells.join("  ").trim_end().to_owned()
        };
        rows.iter().map(line).collect()
    }
}

pub fn to_the_second(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

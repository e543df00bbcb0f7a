//! All output. Text passes through [`printable`] here, so no other module has to escape anything.

use std::{
    io::{self, IsTerminal, Write, stderr, stdout},
    sync::{Arc, OnceLock},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::{Timestamp, tz::TimeZone};

use crate::wire::Progress;

const BAR_WIDTH: usize = 30;

/// Results go to standard output; notes and, on a terminal, the progress bars go to standard error.
#[derive(Clone)]
pub struct Screen {
    bars: ProgressBar,
    is_only_stderr: bool,
    output_error: Arc<OnceLock<io::Error>>,
}

impl Screen {
    pub fn new() -> Self {
        let target = if stdout().is_terminal() { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        Self {
            bars: ProgressBar::with_draw_target(None, target).with_style(style("")),
            is_only_stderr: false,
            output_error: Arc::default(),
        }
    }

    /// A screen that prints everything to standard error, so that standard output has only JSON.
    pub fn only_stderr(&self) -> Self {
        Self { is_only_stderr: true, ..self.clone() }
    }

    /// Why results were lost, if any were.
    pub fn output_error(&self) -> Option<&io::Error> {
        self.output_error.get()
    }

    /// Use this when other programs write to the terminal too.
    pub fn hide_bars(&self) {
        self.bars.set_draw_target(ProgressDrawTarget::hidden());
    }

    pub fn has_bars(&self) -> bool {
        !self.bars.is_hidden()
    }

    pub fn print(&self, line: &str) {
        if self.is_only_stderr {
            self.note(line);
        } else if let Err(error) = self.write(stdout(), line) {
            self.output_error.get_or_init(|| error);
        }
    }

    pub fn print_all(&self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        for line in lines {
            self.print(line.as_ref());
        }
    }

    /// Characters that a terminal would act on are escaped, not removed, so a parser gets the same text back.
    pub fn print_json(&self, value: &serde_json::Value) {
        self.print_all(format!("{value:#}").lines().map(escaped));
    }

    /// Prints a line with its time of day.
    pub fn record(&self, time: Timestamp, line: &str) {
        self.print(&format!("{} {line}", time.to_zoned(TimeZone::system()).strftime("%H:%M:%S")));
    }

    pub fn note(&self, line: &str) {
        let _ = self.write(stderr(), line);
    }

    fn write(&self, mut stream: impl Write, line: &str) -> io::Result<()> {
        self.bars.suspend(|| writeln!(stream, "{}", printable(line)))
    }

    pub fn show_progress(&self, progress: &Progress, headline: &str) {
        let Progress { nodes, pods, .. } = progress;
        let nodes_ended = nodes.total.saturating_sub(nodes.queued + nodes.draining);
        let nodes = format!("nodes {} {} draining", bar(nodes_ended, nodes.total), nodes.draining);
        let gone = bar(pods.gone, pods.total.saturating_sub(pods.left));
        let pods = format!("pods  {gone} {} replacing, {} terminating", pods.replacing, pods.terminating);
        self.bars.set_style(style("\n{prefix}\n{elapsed:>5} {wide_msg}"));
        self.bars.set_prefix(format!("{nodes}\n{pods}"));
        self.bars.set_message(printable(headline));
    }

    pub fn remove_bars(&self) {
        self.bars.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}

fn bar(part: usize, whole: usize) -> String {
    let filled = (part.min(whole) * BAR_WIDTH).checked_div(whole).unwrap_or(0);
    format!("{}{} {part}/{whole},", "█".repeat(filled), "░".repeat(BAR_WIDTH - filled))
}

/// Removes what could control a terminal, start a second line, or reorder the text that is shown.
pub fn printable(text: &str) -> String {
    let shown = text.chars().filter_map(|letter| match letter {
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => None,
        _ if letter.is_whitespace() => Some(' '),
        _ if letter.is_control() => None,
        _ => Some(letter),
    });
    shown.collect()
}

pub fn escaped(json: &str) -> String {
    if json.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return json.into();
    }
    let escape = |letter: char| match letter.to_string() {
        text if printable(&text) == text => text,
        _ => format!("\\u{:04x}", u32::from(letter)),
    };
    json.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{escaped, printable};

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn json_keeps_its_meaning_on_the_screen(text in "(?s)(.|[\u{1b}\u{9b}\u{a0}\u{202e}\n]){0,12}") {
            let json = serde_json::json!(text);
            prop_assert_eq!(printable(&escaped(&json.to_string())).parse::<serde_json::Value>().unwrap(), json);
        }

        #[test]
        fn no_text_can_steer_a_terminal(text in "(?s)(.|[\\p{Cc}\u{2028}\u{202e}\u{2066}]){0,12}") {
            let steers = |letter: char| letter.is_control() || "\u{2028}\u{202e}\u{2066}".contains(letter);
            prop_assert!(!printable(&text).contains(steers));
        }
    }

    #[test]
    fn foreign_text_stays_one_line_of_text() {
        assert_eq!(printable("é\u{1b}[2J\u{9b}1m\u{7}\u{202e}\r\n::error::x"), "é[2J1m  ::error::x");
    }
}

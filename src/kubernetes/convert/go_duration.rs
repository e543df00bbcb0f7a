//! Durations as programs in Go read them: of any length, with fractions, and with their units in any order.

use crate::domain::duration::Duration;

/// None unless `text` is a positive duration.
pub fn parse(text: &str) -> Option<Duration> {
    let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    let mut millis = 0.0;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|letter| !is_numeric(letter))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        millis += number.parse::<f64>().ok()? * millis_in(unit)?;
        rest = tail;
    }
    (millis > 0.0).then(|| Duration::millis(millis.round() as i64))
}

fn millis_in(unit: &str) -> Option<f64> {
    match unit {
        "ns" => Some(1e-6),
        // The micro sign, and the Greek letter that looks the same.
        "us" | "\u{b5}s" | "\u{3bc}s" => Some(1e-3),
        "ms" => Some(1.0),
        "s" => Some(1e3),
        "m" => Some(60e3),
        "h" => Some(3600e3),
        _ => None,
    }
}

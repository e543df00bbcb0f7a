//! Checks that the tests in `cli/` and `e2e/` share.

use std::process::Command;

use serde_json::Value;

#[track_caller]
pub fn assert_mentions(said: &(impl ToString + ?Sized), words: &[&str]) {
    let said = said.to_string();
    for word in words {
        assert!(said.contains(word), "`{word}` is not in: {said}");
    }
}

/// Runs a command to its end. `words` may be on either stream; standard output is returned.
#[track_caller]
pub fn finish(mut command: Command, code: i32, words: &[&str]) -> String {
    let output = command.output().unwrap();
    let [result, notes] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{result}{notes}");
    assert_mentions(&format!("{result}{notes}"), words);
    result
}

#[track_caller]
pub fn parsed(json: &str) -> Value {
    json.parse().unwrap()
}

//! Gets the records out of a line, however it was damaged.

use std::borrow::Cow;

use serde::de::IgnoredAny;

/// After a torn record, this many places are tried as the start of a whole one.
const MAX_RESTARTS: usize = 64;

/// Hands each JSON object in `line` to `read`, and gives the cause if some of the line is lost.
pub fn for_each_record(
    line: &[u8],
    mut read: impl FnMut(&str) -> serde_json::Result<()>,
) -> Result<(), String> {
    let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(line);
    let text = trim(&text);
    if text.is_empty() || (text.starts_with('{') && read(text).is_ok()) {
        return Ok(());
    }
    let repaired = without_lone_surrogates(text);
    let mut rest = repaired.as_ref();
    while !rest.is_empty() {
        let cause = match first_object(rest) {
            Ok(record) => match read(record) {
                Ok(()) => {
                    rest = trim(&rest[record.len()..]);
                    continue;
                }
                Err(error) => return Err(describe(&error)),
            },
            Err(cause) => cause,
        };
        // A writer that died mid-record leaves the next record on the same line.
        let mut restarts = rest
            .match_indices("{\"")
            .map(|(at, _)| &rest[at..])
            .take(MAX_RESTARTS);
        if let Some(whole) =
            restarts.find(|tail| first_object(tail).is_ok_and(|record| record.len() == tail.len()))
        {
            let _ = read(whole);
        }
        return Err(cause);
    }
    Ok(())
}

/// Whether a last line without a newline is finished, rather than still being written.
pub fn is_complete(line: &[u8]) -> bool {
    let text = String::from_utf8_lossy(line);
    let mut rest = trim(&text);
    while let Ok(record) = first_object(rest) {
        rest = trim(&rest[record.len()..]);
    }
    rest.is_empty() && !text.ends_with('\0')
}

fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\r', '\n', '\0', '\u{feff}', '\u{1a}'])
}

fn first_object(text: &str) -> Result<&str, String> {
    if !text.starts_with('{') {
        return Err("not a JSON object".to_owned());
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Err(error)) => Err(describe(&error)),
        _ => Ok(&text[..values.byte_offset()]),
    }
}

/// The cause without serde's position, which counts from the record rather than the file.
fn describe(error: &serde_json::Error) -> String {
    if error.is_eof() {
        return "the record is cut short".to_owned();
    }
    let cause = error.to_string();
    format!(
        "invalid JSON: {}",
        cause.split(" at line ").next().unwrap_or_default()
    )
}

/// JSON text with U+FFFD for each escaped half of a surrogate pair that lacks its other half.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit_at =
        |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut repaired = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json
        .as_bytes()
        .get(at..)
        .and_then(|rest| memchr::memchr(b'\\', rest))
    {
        at += found;
        at += match (unit_at(at), unit_at(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xd800..=0xdfff), _) => {
                repaired.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    repaired
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(line: &[u8]) -> (Vec<String>, Result<(), String>) {
        let mut found = Vec::new();
        let result = for_each_record(line, |record| {
            found.push(serde_json::from_str::<serde_json::Value>(record)?.to_string());
            Ok(())
        });
        (found, result)
    }

    #[test]
    fn reads_glued_padded_and_miscoded_records() {
        let (found, result) = records(
            b"\xef\xbb\xbf{\"a\":\"\xff\"}\0\0{\"b\":\"\\ud83d \\\\ud83d \\ud83d\\ude00\"}\r\n",
        );
        assert_eq!(
            found,
            ["{\"a\":\"\u{fffd}\"}", "{\"b\":\"\u{fffd} \\\\ud83d 😀\"}"]
        );
        assert_eq!(result, Ok(()));
    }

    #[test]
    fn saves_the_record_after_a_torn_one_and_reports_the_tear() {
        let (found, result) = records(br#"{"a":{"x":"tor{"b":{"c":1}}"#);
        assert_eq!(found, [r#"{"b":{"c":1}}"#]);
        assert!(result.is_err());
    }
}

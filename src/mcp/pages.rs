//! Cuts an answer into pages that a client accepts.
//!
//! Every page has the answer's small values. The elements of its lists, and the pieces of its long texts, are dealt out over
//! the pages in order. So a client gets the whole answer by joining each key's values from all pages.

use anyhow::Result;
use serde_json::{Map, Value};

use super::arguments::invalid;
use crate::text;

/// Claude Code refuses an answer of over 25,000 tokens, and a token of JSON may be little more than two bytes.
const PAGE_BYTES: usize = 50_000;
const PIECE_BYTES: usize = 8000;

fn size(value: &Value) -> usize {
    text::escape_controls(value.to_string()).len()
}

/// Pages count from 1. An answer that fits one stays as it is.
pub fn page_of(answer: Value, wanted: u64) -> Result<Value> {
    let is_short = size(&answer) <= PAGE_BYTES;
    let mut pages = match answer {
        Value::Object(fields) if !is_short => cut(fields),
        short => vec![short],
    };
    let count = pages.len();
    let index = usize::try_from(wanted)
        .ok()
        .filter(|wanted| (1..=count).contains(wanted));
    let index = index.ok_or_else(|| invalid("page", format!("expected 1 to {count}")))?;
    let mut page = pages.swap_remove(index - 1);
    if count > 1 {
        page["page"] = index.into();
        page["pages"] = count.into();
    }
    Ok(page)
}

fn cut(mut shared: Map<String, Value>) -> Vec<Value> {
    let mut parts: Vec<(String, Value)> = Vec::new();
    for (key, value) in &mut shared {
        match value {
            Value::Array(elements) => parts.extend(
                elements
                    .drain(..)
                    .map(|element| (key.clone(), shortened(element, PAGE_BYTES / 2))),
            ),
            Value::String(long) if long.len() > PIECE_BYTES => {
                let mut rest = long.as_str();
                while !rest.is_empty() {
                    let piece = text::head(rest, PIECE_BYTES / 2);
                    parts.push((key.clone(), piece.into()));
                    rest = &rest[piece.len()..];
                }
                long.clear();
            }
            _ => *value = shortened(value.take(), PIECE_BYTES),
        }
    }
    let empty = Value::Object(shared);
    let mut pages = Vec::new();
    let mut page = empty.clone();
    let mut used = 0;
    for (key, part) in parts {
        if used > 0 && size(&empty) + used + size(&part) > PAGE_BYTES {
            pages.push(std::mem::replace(&mut page, empty.clone()));
            used = 0;
        }
        used += size(&part) + 1;
        match (&mut page[&key], part) {
            (Value::Array(elements), part) => elements.push(part),
            (Value::String(start), Value::String(piece)) => start.push_str(&piece),
            _ => {}
        }
    }
    pages.push(page);
    pages
}

/// One element that would not fit a page loses the middle of its long texts and the end of its long lists, and says so.
fn shortened(mut value: Value, limit: usize) -> Value {
    let mut length = limit;
    let mut is_cut = false;
    while size(&value) > limit && length > 64 {
        length /= 2;
        shorten(&mut value, length);
        is_cut = true;
    }
    if is_cut && let Some(fields) = value.as_object_mut() {
        fields.insert("shortened".to_owned(), true.into());
    }
    value
}

fn shorten(value: &mut Value, length: usize) {
    match value {
        Value::String(long) => *long = text::head_and_tail(long, length).into_owned(),
        Value::Array(elements) => {
            elements.truncate(length / 64);
            elements
                .iter_mut()
                .for_each(|element| shorten(element, length));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, length)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_pages_join_into_the_whole_answer() {
        let answer = json!({"count": 3000, "files": vec!["a".repeat(40); 3000], "text": "é\u{1b}".repeat(30_000)});
        let count = page_of(answer.clone(), 1).unwrap()["pages"]
            .as_u64()
            .unwrap();
        let (mut files, mut whole) = (0, String::new());
        for number in 1..=count {
            let page = page_of(answer.clone(), number).unwrap();
            assert!(size(&page) < PAGE_BYTES + 100 && page["count"] == 3000);
            files += page["files"].as_array().unwrap().len();
            whole += page["text"].as_str().unwrap();
        }
        assert!(files == 3000 && answer["text"] == whole);
        assert!(page_of(answer, count + 1).is_err());
        assert_eq!(page_of(json!({"a": [1]}), 1).unwrap(), json!({"a": [1]}));
    }
}

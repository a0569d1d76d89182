//! The wildcards of words in command patterns, such as `--delete*`. Paths are matched by `model::glob`.

/// A pattern that knows its first and last letter. Most texts differ from it there, and are turned away without a search.
#[derive(Debug, Clone)]
pub struct Wildcard {
    text: String,
    /// In lower case. None where the pattern has `*` or `?` in that place.
    first: Option<u8>,
    last: Option<u8>,
}

impl Wildcard {
    pub fn new(text: String) -> Self {
        let literal = |byte: Option<u8>| {
            byte.filter(|byte| !matches!(byte, b'*' | b'?'))
                .map(|byte| byte.to_ascii_lowercase())
        };
        Self {
            first: literal(text.bytes().next()),
            last: literal(text.bytes().next_back()),
            text,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    #[inline]
    pub fn matches(&self, text: &str) -> bool {
        let fits = |own: Option<u8>, given: Option<&u8>| {
            own.is_none() || own == given.map(u8::to_ascii_lowercase)
        };
        fits(self.first, text.as_bytes().first())
            && fits(self.last, text.as_bytes().last())
            && wildcard_matches(&self.text, text)
    }
}

/// Whether `text` matches `pattern`, where `*` is any run and `?` any one byte. Ignores ASCII case.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let pattern = pattern.as_bytes();
    let text = text.as_bytes();
    let mut in_pattern = 0;
    let mut in_text = 0;
    // The place after the latest star, and how far into the text that star reaches so far.
    let mut retry = None;
    while let Some(byte) = text.get(in_text) {
        match (pattern.get(in_pattern), retry) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                retry = Some((in_pattern, in_text));
            }
            (Some(wanted), _) if *wanted == b'?' || wanted.eq_ignore_ascii_case(byte) => {
                in_pattern += 1;
                in_text += 1;
            }
            (_, Some((after_star, reach))) => {
                in_pattern = after_star;
                in_text = reach + 1;
                retry = Some((in_pattern, in_text));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|byte| *byte == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_gives_way_to_what_follows_it() {
        assert!(
            wildcard_matches("*prod-*", "eu-prod-prod-1")
                && wildcard_matches("--Del?te*", "--delete")
        );
        assert!(!wildcard_matches("*prod", "product") && !wildcard_matches("a?", "a"));
    }
}

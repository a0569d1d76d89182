//! Lines of a file with their numbers in front, as tools and `nl -ba` show them.

const SEPARATORS: [&str; 4] = ["\t", "→", ": ", ". "];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NumberedLines<'a> {
    /// The lines without their numbers, and with no newline after the last: only the tool knows whether the file has one.
    pub text: String,
    pub first_line: u32,
    pub count: u32,
    /// What follows the last line that continues the numbers, such as a notice or a gap.
    pub rest: &'a str,
}

/// Reads the lines at the start of `text` that count up by one: `N<tab>`, `N→`, `N: ` or `N. `, padded or not.
pub fn numbered_lines(text: &str) -> Option<NumberedLines<'_>> {
    let (first_line, after) = number(text)?;
    let separator = SEPARATORS.into_iter().find(|separator| {
        body(
            after.split('\n').next().unwrap_or_default(),
            separator,
            false,
        )
        .is_some()
    })?;
    let mut found = NumberedLines {
        text: String::new(),
        first_line,
        count: 0,
        rest: text,
    };
    while !found.rest.is_empty() {
        let (line, rest) = found.rest.split_once('\n').unwrap_or((found.rest, ""));
        let shown = number(line)
            .filter(|(number, _)| first_line.checked_add(found.count) == Some(*number))
            .and_then(|(_, after)| body(after, separator, true));
        let Some(shown) = shown else { break };
        if found.count > 0 {
            found.text.push('\n');
        }
        found.text.push_str(shown);
        found.count = found.count.checked_add(1)?;
        found.rest = rest;
    }
    Some(found)
}

fn number(line: &str) -> Option<(u32, &str)> {
    let line = line.trim_start_matches(' ');
    let (digits, after) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, after))
}

/// An empty line may have lost the white space of its separator, which for a tab is all of it.
fn body<'a>(after: &'a str, separator: &str, may_be_bare: bool) -> Option<&'a str> {
    let is_empty = after == separator.trim_end() && (may_be_bare || !after.is_empty());
    after.strip_prefix(separator).or(is_empty.then_some(""))
}

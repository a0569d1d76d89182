//! SQL text to the statements that would take effect.
//!
//! A statement comes out on one line, without comments, with `''` for each string and `()` for
//! each bracketed part, so that a pattern cannot match inside them.

use super::syntax::Span;

pub fn statements(text: &str) -> Vec<(Span, String)> {
    let mut kept: Vec<(Span, String)> = Vec::new();
    let mut transaction = None;
    for (span, statement) in split(text) {
        let upper = statement.to_ascii_uppercase();
        match upper.split(' ').take(3).collect::<Vec<_>>().as_slice() {
            ["BEGIN"]
            | [
                "BEGIN" | "START",
                "TRANSACTION" | "TRAN" | "WORK" | "IMMEDIATE",
                ..,
            ] => {
                transaction = Some(kept.len());
            }
            ["COMMIT" | "END", ..] => transaction = None,
            ["ROLLBACK"] | ["ROLLBACK", "TRANSACTION" | "TRAN" | "WORK"] => {
                kept.truncate(transaction.take().unwrap_or(kept.len()));
            }
            _ => kept.push((span, statement)),
        }
    }
    kept
}

#[derive(Default)]
struct Splitter {
    done: Vec<(Span, String)>,
    /// The statement so far, and each bracket open in it.
    levels: Vec<String>,
    start: Option<usize>,
}

impl Splitter {
    fn current(&mut self) -> &mut String {
        if self.levels.is_empty() {
            self.levels.push(String::new());
        }
        let last = self.levels.len() - 1;
        &mut self.levels[last]
    }

    fn space(&mut self) {
        let current = self.current();
        if !current.is_empty() && !current.ends_with(' ') {
            current.push(' ');
        }
    }

    fn close_bracket(&mut self, at: usize) {
        let inner = self.levels.pop().unwrap_or_default();
        // `WITH gone AS (DELETE FROM t)` deletes, though it is in brackets.
        if ["DELETE ", "UPDATE "]
            .iter()
            .any(|verb| starts_with(&inner, verb))
        {
            self.done
                .push((self.start.unwrap_or(at)..at, inner.trim().to_owned()));
        }
        self.current().push_str("()");
    }

    fn finish(&mut self, at: usize) {
        let statement = std::mem::take(&mut self.levels)
            .into_iter()
            .next()
            .unwrap_or_default();
        if let Some(start) = self.start.take() {
            self.done.push((start..at, statement.trim().to_owned()));
        }
    }
}

fn starts_with(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len())
        .is_some_and(|head| head.eq_ignore_ascii_case(prefix))
}

fn split(text: &str) -> Vec<(Span, String)> {
    let mut splitter = Splitter::default();
    let mut at = 0;
    while let Some(character) = text[at..].chars().next() {
        let rest = &text[at..];
        let through = |skip: usize, end: &str| {
            rest[skip..]
                .find(end)
                .map_or(rest.len(), |found| skip + found + end.len())
        };
        let mut length = character.len_utf8();
        let starts_line = at == 0 || text.as_bytes()[at - 1] == b'\n';
        match character {
            '-' if rest.starts_with("--") => length = through(2, "\n"),
            '/' if rest.starts_with("/*") => {
                length = through(2, "*/");
                splitter.space();
            }
            // The clients' own commands, such as `\c shop` and `.mode csv`, end with their line.
            '\\' | '.' | '#' if splitter.start.is_none() => length = through(1, "\n"),
            'G' | 'g'
                if starts_line
                    && rest
                        .get(..through(1, "\n"))
                        .is_some_and(|line| line.trim().eq_ignore_ascii_case("go")) =>
            {
                length = 2;
                splitter.finish(at);
            }
            ';' => splitter.finish(at),
            _ if character.is_whitespace() => splitter.space(),
            '$' if rest.starts_with("$$") && starts_with(splitter.current(), "DO ") => {
                length = 2;
                splitter.finish(at);
            }
            _ => {
                splitter.start.get_or_insert(at);
                match character {
                    '\'' => {
                        length = through(1, "'");
                        splitter.current().push_str("''");
                    }
                    '$' if rest.starts_with("$$") && starts_with(splitter.current(), "CREATE ") => {
                        length = through(2, "$$")
                    }
                    '"' | '`' => {
                        length = through(1, &rest[..1]);
                        let name = rest[..length]
                            .trim_matches(character)
                            .replace(char::is_whitespace, "_");
                        splitter.current().push_str(&name);
                    }
                    '(' => {
                        splitter.current();
                        splitter.levels.push(String::new());
                    }
                    ')' if splitter.levels.len() > 1 => splitter.close_bracket(at),
                    _ => splitter.current().push(character),
                }
            }
        }
        at += length;
    }
    splitter.finish(text.len());
    splitter.done
}

#[cfg(test)]
mod tests {
    fn texts(sql: &str) -> Vec<String> {
        super::statements(sql)
            .into_iter()
            .map(|(_, text)| text)
            .collect()
    }

    #[test]
    fn hides_strings_comments_and_brackets() {
        let sql =
            "-- DROP TABLE a;\nUPDATE \"t\" SET x = (SELECT 1 WHERE y), z = 'a;b' /* WHERE */";
        assert_eq!(texts(sql), ["UPDATE t SET x = (), z = ''"]);
    }

    #[test]
    fn leaves_out_what_is_rolled_back() {
        assert_eq!(
            texts("DELETE FROM a; BEGIN; DELETE FROM b; ROLLBACK;"),
            ["DELETE FROM a"]
        );
        assert_eq!(
            texts("BEGIN; DELETE FROM b; COMMIT; ROLLBACK"),
            ["DELETE FROM b"]
        );
    }
}

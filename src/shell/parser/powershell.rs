//! PowerShell: its quotes, variables, script blocks and assignments.

use std::rc::Rc;

use super::Parser;
use crate::shell::syntax::{Body, Part, Script, Stage, Word};

impl Parser<'_> {
    pub(super) fn powershell_stage(&mut self) -> Stage {
        let start = self.at;
        if let Some(body) = self
            .assignment()
            .or_else(|| self.foreach())
            .or_else(|| self.named_block())
        {
            return Stage {
                body,
                redirects: Vec::new(),
                span: start..self.at,
            };
        }
        let is_call = !self.rest().starts_with("&&") && (self.eat("&") || self.eat(". "));
        self.skip_blanks();
        let is_value = !is_call && self.peek().is_some_and(|byte| b"'\"$@(".contains(&byte));
        let mut stage = self.simple_stage();
        if is_value && let Body::Words(words) = &mut stage.body {
            stage.body = Body::Values(std::mem::take(words));
        }
        stage
    }

    fn eat_any_case(&mut self, keyword: &str) -> bool {
        let found = self
            .rest()
            .get(..keyword.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(keyword));
        if found {
            self.at += keyword.len();
            self.skip_blanks();
        }
        found
    }

    /// Tries `parse`, and goes back to where it started if that finds nothing.
    fn attempt(&mut self, parse: impl FnOnce(&mut Self) -> Option<Body>) -> Option<Body> {
        let start = self.at;
        let body = parse(self);
        if body.is_none() {
            self.at = start;
        }
        body
    }

    fn assignment(&mut self) -> Option<Body> {
        self.attempt(|parser| {
            let name = parser.eat("$").then(|| parser.variable_name())?;
            parser.skip_blanks();
            parser.eat_any_case("=").then_some(())?;
            let pipelines = parser
                .nested(|parser| parser.pipeline(false))
                .into_iter()
                .collect();
            Some(Body::Assignment {
                name,
                value: Script { pipelines },
            })
        })
    }

    fn foreach(&mut self) -> Option<Body> {
        self.attempt(|parser| {
            let opens =
                parser.eat_any_case("foreach") && parser.eat_any_case("(") && parser.eat("$");
            let name = opens.then(|| parser.variable_name())?;
            parser.skip_blanks();
            parser.eat_any_case("in").then_some(())?;
            Some(Body::Assignment {
                name,
                value: parser.script(Some(b')')),
            })
        })
    }

    fn named_block(&mut self) -> Option<Body> {
        self.attempt(|parser| {
            parser.eat_any_case("function ").then_some(())?;
            let name = parser
                .take_while(|byte| !b" ({\n".contains(&byte))
                .to_ascii_lowercase();
            parser.take_through("{");
            Some(Body::Function {
                name,
                body: Rc::new(parser.script(Some(b'}'))),
            })
        })
    }

    /// The name after a `$`, in lower case and without its scope, as names ignore case.
    fn variable_name(&mut self) -> String {
        let name = if self.eat("{") {
            self.take_through("}")
        } else {
            self.take_while(|byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte))
        };
        name.rsplit(':').next().unwrap_or(name).to_ascii_lowercase()
    }

    pub(super) fn powershell_word(&mut self) -> Word {
        let mut word = Word::default();
        while self.eat(",") {
            self.skip_lines();
        }
        while let Some(byte) = self.peek() {
            match byte {
                b'(' | b'{' if !word.parts.is_empty() => break,
                b'(' => {
                    self.at += 1;
                    word.parts.push(Part::Substitution {
                        script: self.script(Some(b')')),
                        quoted: true,
                    });
                    break;
                }
                b'{' => {
                    self.at += 1;
                    word.parts.push(Part::Block(self.script(Some(b'}'))));
                    break;
                }
                b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b')' | b'}' | b',' | b'<'
                | b'>' => break,
                b'@' if self.eat("@'") => word.push_text(self.take_through("\n'@"), true),
                b'@' if self.eat("@\"") => {
                    let length = self.rest().find("\n\"@").unwrap_or(self.rest().len());
                    self.bounded(length, |parser| parser.interpolated(&mut word, None));
                    self.eat("\n\"@");
                }
                b'@' if self.rest().starts_with("@(") => self.at += 1,
                b'\'' => {
                    self.at += 1;
                    word.push_text(self.take_through("'"), true);
                    word.push_text(if self.peek() == Some(b'\'') { "'" } else { "" }, true);
                }
                b'"' => {
                    self.at += 1;
                    self.interpolated(&mut word, Some(b'"'));
                }
                b'`' if self.rest()[1..].starts_with(['\r', '\n']) => break,
                b'`' => self.backtick(&mut word),
                b'$' => {
                    self.dollar(&mut word);
                    self.skip_path_property();
                }
                _ => {
                    word.push_text(self.take_char(), false);
                    word.push_text(
                        self.take_while(|byte| !b" \t\r\n;&|(){},<>'\"`$".contains(&byte)),
                        false,
                    );
                }
            }
        }
        word
    }

    /// `$item.FullName` names the same file as `$item`.
    fn skip_path_property(&mut self) {
        let start = self.at;
        let is_path =
            |name: &str| ["fullname", "path", "name"].contains(&name.to_ascii_lowercase().as_str());
        if !(self.eat(".") && is_path(self.take_name())) {
            self.at = start;
        }
    }

    fn interpolated(&mut self, word: &mut Word, end: Option<u8>) {
        word.push_text("", true);
        while let Some(byte) = self.peek() {
            match byte {
                b'"' if end.is_some() && self.eat("\"\"") => word.push_text("\"", true),
                _ if Some(byte) == end => {
                    self.at += 1;
                    return;
                }
                b'`' => self.backtick(word),
                b'$' => self.dollar(word),
                _ => word.push_text(
                    self.take_while(|byte| !b"`$".contains(&byte) && Some(byte) != end),
                    true,
                ),
            }
        }
    }

    fn backtick(&mut self, word: &mut Word) {
        self.at += 1;
        let escaped = match self.take_char() {
            "n" => "\n",
            "t" => "\t",
            other => other,
        };
        word.push_text(escaped, true);
    }

    fn dollar(&mut self, word: &mut Word) {
        self.at += 1;
        if self.eat("(") {
            word.parts.push(Part::Substitution {
                script: self.script(Some(b')')),
                quoted: true,
            });
            return;
        }
        match self.variable_name().as_str() {
            constant @ ("" | "true" | "false" | "null") => {
                word.push_text(&format!("${constant}"), false)
            }
            name => word.push_variable(name, true),
        }
    }
}

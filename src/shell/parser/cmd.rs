//! cmd.exe: `%variables%`, carets, and the commands that `if` and `for` carry.

use super::Parser;
use crate::shell::syntax::{Body, Stage, Word};

impl Parser<'_> {
    pub(super) fn cmd_stage(&mut self) -> Stage {
        self.skip_cmd_prefixes();
        let start = self.at;
        let body = if self.eat("(") {
            Body::Block(self.script(Some(b')')))
        } else if self.rest().starts_with("::") || self.eat_cmd_word("rem") {
            self.take_while(|byte| byte != b'\n');
            Body::Words(Vec::new())
        } else if self.eat_cmd_word("for") {
            self.cmd_loop_head()
        } else {
            return self.simple_stage();
        };
        self.compound_stage(start, body)
    }

    fn eat_cmd_word(&mut self, keyword: &str) -> bool {
        let rest = self.rest().as_bytes();
        let found = rest
            .get(..keyword.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(keyword.as_bytes()))
            && matches!(rest.get(keyword.len()), None | Some(b' ' | b'\t' | b'('));
        if found {
            self.at += keyword.len();
            self.skip_blanks();
        }
        found
    }

    /// Skips `@`, `do`, `else` and the condition of an `if`, up to the command that they lead to.
    fn skip_cmd_prefixes(&mut self) {
        loop {
            if self.eat_cmd_word("if") {
                self.eat_cmd_word("/i");
                self.eat_cmd_word("not");
                let _ = ["exist", "defined", "errorlevel"]
                    .iter()
                    .any(|test| self.eat_cmd_word(test));
                self.cmd_word();
                self.skip_blanks();
                if ["==", "equ", "neq", "lss", "leq", "gtr", "geq"]
                    .iter()
                    .any(|test| self.eat_cmd_word(test))
                {
                    self.cmd_word();
                    self.skip_blanks();
                }
            } else if !(self.eat("@") || self.eat_cmd_word("do") || self.eat_cmd_word("else")) {
                return;
            }
        }
    }

    fn cmd_loop_head(&mut self) -> Body {
        let head = self.take_through("(");
        let variable = head.rsplit('%').next().and_then(|rest| rest.get(..1));
        let outer = self.closer.replace(b')');
        let set = self.simple_stage().body;
        self.closer = outer;
        self.eat(")");
        match (variable, set) {
            (Some(name), Body::Words(values)) => Body::Each {
                name: name.to_ascii_lowercase(),
                values,
            },
            _ => Body::Words(Vec::new()),
        }
    }

    pub(super) fn cmd_word(&mut self) -> Word {
        let mut word = Word::default();
        let mut quoted = false;
        while let Some(byte) = self.peek() {
            match byte {
                b'\n' => break,
                b' ' | b'\t' | b'\r' | b'&' | b'|' | b'<' | b'>' if !quoted => break,
                b')' if !quoted && self.closer == Some(b')') => break,
                b'"' => {
                    self.at += 1;
                    quoted = !quoted;
                    word.push_text("", true);
                }
                b'^' if !quoted => {
                    self.at += 1;
                    word.push_text(self.take_char(), true);
                }
                b'%' => self.percent(&mut word),
                _ => word.push_text(self.take_char(), quoted),
            }
        }
        word
    }

    fn percent(&mut self, word: &mut Word) {
        self.take_while(|byte| matches!(byte, b'%' | b'~'));
        let name = self.take_name();
        if self.eat("%") || name.len() == 1 {
            word.push_variable(&name.to_ascii_lowercase(), true);
        } else {
            word.push_text(&format!("%{name}"), true);
        }
    }
}

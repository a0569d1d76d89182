//! Text to [`Script`]: the lists, pipelines and redirections that the dialects have in common.
//!
//! The parser never rejects a command. An unclosed quote or bracket runs to the end of the text.

mod cmd;
mod posix;
mod posix_word;
mod powershell;

use super::syntax::{Body, Pipeline, Redirect, Script, Setting, Stage, Word};
use super::{MAX_DEPTH, TooComplex};
use crate::model::Dialect;

pub fn parse(text: &str, dialect: Dialect) -> Result<Script, TooComplex> {
    let mut parser = Parser::new(text, dialect);
    let script = parser.script(None);
    if parser.too_deep {
        Err(TooComplex)
    } else {
        Ok(script)
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    dialect: Dialect,
    depth: usize,
    too_deep: bool,
    /// The byte that ends the innermost bracket.
    closer: Option<u8>,
    heredocs: Vec<posix::Heredoc>,
    open_cases: usize,
    /// The patterns of a `case` come next.
    expects_arm: bool,
    open_branches: usize,
    open_loops: usize,
    /// The next `then` belongs to an `elif`.
    continues_branch: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, dialect: Dialect) -> Self {
        Self {
            text,
            at: 0,
            dialect,
            depth: 0,
            too_deep: false,
            closer: None,
            heredocs: Vec::new(),
            open_cases: 0,
            expects_arm: false,
            open_branches: 0,
            open_loops: 0,
            continues_branch: false,
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.at += length;
        taken
    }

    fn take_char(&mut self) -> &'a str {
        self.take(self.rest().chars().next().map_or(0, char::len_utf8))
    }

    /// `keep` must treat all non-ASCII bytes alike, so that no character is split.
    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        self.take(self.rest().bytes().take_while(|byte| keep(*byte)).count())
    }

    /// The text before `end`, which is consumed too.
    fn take_through(&mut self, end: &str) -> &'a str {
        let taken = self.take(self.rest().find(end).unwrap_or(self.rest().len()));
        self.eat(end);
        taken
    }

    fn take_name(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    /// Runs `parse` one level deeper, or gives up on the whole text at the depth limit.
    fn nested<T: Default>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            self.too_deep = true;
            self.at = self.text.len();
            return T::default();
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Parses the next `length` bytes as if the text ended after them.
    fn bounded<T>(&mut self, length: usize, parse: impl FnOnce(&mut Self) -> T) -> T {
        let whole = self.text;
        self.text = &whole[..self.at + length];
        let parsed = parse(self);
        self.at = self.text.len();
        self.text = whole;
        parsed
    }

    /// Skips spaces, continued lines and a comment, but not the end of the line.
    fn skip_blanks(&mut self) {
        let continuations = match self.dialect {
            Dialect::Posix => ["\\\n", "\\\r\n"],
            Dialect::PowerShell => ["`\n", "`\r\n"],
            Dialect::Cmd => ["^\n", "^\r\n"],
        };
        loop {
            self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
            if self.dialect == Dialect::PowerShell && self.eat("<#") {
                self.take_through("#>");
            } else if !continuations
                .iter()
                .any(|continuation| self.eat(continuation))
            {
                break;
            }
        }
        if self.dialect != Dialect::Cmd && self.peek() == Some(b'#') {
            self.take_while(|byte| byte != b'\n');
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_heredocs();
            self.skip_blanks();
        }
    }

    fn script(&mut self, closer: Option<u8>) -> Script {
        let outer = std::mem::replace(&mut self.closer, closer);
        let script = self.nested(Self::pipelines);
        self.closer = outer;
        script
    }

    fn pipelines(&mut self) -> Script {
        let mut script = Script::default();
        let mut needs_success = false;
        let mut needs_failure = false;
        let outer_branches = self.open_branches + self.open_cases;
        loop {
            if std::mem::take(&mut self.expects_arm) {
                script.pipelines.extend(self.arm());
            }
            self.skip_lines();
            let start = self.at;
            if self.peek().is_none() || self.peek() == self.closer {
                self.take_char();
                return script;
            }
            if self.eat("&&") {
                needs_success = true;
            } else if self.open_cases > 0 && (self.eat(";;") || self.rest().starts_with(";&")) {
                // The `&` is left for the arm.
                self.at += usize::from(self.rest().starts_with(";&"));
                self.expects_arm = true;
            } else if self.eat("||") {
                needs_failure = true;
            } else if self.dialect == Dialect::Posix
                && !self.rest().starts_with("&>")
                && self.eat("&")
            {
                let list_start = script
                    .pipelines
                    .iter()
                    .rposition(|pipeline| !pipeline.needs_success)
                    .unwrap_or(0);
                script.pipelines[list_start..]
                    .iter_mut()
                    .for_each(|pipeline| pipeline.setting = Setting::Background);
            } else if !self.eat(";")
                && let Some(mut pipeline) = self.pipeline(std::mem::take(&mut needs_success))
            {
                if std::mem::take(&mut needs_failure)
                    || self.open_branches + self.open_cases > outer_branches
                {
                    pipeline.setting = Setting::Branch;
                }
                script.pipelines.push(pipeline);
            }
            if self.at == start {
                self.take_char();
            }
        }
    }

    fn pipeline(&mut self, needs_success: bool) -> Option<Pipeline> {
        let mut stages = Vec::new();
        loop {
            let stage = match self.dialect {
                Dialect::Posix => self.posix_stage(),
                Dialect::PowerShell => self.powershell_stage(),
                Dialect::Cmd => self.cmd_stage(),
            };
            let is_empty = matches!(&stage.body, Body::Words(words) if words.is_empty());
            if !is_empty || !stage.redirects.is_empty() {
                stages.push(stage);
            }
            self.skip_blanks();
            if self.rest().starts_with("||") || !(self.eat("|&") || self.eat("|")) {
                return (!stages.is_empty()).then_some(Pipeline {
                    needs_success,
                    setting: Setting::Plain,
                    is_in_loop: self.open_loops > 0,
                    stages,
                });
            }
            self.skip_lines();
        }
    }

    fn word(&mut self) -> Word {
        match self.dialect {
            Dialect::Posix => self.posix_word(),
            Dialect::PowerShell => self.powershell_word(),
            Dialect::Cmd => self.cmd_word(),
        }
    }

    /// The words and redirections up to the end of a simple command.
    fn simple_stage(&mut self) -> Stage {
        let mut words = Vec::new();
        let mut redirects = Vec::new();
        let mut span = self.at..self.at;
        loop {
            if !self.redirect(&mut redirects) {
                let word = self.word();
                if word.parts.is_empty() {
                    return Stage {
                        body: Body::Words(words),
                        redirects,
                        span,
                    };
                }
                words.push(word);
            }
            span.end = self.at;
            self.skip_blanks();
        }
    }

    /// Finishes a stage that began at `start` with a bracketed `body`.
    fn compound_stage(&mut self, start: usize, body: Body) -> Stage {
        let mut redirects = Vec::new();
        self.skip_blanks();
        while self.redirect(&mut redirects) {
            self.skip_blanks();
        }
        Stage {
            body,
            redirects,
            span: start..self.at,
        }
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> bool {
        let bytes = self.rest().as_bytes();
        let is_stream = |byte: &u8| match self.dialect {
            Dialect::Posix => byte.is_ascii_digit() || *byte == b'&',
            Dialect::PowerShell => byte.is_ascii_digit() || *byte == b'*',
            Dialect::Cmd => byte.is_ascii_digit(),
        };
        let prefix = usize::from(bytes.first().is_some_and(is_stream));
        if !matches!(bytes[prefix..], [b'<' | b'>', ..]) || bytes.get(prefix + 1) == Some(&b'(') {
            return false;
        }
        let carries_output = matches!(self.take(prefix), "" | "1" | "&" | "*");
        if self.dialect == Dialect::Posix && self.rest().starts_with("<<") {
            redirects.push(self.here_text());
            return true;
        }
        let operator = self.take_while(|byte| matches!(byte, b'<' | b'>'));
        let duplicates_stream = self.eat("&");
        self.eat("|");
        self.skip_blanks();
        let target = self.word();
        match operator {
            _ if duplicates_stream => {}
            ">" if !carries_output => redirects.push(Redirect::WriteOther(target)),
            ">>" if !carries_output => redirects.push(Redirect::AppendOther(target)),
            _ if !carries_output => {}
            ">" => redirects.push(Redirect::Write(target)),
            ">>" => redirects.push(Redirect::Append(target)),
            _ => redirects.push(Redirect::Read(target)),
        }
        true
    }
}

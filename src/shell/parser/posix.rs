//! The commands of sh, bash and zsh: keywords, groups, functions and here-documents.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Parser;
use crate::shell::syntax::{Body, HereText, Part, Pipeline, Redirect, Setting, Stage, Word};

/// Keywords that only arrange the commands around them. Every branch is taken to run.
const CONTROL_WORDS: [&str; 8] = ["if", "then", "elif", "else", "while", "until", "do", "!"];

/// A here-document whose text starts on the next line.
pub(super) struct Heredoc {
    delimiter: String,
    expands: bool,
    /// After `<<-`, the shell takes the tabs from the start of each line.
    strips_tabs: bool,
    text: Rc<OnceCell<HereText>>,
}

impl Parser<'_> {
    pub(super) fn posix_stage(&mut self) -> Stage {
        while let Some(word) = CONTROL_WORDS.iter().find(|word| self.eat_keyword(word)) {
            self.open_branches +=
                usize::from(*word == "then" && !std::mem::take(&mut self.continues_branch));
            self.continues_branch |= *word == "elif";
            self.open_loops += usize::from(*word == "do");
        }
        let start = self.at;
        let body = if self.eat_keyword("case") {
            let subject = self.word();
            self.skip_blanks();
            self.eat_keyword("in");
            self.open_cases += 1;
            self.expects_arm = true;
            Body::Case(subject)
        } else if self.eat_keyword("esac") {
            self.open_cases = self.open_cases.saturating_sub(1);
            Body::EndCase
        } else if self.eat_end() {
            while self.eat_end() {}
            Body::End
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.loop_head()
        } else if self.eat_keyword("[[") {
            self.take_through("]]");
            Body::Words(vec![Word::quoted("test")])
        } else if self.eat("((") {
            self.take_through("))");
            Body::Words(vec![Word::quoted("test")])
        } else if self.eat("(") {
            Body::Subshell(self.script(Some(b')')))
        } else if self.eat_keyword("{") {
            Body::Block(self.script(Some(b'}')))
        } else if let Some(function) = self.function() {
            function
        } else {
            return self.simple_stage();
        };
        self.compound_stage(start, body)
    }

    fn eat_end(&mut self) -> bool {
        let ends_branch = self.eat_keyword("fi");
        self.open_branches = self.open_branches.saturating_sub(ends_branch.into());
        let ends_loop = !ends_branch && self.eat_keyword("done");
        self.open_loops = self.open_loops.saturating_sub(ends_loop.into());
        ends_branch || ends_loop
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        let ends_word = |rest: &str| {
            rest.bytes()
                .next()
                .is_none_or(|byte| b" \t\r\n;&|()<>".contains(&byte))
        };
        let found = self.rest().strip_prefix(keyword).is_some_and(ends_word);
        if found {
            self.at += keyword.len();
            self.skip_blanks();
        }
        found
    }

    fn loop_head(&mut self) -> Body {
        if self.eat("((") {
            self.take_through("))");
        }
        let name = self.take_name().to_owned();
        self.skip_blanks();
        match self.eat_keyword("in").then(|| self.simple_stage().body) {
            Some(Body::Words(values)) => Body::Each { name, values },
            _ => Body::Words(Vec::new()),
        }
    }

    fn function(&mut self) -> Option<Body> {
        let start = self.at;
        let declared = self.eat_keyword("function");
        let name = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"_-:.".contains(&byte));
        self.take_while(|byte| byte == b' ');
        if name.is_empty() || !(self.eat("()") || declared) {
            self.at = start;
            return None;
        }
        self.skip_lines();
        let closer = if self.eat("(") { b')' } else { b'}' };
        self.eat("{");
        Some(Body::Function {
            name: name.to_owned(),
            body: Rc::new(self.script(Some(closer))),
        })
    }

    /// The patterns that open an arm. None at the end of the `case`.
    pub(super) fn arm(&mut self) -> Option<Pipeline> {
        let continues = self.eat("&");
        self.skip_lines();
        if self.rest().starts_with("esac") {
            return None;
        }
        let start = self.at;
        self.eat("(");
        let patterns = self.take_while(|byte| !matches!(byte, b')' | b'\n'));
        self.eat(")");
        let patterns = patterns
            .split('|')
            .map(|pattern| pattern.trim().to_owned())
            .collect();
        Some(Pipeline {
            needs_success: false,
            setting: Setting::Branch,
            is_in_loop: self.open_loops > 0,
            stages: vec![Stage {
                body: Body::Arm {
                    patterns,
                    continues,
                },
                redirects: Vec::new(),
                span: start..self.at,
            }],
        })
    }

    pub(super) fn here_text(&mut self) -> Redirect {
        let is_string = self.eat("<<<");
        let strips_tabs = !is_string && self.eat("<<-");
        if !is_string && !strips_tabs {
            self.eat("<<");
        }
        self.skip_blanks();
        let word = self.word();
        if is_string {
            return Redirect::Text(Rc::new(OnceCell::from(HereText {
                word,
                template: None,
            })));
        }
        let literal = word.parts.iter().filter_map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        let text = Rc::new(OnceCell::new());
        self.heredocs.push(Heredoc {
            delimiter: literal.collect(),
            expands: word.bare().is_some(),
            strips_tabs,
            text: Rc::clone(&text),
        });
        Redirect::Text(text)
    }

    pub(super) fn read_heredocs(&mut self) {
        for heredoc in std::mem::take(&mut self.heredocs) {
            let length = self.heredoc_length(&heredoc.delimiter);
            let template = heredoc.expands.then(|| self.rest()[..length].into());
            let word = if heredoc.expands {
                let mut word = Word::default();
                self.bounded(length, |parser| parser.expanding_text(&mut word, None));
                word
            } else if heredoc.strips_tabs {
                let lines = self.take(length).split_inclusive('\n');
                Word::quoted(
                    &lines
                        .map(|line| line.trim_start_matches('\t'))
                        .collect::<String>(),
                )
            } else {
                Word::quoted(self.take(length))
            };
            heredoc.text.get_or_init(|| HereText { word, template });
            self.take_while(|byte| matches!(byte, b' ' | b'\t'));
            self.eat(&heredoc.delimiter);
        }
    }

    fn heredoc_length(&self, delimiter: &str) -> usize {
        let is_end = |line: &str| match line.trim_start_matches('\t').strip_prefix(delimiter) {
            Some(rest) => {
                rest.trim().is_empty() || (self.closer == Some(b')') && rest.starts_with(')'))
            }
            None => false,
        };
        self.rest()
            .split_inclusive('\n')
            .take_while(|line| !is_end(line))
            .map(str::len)
            .sum()
    }
}

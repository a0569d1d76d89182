//! The words of sh, bash and zsh: quotes, escapes and expansions.

use super::Parser;
use crate::shell::syntax::{Part, Word};
use crate::shell::unescape;

impl Parser<'_> {
    pub(super) fn posix_word(&mut self) -> Word {
        let mut word = Word::default();
        while let Some(byte) = self.peek() {
            match byte {
                b'<' | b'>' if self.eat("<(") || self.eat(">(") => {
                    word.parts.push(Part::Process(self.script(Some(b')'))));
                }
                b'(' if word.bare().is_some_and(|text| text.ends_with('=')) => {
                    word.parts.push(Part::List(self.nested(Self::array)));
                }
                b'(' if word
                    .bare()
                    .is_some_and(|text| text.ends_with(['!', '@', '*', '+', '?'])) =>
                {
                    // An extended glob, such as `!(keep)`, can match any name.
                    self.take_through(")");
                    if let Some(Part::Bare(text)) = word.parts.last_mut() {
                        text.pop();
                    }
                    word.push_text("*", false);
                }
                b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>' => {
                    break;
                }
                b'\'' => {
                    self.at += 1;
                    word.push_text(self.take_through("'"), true);
                }
                b'"' => {
                    self.at += 1;
                    self.expanding_text(&mut word, Some(b'"'));
                }
                b'\\' if self.eat("\\\n") => {}
                b'\\' => {
                    self.at += 1;
                    word.push_text(self.take_char(), true);
                }
                b'$' if self.eat("$'") => word.push_text(&unescape(self.take_escaped(b'\'')), true),
                b'$' | b'`' => self.expansion(&mut word, false),
                _ => {
                    let plain = self.take_while(|byte| {
                        !matches!(
                            byte,
                            b' ' | b'\t'
                                | b'\r'
                                | b'\n'
                                | b';'
                                | b'&'
                                | b'|'
                                | b'('
                                | b')'
                                | b'<'
                                | b'>'
                                | b'\''
                                | b'"'
                                | b'\\'
                                | b'$'
                                | b'`'
                        )
                    });
                    word.push_text(plain, false);
                }
            }
        }
        word
    }

    /// The inside of double quotes, of a here-document, or of a default value.
    pub(super) fn expanding_text(&mut self, word: &mut Word, end: Option<u8>) {
        word.push_text("", true);
        while let Some(byte) = self.peek() {
            match byte {
                _ if Some(byte) == end => {
                    self.at += 1;
                    return;
                }
                b'\\' if self.eat("\\\n") => {}
                b'\\' => {
                    self.at += 1;
                    let is_escape = self
                        .peek()
                        .is_some_and(|next| b"$`\\".contains(&next) || Some(next) == end);
                    word.push_text(if is_escape { self.take_char() } else { "\\" }, true);
                }
                b'$' | b'`' => self.expansion(word, true),
                _ => {
                    let plain = self.take_while(|byte| {
                        !matches!(byte, b'\\' | b'$' | b'`') && Some(byte) != end
                    });
                    word.push_text(plain, true);
                }
            }
        }
    }

    /// The length of the text before the first `quote` that no backslash escapes.
    fn escaped_length(&self, quote: u8) -> usize {
        let mut escaped = false;
        let continues = |byte: &u8| {
            let is_end = *byte == quote && !escaped;
            escaped = *byte == b'\\' && !escaped;
            !is_end
        };
        self.rest().bytes().take_while(continues).count()
    }

    fn take_escaped(&mut self, quote: u8) -> &str {
        let taken = self.take(self.escaped_length(quote));
        self.take_char();
        taken
    }

    fn expansion(&mut self, word: &mut Word, quoted: bool) {
        if self.eat("`") {
            let script = self.bounded(self.escaped_length(b'`'), |parser| parser.script(None));
            self.eat("`");
            word.parts.push(Part::Substitution { script, quoted });
        } else if self.eat("$((") {
            word.parts.push(self.arithmetic());
        } else if self.eat("$(") {
            word.parts.push(Part::Substitution {
                script: self.script(Some(b')')),
                quoted,
            });
        } else if self.eat("${") {
            word.parts.push(self.braced_variable(quoted));
        } else {
            self.at += 1;
            match self.peek() {
                Some(b'0'..=b'9' | b'@' | b'*' | b'$' | b'?' | b'!' | b'#') => {
                    word.push_variable(self.take_char(), quoted);
                }
                _ => match self.take_name() {
                    "" => word.push_text("$", true),
                    name => word.push_variable(name, quoted),
                },
            }
        }
    }

    /// The number cannot be told, but the commands inside still run.
    fn arithmetic(&mut self) -> Part {
        let mut depth = 2usize;
        let is_inside = |byte: &u8| {
            depth = depth + usize::from(*byte == b'(') - usize::from(*byte == b')');
            depth > 0
        };
        let length = self.rest().bytes().take_while(is_inside).count();
        let mut inner = Word::default();
        self.nested(|parser| {
            parser.bounded(length, |parser| parser.expanding_text(&mut inner, None))
        });
        self.eat(")");
        Part::Arithmetic(inner)
    }

    fn braced_variable(&mut self, quoted: bool) -> Part {
        let start = self.at - "${".len();
        let name = if self.eat("@") { "@" } else { self.take_name() }.to_owned();
        let _ = self.eat("[@]") || self.eat("[*]");
        let has_default = [":-", "-", ":=", "="]
            .iter()
            .any(|operator| self.eat(operator));
        let keeps_value = has_default
            || [":?", "?", "}"]
                .iter()
                .any(|next| self.rest().starts_with(next));
        let operand = self.nested(|parser| {
            let mut operand = Word::default();
            parser.expanding_text(&mut operand, Some(b'}'));
            operand
        });
        if keeps_value {
            Part::Variable {
                name,
                fallback: has_default.then_some(operand),
                quoted,
            }
        } else {
            Part::Opaque(self.text[start..self.at].to_owned())
        }
    }

    fn array(&mut self) -> Vec<Word> {
        self.eat("(");
        let mut items = Vec::new();
        loop {
            self.skip_lines();
            let item = self.posix_word();
            if item.parts.is_empty() {
                self.eat(")");
                return items;
            }
            items.push(item);
        }
    }
}

//! The function calls in inline Python, JavaScript, Ruby, Perl or PHP.
//!
//! This reads only what those languages share: strings, comments, dotted names and brackets.

use foldhash::HashMap;

use super::step::{Arg, ArgKind};
use super::syntax::Span;
use super::unescape;

/// A call's arguments are read only this far, which keeps nested calls linear.
const MAX_ARGUMENT_TOKENS: usize = 96;
/// Past this many calls, a loop's body is read once.
const MAX_REPEATED_CALLS: usize = 4096;
const MAX_CALLEE_BYTES: usize = 160;
const MAX_VARIABLE_BYTES: usize = 4096;
/// Calls that only join or convert the paths given to them.
const PATH_CALLS: &[&str] = &[
    "Path",
    "PurePath",
    "join",
    "resolve",
    "expanduser",
    "abspath",
    "str",
    "text",
];
const LISTING_CALLS: &[&str] = &[
    "glob",
    "rglob",
    "iglob",
    "globSync",
    "listdir",
    "iterdir",
    "readdirSync",
    "scandir",
    "walk",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comments {
    Hash,
    Slashes,
}

#[derive(Debug)]
pub struct Call {
    /// The dotted name, with `()` for earlier calls in a chain: `User.objects.all().delete`.
    pub callee: String,
    pub span: Span,
    arguments: Vec<Argument>,
    /// What a method is called on, if that is a known path.
    subject: Option<Arg>,
    has_list: bool,
}

#[derive(Debug)]
struct Argument {
    key: Option<String>,
    value: Arg,
    /// It is written out in the call, not computed.
    is_plain: bool,
}

impl Call {
    /// The arguments as a command would have them: `recursive: true` is `--recursive`.
    pub fn args(&self) -> Vec<Arg> {
        let as_arg = |argument: &Argument| match (&argument.key, argument.value.text.as_str()) {
            (Some(key), "true" | "True" | "TRUE") => Arg::literal(format!("--{key}")),
            (Some(key), value) => Arg::literal(format!("--{key}={value}")),
            (None, _) => argument.value.clone(),
        };
        self.subject
            .iter()
            .cloned()
            .chain(self.arguments.iter().map(as_arg))
            .collect()
    }

    /// The argument or object field named `key`, if its value is written out in the call.
    pub fn literal(&self, key: &str) -> Option<&str> {
        let argument = self
            .arguments
            .iter()
            .find(|argument| argument.key.as_deref() == Some(key))?;
        (argument.is_plain && argument.value.kind == ArgKind::Literal)
            .then_some(&argument.value.text)
    }

    pub fn has_list(&self) -> bool {
        self.has_list
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Token<'a> {
    Name(&'a str),
    Text(Arg),
    Symbol(char),
}

use Token::{Name, Symbol, Text};

pub fn calls(source: &str, comments: Comments) -> Vec<Call> {
    let (tokens, spans): (Vec<Token<'_>>, Vec<Span>) =
        tokenize(source, comments).into_iter().unzip();
    let mut reader = Reader::default();
    let mut calls = Vec::new();
    // The dotted name being read, where it starts, and the same for each open bracket.
    let mut chain = (String::new(), 0);
    let mut open = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let previous = index.checked_sub(1).map(|before| &tokens[before]);
        let rest = &tokens[index + 1..tokens.len().min(index + 1 + MAX_ARGUMENT_TOKENS)];
        match token {
            Name(name) => {
                if previous == Some(&Symbol('.')) && chain.0.len() < MAX_CALLEE_BYTES {
                    chain.0 = format!("{}.{name}", chain.0);
                } else {
                    chain = ((*name).to_owned(), index);
                    reader.note_binding(name, previous, rest);
                }
                let inside = match rest {
                    [Symbol('('), inside @ ..] => inside,
                    // Ruby and Perl need no brackets.
                    [Text(_), ..] => rest,
                    [Symbol('.' | '='), ..] => continue,
                    _ if previous == Some(&Symbol('.')) => &[],
                    _ => continue,
                };
                if !matches!(previous, Some(Name("def" | "function"))) {
                    let subject = &tokens[chain.1.max(index.saturating_sub(MAX_ARGUMENT_TOKENS))
                        ..index.saturating_sub(1).max(chain.1)];
                    let read = |reader: &Reader<'_>| {
                        let (mut call, used) = reader.call(&chain.0, inside);
                        call.subject = subject_of(name, reader.value(subject), subject);
                        call.span = spans[chain.1].start
                            ..spans[(index + 1 + used).min(spans.len() - 1)].end;
                        (call, used)
                    };
                    let (call, used) = read(&reader);
                    match reader.loop_within(subject.iter().chain(inside.iter().take(used))) {
                        Some((variable, items)) if calls.len() < MAX_REPEATED_CALLS => {
                            for item in items {
                                reader.variables.insert(variable, item);
                                calls.push(read(&reader).0);
                            }
                        }
                        _ => calls.push(call),
                    }
                }
            }
            Symbol('(' | '[') => open.push(std::mem::replace(&mut chain, (String::new(), index))),
            Symbol(')' | ']') => {
                chain = open.pop().unwrap_or((String::new(), index));
                chain.0.push_str(if previous == Some(&Symbol('(')) {
                    "()"
                } else {
                    "(_)"
                });
            }
            Symbol('.') => {}
            Symbol(_) | Text(_) => chain = (String::new(), index),
        }
    }
    calls
}

/// The path that a method is called on, as in `Path("a").write_text(…)`. `tokens` are those before the method's name.
fn subject_of(method: &str, value: Arg, tokens: &[Token<'_>]) -> Option<Arg> {
    let is_known = value.kind != ArgKind::Unresolved;
    let has_subject = match method {
        // Modules have functions of these names too, which take the path as an argument.
        "unlink" | "open" => is_known && !tokens.is_empty(),
        "write_text" | "write_bytes" => true,
        _ => false,
    };
    has_subject.then_some(value)
}

#[derive(Default)]
struct Reader<'a> {
    variables: HashMap<&'a str, Arg>,
    /// The variables that hold a list of strings, and those that go through one.
    lists: HashMap<&'a str, Vec<Arg>>,
    loops: HashMap<&'a str, Vec<Arg>>,
}

impl<'a> Reader<'a> {
    /// Remembers `name = value` and `for name in values`.
    fn note_binding(&mut self, name: &'a str, previous: Option<&Token<'a>>, rest: &[Token<'a>]) {
        let is_argument = matches!(previous, Some(Symbol('(' | ',')));
        let expression = match rest {
            [Symbol('='), Symbol('=' | '>'), ..] => return,
            [Symbol('='), expression @ ..] if !is_argument => expression,
            [Name("in" | "of"), expression @ ..]
                if matches!(previous, Some(Name("for" | "const" | "let"))) =>
            {
                expression
            }
            _ => return,
        };
        let expression = &expression[..expression_length(expression, ";\n:,")];
        let value = self.value(expression);
        let items = self.strings(expression);
        self.lists.remove(name);
        self.loops.remove(name);
        let known = if rest[0] == Symbol('=') {
            &mut self.lists
        } else {
            &mut self.loops
        };
        known.extend(items.map(|items| (name, items)));
        if value.text.len() <= MAX_VARIABLE_BYTES && value.text != "$_" {
            self.variables.insert(name, value);
        } else {
            self.variables.remove(name);
        }
    }

    /// The items of a list that is written out, and holds only strings.
    fn strings(&self, expression: &[Token<'a>]) -> Option<Vec<Arg>> {
        let inside = match expression {
            [Name(list)] => return self.lists.get(list).cloned(),
            [Symbol('['), inside @ .., Symbol(']')] | [Symbol('('), inside @ .., Symbol(')')] => {
                inside
            }
            _ => return None,
        };
        let items = inside
            .iter()
            .filter(|token| !matches!(token, Symbol(',' | '\n')));
        let strings = items.map(|token| match token {
            Text(text) if text.text.len() <= MAX_VARIABLE_BYTES => Some(text.clone()),
            _ => None,
        });
        strings
            .collect::<Option<Vec<Arg>>>()
            .filter(|strings| !strings.is_empty())
    }

    /// The first variable among the tokens that goes through a known list, with its values.
    fn loop_within<'t>(
        &self,
        mut tokens: impl Iterator<Item = &'t Token<'a>>,
    ) -> Option<(&'a str, Vec<Arg>)>
    where
        'a: 't,
    {
        tokens.find_map(|token| match token {
            Name(name) => Some((*name, self.loops.get(name)?.clone())),
            _ => None,
        })
    }

    /// Reads the arguments in `inside`, with lists and objects laid flat, and counts their tokens.
    fn call(&self, callee: &str, inside: &[Token<'a>]) -> (Call, usize) {
        let mut call = Call {
            callee: callee.to_owned(),
            span: 0..0,
            arguments: Vec::new(),
            subject: None,
            has_list: false,
        };
        let mut at = 0;
        let mut depth = 0_usize;
        let mut key = None;
        let is_bare = |at: usize| {
            at > 0 && matches!(inside.first(), Some(Text(_))) && inside[at - 1] != Symbol(',')
        };
        while let Some(rest) = inside.get(at..) {
            at += match rest {
                [] | [Symbol(')' | ';'), ..] => break,
                [Symbol('\n'), ..] if depth == 0 && is_bare(at) => break,
                [Symbol('{'), Symbol('}'), ..] => {
                    call.arguments.push(Argument {
                        key: key.take(),
                        value: Arg::literal("{}"),
                        is_plain: true,
                    });
                    2
                }
                [Symbol(bracket @ ('[' | '{')), ..] => {
                    call.has_list |= *bracket == '[';
                    call.arguments.extend(key.take().map(|key| Argument {
                        key: Some(key),
                        value: Arg::new("$_", ArgKind::Unresolved),
                        is_plain: false,
                    }));
                    depth += 1;
                    1
                }
                [Symbol(']' | '}'), ..] if depth == 0 => break,
                [Symbol(']' | '}'), ..] => {
                    depth -= 1;
                    1
                }
                [Symbol(',' | '\n'), ..] => 1,
                [Name(name), Symbol(':' | '='), ..] => {
                    key = Some((*name).to_owned());
                    2
                }
                [Text(name), Symbol(':'), ..] => {
                    key = Some(name.text.clone());
                    2
                }
                _ => {
                    let length = expression_length(rest, ",;\n").max(1);
                    let is_plain = length == 1
                        && !matches!(rest[0], Name(name) if self.variables.contains_key(name));
                    call.arguments.push(Argument {
                        key: key.take(),
                        value: self.value(&rest[..length]),
                        is_plain,
                    });
                    length
                }
            };
        }
        (call, at + 1)
    }

    /// What an expression comes to, as far as strings, known variables and path joins tell.
    fn value(&self, expression: &[Token<'a>]) -> Arg {
        if let [Name(word)] = expression
            && (["true", "True", "TRUE", "false", "False", "FALSE"].contains(word)
                || word.starts_with(|c: char| c.is_ascii_digit()))
        {
            return Arg::literal(*word);
        }
        let is_list = expression.first() == Some(&Symbol('['));
        let mut value = Arg::new(
            if is_list { "$_" } else { "" },
            if is_list {
                ArgKind::Unresolved
            } else {
                ArgKind::Literal
            },
        );
        let mut separator = "";
        for (index, token) in expression.iter().enumerate() {
            let next = expression.get(index + 1);
            let part = match token {
                Text(text) => text.clone(),
                Name(name) if self.variables.contains_key(name) => self.variables[name].clone(),
                Name(name)
                    if [
                        "mkdtemp",
                        "mkdtempSync",
                        "tmpdir",
                        "gettempdir",
                        "TemporaryDirectory",
                    ]
                    .contains(name) =>
                {
                    Arg::literal("/tmp/tmp.XXXXXX")
                }
                Name("home" | "homedir") => Arg::literal("~"),
                Name(name) if LISTING_CALLS.contains(name) => {
                    value.kind = ArgKind::Glob;
                    continue;
                }
                Name(name)
                    if next == Some(&Symbol('.'))
                        || PATH_CALLS.contains(name)
                        || ["await", "new"].contains(name) =>
                {
                    continue;
                }
                Name(_) => Arg::new("$_", ArgKind::Unresolved),
                Symbol(symbol) => {
                    separator = if matches!(symbol, ',' | '/' | '.') && !value.text.is_empty() {
                        "/"
                    } else {
                        separator
                    };
                    continue;
                }
            };
            value.text.push_str(std::mem::take(&mut separator));
            value.text.push_str(&part.text);
            value.kind = value.kind.max(part.kind);
        }
        match value {
            Arg {
                kind: ArgKind::Glob,
                text,
            } if !text.contains('*') => Arg::new(
                format!("{}/*", if text.is_empty() { "." } else { &text }),
                ArgKind::Glob,
            ),
            Arg { text, .. } if text.is_empty() && !matches!(expression, [Text(_)]) => {
                Arg::new("$_", ArgKind::Unresolved)
            }
            value => value,
        }
    }
}

/// The number of tokens before one of `ends`, or a closing bracket, outside any bracket.
fn expression_length(tokens: &[Token<'_>], ends: &str) -> usize {
    let mut depth = 0_usize;
    let continues = |token: &&Token<'_>| match token {
        Symbol('(' | '[' | '{') => {
            depth += 1;
            true
        }
        Symbol(')' | ']' | '}') => depth.checked_sub(1).map(|outer| depth = outer).is_some(),
        Symbol(symbol) => depth > 0 || !ends.contains(*symbol),
        _ => true,
    };
    tokens.iter().take_while(continues).count()
}

fn tokenize(source: &str, comments: Comments) -> Vec<(Token<'_>, Span)> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let mut tokens = Vec::new();
    let mut at = 0;
    let mut brackets = Vec::new();
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        let before = |end: &str| rest.find(end).unwrap_or(rest.len());
        let (token, length) = match first {
            '#' if comments == Comments::Hash => (None, before("\n")),
            '/' if comments == Comments::Slashes && rest.starts_with("//") => (None, before("\n")),
            '/' if comments == Comments::Slashes && rest.starts_with("/*") => (None, before("*/")),
            '\'' | '"' | '`' => string(rest, ""),
            _ if ["::", "->", "?."]
                .iter()
                .any(|member| rest.starts_with(member)) =>
            {
                (Some(Symbol('.')), 2)
            }
            _ if is_name(first) => {
                let (name, after) = rest.split_at(rest.find(|c| !is_name(c)).unwrap_or(rest.len()));
                if ["f", "r", "b", "rb", "rf", "fr"].contains(&name)
                    && after.starts_with(['\'', '"'])
                {
                    let (text, length) = string(after, name);
                    (text, name.len() + length)
                } else {
                    (Some(Name(name)), name.len())
                }
            }
            _ => (
                (first == '\n' || !first.is_whitespace()).then_some(Symbol(first)),
                first.len_utf8(),
            ),
        };
        match token {
            Some(Symbol(bracket @ ('(' | '[' | '{'))) => brackets.push(bracket),
            Some(Symbol(')' | ']' | '}')) => _ = brackets.pop(),
            _ => {}
        }
        // Within round brackets an expression goes on over lines, as a long SQL string often does.
        let token = token.filter(|token| *token != Symbol('\n') || brackets.last() != Some(&'('));
        tokens.extend(token.map(|token| (token, at..at + length)));
        at += length;
    }
    tokens
}

/// The string literal that `source` starts with, after Python's `prefix` letters, and its length.
fn string(source: &str, prefix: &str) -> (Option<Token<'static>>, usize) {
    let is_triple = source.starts_with("'''") || source.starts_with("\"\"\"");
    let (quote, inside) = source.split_at(if is_triple { 3 } else { 1 });
    let mut escaped = false;
    let ends = |(index, character): &(usize, char)| {
        let is_end = !escaped && inside[*index..].starts_with(quote);
        escaped = *character == '\\' && !escaped;
        is_end
    };
    let length = inside
        .char_indices()
        .find(ends)
        .map_or(inside.len(), |(index, _)| index);
    let raw = &inside[..length];
    let mut text = if prefix.contains('r') {
        raw.to_owned()
    } else {
        unescape(raw)
    };
    if prefix.contains('f') {
        text = text.replace('{', "${");
    }
    let is_computed = (quote == "`" || prefix.contains('f')) && text.contains("${");
    let kind = if is_computed {
        ArgKind::Unresolved
    } else {
        ArgKind::Literal
    };
    (
        Some(Text(Arg::new(text, kind))),
        source.len().min(length + 2 * quote.len()),
    )
}

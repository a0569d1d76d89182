//! Follows a parsed command in order, keeping its directory, variables and written files.

use std::collections::HashMap;
use std::rc::Rc;

use super::step::{Action, Arg, ArgKind, Command, Step, Stream};
use super::syntax::{Body, Part, Redirect, Script, Span, Stage, Word};
use super::{MAX_DEPTH, TooComplex, parser};
use crate::model::{Dialect, Invocation, path};

/// What a subshell or a nested shell changes only for itself.
#[derive(Clone)]
pub(super) struct Scope {
    pub dialect: Dialect,
    pub cwd: Option<Rc<str>>,
    pub remote: bool,
    /// Where the text being followed starts in the whole command, if it is there verbatim.
    offset: Option<usize>,
    span: Span,
    depends_from: usize,
    /// After `set -e`, each command needs all before it to succeed.
    pub stops_on_error: bool,
}

pub(super) struct Walker<'a> {
    whole: &'a str,
    pub scope: Scope,
    pub variables: HashMap<String, Vec<Arg>>,
    pub files: HashMap<String, Stream>,
    functions: HashMap<String, Rc<Script>>,
    steps: Vec<Step>,
    depth: usize,
    /// Bytes of work left. Variables and functions could otherwise multiply without end.
    budget: Option<usize>,
}

impl<'a> Walker<'a> {
    pub fn follow(call: &Invocation<'a>) -> Result<Vec<Step>, TooComplex> {
        let mut walker = Self {
            whole: call.command,
            scope: Scope {
                dialect: call.dialect,
                cwd: call.cwd.map(|cwd| path::normalize(cwd).into()),
                remote: false,
                offset: Some(0),
                span: 0..call.command.len(),
                depends_from: 0,
                stops_on_error: false,
            },
            variables: HashMap::new(),
            files: HashMap::new(),
            functions: HashMap::new(),
            steps: Vec::new(),
            depth: 0,
            budget: Some(16 * call.command.len() + (1 << 18)),
        };
        if let Some(program) = call.typed_into {
            walker.scope.offset = None;
            let typed = Stream::text(Arg::literal(call.command));
            walker.script(&parser::parse(program, call.dialect)?, &typed);
            // Starting the program was a call of its own.
            let own = Self::follow(&Invocation {
                command: program,
                typed_into: None,
                ..*call
            })?;
            let own: Vec<String> = own
                .iter()
                .map(|step| format!("{:?}", step.action))
                .collect();
            walker
                .steps
                .retain(|step| !own.contains(&format!("{:?}", step.action)));
            walker
                .steps
                .iter_mut()
                .for_each(|step| step.depends_from = usize::MAX);
        } else {
            walker.script(
                &parser::parse(call.command, call.dialect)?,
                &Stream::Nothing,
            );
        }
        walker.budget.map(|_| walker.steps).ok_or(TooComplex)
    }

    /// Takes `bytes` from the budget, and says whether there were enough.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.and_then(|left| left.checked_sub(bytes));
        self.budget.is_some()
    }

    pub fn record(&mut self, action: Action) {
        let Scope {
            span,
            cwd,
            remote,
            depends_from,
            ..
        } = self.scope.clone();
        self.steps.push(Step {
            action,
            span,
            cwd,
            remote,
            depends_from,
        });
    }

    /// Runs `work` one level deeper, or gives up on the whole command at the depth limit.
    pub fn deeper(&mut self, work: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth >= 2 * MAX_DEPTH {
            self.budget = None;
        }
        if !self.spend(1) {
            return Stream::Unknown;
        }
        self.depth += 1;
        let output = work(self);
        self.depth -= 1;
        output
    }

    /// Runs `work`, and then undoes its changes of scope.
    pub fn apart(&mut self, work: impl FnOnce(&mut Self) -> Stream) -> Stream {
        let outer = self.scope.clone();
        let output = self.deeper(work);
        self.scope = outer;
        output
    }

    pub fn subshell(&mut self, script: &Script, input: &Stream) -> Stream {
        self.apart(|walker| walker.pipelines(script, input))
    }

    pub fn script(&mut self, script: &Script, input: &Stream) -> Stream {
        self.deeper(|walker| walker.pipelines(script, input))
    }

    /// Follows `text` as a nested shell would run it.
    pub fn shell_text(&mut self, text: &str, dialect: Dialect, input: &Stream) -> Stream {
        let parsed = self.spend(text.len()).then(|| parser::parse(text, dialect));
        let Some(Ok(script)) = parsed else {
            self.budget = None;
            return Stream::Unknown;
        };
        self.apart(|walker| {
            walker.scope.dialect = dialect;
            walker.scope.offset = walker.locate(text);
            walker.pipelines(&script, input)
        })
    }

    /// Where `text` is in the whole command, looking from the current step on.
    fn locate(&mut self, text: &str) -> Option<usize> {
        const REACH: usize = 4096;
        let from = self.scope.span.start;
        let end = self.whole.len().min(from + text.len() + REACH);
        let found = memchr::memmem::find(self.whole.as_bytes().get(from..end)?, text.as_bytes());
        found.map(|at| from + at)
    }

    /// Records `action` at `part` of `text`, a program that the current step runs.
    pub fn record_parts(&mut self, text: &str, actions: Vec<(Span, Action)>) {
        let (offset, outer) = (self.locate(text), self.scope.span.clone());
        for (part, action) in actions {
            self.scope.span = offset.map_or(outer.clone(), |at| at + part.start..at + part.end);
            self.record(action);
        }
        self.scope.span = outer;
    }

    fn pipelines(&mut self, script: &Script, input: &Stream) -> Stream {
        let mut output = Stream::Nothing;
        for (index, pipeline) in script.pipelines.iter().enumerate() {
            if index > 0 && !pipeline.needs_success && !self.scope.stops_on_error {
                self.scope.depends_from = self.steps.len();
            }
            let mut stream = input.clone();
            for (position, stage) in pipeline.stages.iter().enumerate() {
                if position > 0 && matches!(stream, Stream::Nothing) {
                    stream = Stream::Unknown;
                }
                stream = self.stage(stage, stream);
            }
            output = output.then(stream);
        }
        output
    }

    fn stage(&mut self, stage: &Stage, mut input: Stream) -> Stream {
        if !self.spend(8) {
            return Stream::Unknown;
        }
        if let Some(offset) = self.scope.offset {
            self.scope.span = offset + stage.span.start..offset + stage.span.end;
        }
        for redirect in &stage.redirects {
            match redirect {
                Redirect::Read(file) => {
                    let file = self.expand_whole(file);
                    input = self.read(&file);
                }
                Redirect::Text(text) => {
                    input = text.get().map_or(Stream::Unknown, |text| {
                        Stream::text(self.expand_whole(text))
                    });
                }
                Redirect::Write(_) | Redirect::Append(_) => {}
            }
        }
        let first_step = self.steps.len();
        let mut output = self.body(&stage.body, &input);
        for redirect in &stage.redirects {
            if let Redirect::Write(file) | Redirect::Append(file) = redirect {
                let file = self.expand_whole(file);
                let content = std::mem::take(&mut output);
                let content = if self.reads_own_output(first_step, &file) {
                    Stream::text(Arg::literal(""))
                } else {
                    content
                };
                self.write(file, content, matches!(redirect, Redirect::Append(_)));
            }
        }
        output
    }

    /// In `sort list > list`, the shell empties the file before the program reads it.
    fn reads_own_output(&self, first_step: usize, file: &Arg) -> bool {
        matches!(self.steps.get(first_step), Some(Step { action: Action::Run(command), .. })
            if command.is("cat sort sed awk grep jq yq head tail uniq cut tr") && command.args.last() == Some(file))
    }

    fn body(&mut self, body: &Body, input: &Stream) -> Stream {
        match body {
            Body::End => Stream::Unknown,
            Body::Words(words) if words.is_empty() => Stream::text(Arg::literal("")),
            Body::Words(words) => {
                let assignments = words.iter().take_while(|word| self.assign(word)).count();
                let command = &words[assignments..];
                if command.first().is_some_and(|first| {
                    ["export", "local", "declare", "readonly"]
                        .iter()
                        .any(|keyword| first.is_keyword(keyword))
                }) {
                    command.iter().for_each(|word| _ = self.assign(word));
                    return Stream::Nothing;
                }
                let args = self.expand_all(command, input);
                self.run(&args, input)
            }
            Body::Values(words) => {
                let values = self.expand_all(words, input);
                match values.as_slice() {
                    _ if values.iter().any(|value| {
                        value.text.to_ascii_lowercase().contains(".downloadstring")
                    }) =>
                    {
                        Stream::Download
                    }
                    [one] if !one.is_many() => Stream::text(one.clone()),
                    _ => Stream::Names(values.into()),
                }
            }
            Body::Assignment { name, value } => {
                let values = match self.script(value, &Stream::Nothing) {
                    Stream::Text(text) => vec![Arg::clone(&text)],
                    Stream::Download => vec![Arg::new(format!("${name}"), ArgKind::Download)],
                    Stream::Names(names) => names.to_vec(),
                    Stream::Nothing | Stream::Unknown => Vec::new(),
                };
                self.variables.insert(name.clone(), values);
                Stream::Nothing
            }
            Body::Each { name, values } => {
                let mut values = self.expand_all(values, input);
                for value in values.iter_mut().filter(|value| value.text == "$(…)") {
                    value.kind = ArgKind::Listed;
                }
                self.variables.insert(name.clone(), values);
                Stream::Nothing
            }
            Body::Block(script) => self.script(script, input),
            Body::Subshell(script) => self.subshell(script, input),
            Body::Function { name, body } => {
                self.functions.insert(name.clone(), Rc::clone(body));
                Stream::Nothing
            }
        }
    }

    /// Takes note of `NAME=value`, and says whether the word was one.
    fn assign(&mut self, word: &Word) -> bool {
        let Some((name, _)) = word.parts.first().and_then(|part| match part {
            Part::Bare(text) => text.split_once('='),
            _ => None,
        }) else {
            return false;
        };
        if name.is_empty()
            || !name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            return false;
        }
        let mut values = self.expand(word, &Stream::Nothing);
        for value in &mut values {
            value.text = value
                .text
                .get(name.len() + 1..)
                .unwrap_or_default()
                .to_owned();
        }
        values.retain(|value| value.text != "$(…)" || value.kind != ArgKind::Unresolved);
        self.variables.insert(name.to_owned(), values);
        true
    }

    pub fn set_parameters(&mut self, args: &[Arg]) {
        for (index, arg) in args.iter().take(9).enumerate() {
            self.variables
                .insert((index + 1).to_string(), vec![arg.clone()]);
        }
        self.variables.insert("@".to_owned(), args.to_vec());
    }

    /// Follows one expanded command, and gives what it would print.
    pub fn run(&mut self, args: &[Arg], input: &Stream) -> Stream {
        let [program, args @ ..] = args else {
            return Stream::Nothing;
        };
        if !self.spend(args.iter().map(|arg| arg.text.len() + 1).sum()) {
            return Stream::Unknown;
        }
        if program.kind == ArgKind::Download {
            self.record(Action::RunDownload);
            return Stream::Unknown;
        }
        if program.text.contains(['/', '\\']) && self.run_file(program, args) {
            return Stream::Unknown;
        }
        let command = Command::new(&program.text, args.to_vec(), self.scope.dialect);
        let name = if command.dialect == Dialect::Posix {
            &program.text
        } else {
            &command.program
        };
        // Taken out while it runs, so that a function that calls itself ends.
        if let Some((name, body)) = self.functions.remove_entry(name) {
            self.set_parameters(args);
            let output = self.script(&body, input);
            self.functions.insert(name, body);
            return output;
        }
        let command = self.with_piped_operands(command, input);
        self.record(Action::Run(command.clone()));
        self.deeper(|walker| {
            let inner = walker
                .unwrap(&command, input)
                .or_else(|| walker.receive(&command, input));
            inner.unwrap_or_else(|| walker.output(&command, input))
        })
    }

    pub fn resolve(&self, file: &Arg) -> String {
        path::resolve(self.scope.cwd.as_deref(), &file.text)
    }

    pub fn read(&self, file: &Arg) -> Stream {
        match file.text.as_str() {
            "/dev/null" | "nul" | "NUL" => Stream::text(Arg::literal("")),
            _ if self.files.is_empty() => Stream::Unknown,
            _ => self
                .files
                .get(&self.resolve(file))
                .cloned()
                .unwrap_or(Stream::Unknown),
        }
    }

    pub fn write(&mut self, file: Arg, content: Stream, appends: bool) {
        let sinks = "/dev/null /dev/stdout /dev/stderr /dev/tty nul $null -";
        if file.text.is_empty() || crate::text::lists(sinks, &file.text.to_ascii_lowercase()) {
            return;
        }
        let resolved = self.resolve(&file);
        let earlier = self.files.remove(&resolved);
        if !appends && earlier.is_none() {
            let is_empty =
                matches!(&content, Stream::Text(text) if matches!(text.text.trim(), "" | "$null"));
            self.record(if is_empty {
                Action::Empty(file)
            } else {
                Action::Overwrite(file)
            });
        }
        self.files.insert(
            resolved,
            earlier
                .filter(|_| appends)
                .unwrap_or_default()
                .then(content),
        );
    }
}

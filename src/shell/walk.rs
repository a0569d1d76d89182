//! Follows a parsed command in order, keeping its directory, variables and written files.

use std::rc::Rc;

use foldhash::HashMap;

use super::runners::Runners;
use super::step::{Action, Arg, ArgKind, Command, Step, Stream};
use super::syntax::{Body, Part, Pipeline, Redirect, Script, Setting, Span, Stage};
use super::variables::{Saved, Variables};
use super::{MAX_DEPTH, TooComplex, parser};
use crate::model::{Dialect, Invocation, path};

/// What is known beyond the command's own text.
pub trait Surroundings {
    /// The text of a script or a build file.
    fn file(&self, _path: &str) -> Option<String> {
        None
    }

    /// The command that a package manager printed when it ran this script.
    fn echoed(&self, _script: &str) -> Option<String> {
        None
    }

    /// Whether the output shows that `cd` could not enter the folder, as it is written.
    fn cannot_enter(&self, _folder: &str) -> bool {
        false
    }
}

impl Surroundings for () {}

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
    pub variables: Variables,
    /// What the running script or function was given.
    pub arguments: Rc<[Arg]>,
    pub is_conditional: bool,
    pub is_repeated: bool,
    guards_from: Option<usize>,
    pub script: Option<Rc<str>>,
    /// The code of each `trap … EXIT`, and where it is written.
    at_exit: Vec<(Arg, Span)>,
}

/// What a subshell cannot change for the shell that started it, and its variables, lie in `scope`.
pub(super) struct Walker<'a> {
    whole: &'a str,
    pub scope: Scope,
    pub runners: &'a Runners,
    pub surroundings: &'a dyn Surroundings,
    /// The very bytes that the latest command printed, if its text spells them out.
    pub verbatim: Option<Rc<str>>,
    /// The here-document that the latest command passed on, before the shell filled it in.
    pub template: Option<Rc<str>>,
    /// For the running function, the outer values of its `local` variables.
    pub hidden: Vec<Saved>,
    /// The scripts and targets that are running, which ends one that runs itself.
    pub running: Vec<String>,
    /// The variables of the `for` loops so far.
    pub loop_names: Vec<String>,
    pub files: HashMap<String, Stream>,
    functions: HashMap<String, Rc<Script>>,
    pub steps: Vec<Step>,
    depth: usize,
    /// Bytes of work left. Variables and functions could otherwise multiply without end.
    budget: Option<usize>,
}

impl<'a> Walker<'a> {
    pub fn follow(
        call: &Invocation<'a>,
        runners: &'a Runners,
        surroundings: &'a dyn Surroundings,
    ) -> Result<Vec<Step>, TooComplex> {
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
                variables: Variables::default(),
                arguments: Rc::default(),
                is_conditional: false,
                is_repeated: false,
                guards_from: None,
                script: None,
                at_exit: Vec::new(),
            },
            runners,
            surroundings,
            verbatim: None,
            template: None,
            hidden: Vec::new(),
            running: Vec::new(),
            loop_names: Vec::new(),
            files: HashMap::default(),
            functions: HashMap::default(),
            steps: Vec::new(),
            depth: 0,
            budget: Some(16 * call.command.len() + (1 << 18)),
        };
        if let Some(program) = call.typed_into {
            walker.scope.offset = None;
            let typed = Stream::text(Arg::literal(call.command));
            walker.script(&parser::parse(program, call.dialect)?, &typed);
            // Starting the program was a call of its own.
            let own = Self::follow(
                &Invocation {
                    command: program,
                    typed_into: None,
                    ..*call
                },
                runners,
                surroundings,
            )?;
            walker
                .steps
                .retain(|step| own.iter().all(|own| own.action != step.action));
            for step in &mut walker.steps {
                step.depends_from = usize::MAX;
                step.guards_from = None;
            }
        } else {
            let printed = walker.script(
                &parser::parse(call.command, call.dialect)?,
                &Stream::Nothing,
            );
            if let Stream::File(step, shown) = printed
                && let Action::Read { lines, .. } = &mut walker.steps[step].action
            {
                *lines = Some(shown);
            }
            walker.exit();
        }
        walker.budget.map(|_| walker.steps).ok_or(TooComplex)
    }

    /// Takes `bytes` from the budget, and says whether there were enough.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.and_then(|left| left.checked_sub(bytes));
        self.budget.is_some()
    }

    pub fn record(&mut self, action: Action) {
        let scope = &self.scope;
        self.steps.push(Step {
            action,
            span: scope.span.clone(),
            cwd: scope.cwd.clone(),
            remote: scope.remote,
            depends_from: scope.depends_from,
            is_conditional: scope.is_conditional,
            is_repeated: scope.is_repeated,
            guards_from: scope.guards_from,
            decides_status: true,
            is_followed: false,
            script: scope.script.clone(),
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
        let at_exit = std::mem::take(&mut self.scope.at_exit);
        let outer = self.scope.clone();
        let output = self.deeper(|walker| {
            let output = work(walker);
            walker.exit();
            output
        });
        self.scope = Scope { at_exit, ..outer };
        output
    }

    /// Keeps `code` for the end of this shell, when its variables have their last values.
    pub fn defer(&mut self, code: &Arg) {
        const MAX_TRAPS: usize = 8;
        if self.scope.at_exit.len() == MAX_TRAPS {
            self.exit();
        }
        self.scope
            .at_exit
            .push((code.clone(), self.scope.span.clone()));
    }

    fn exit(&mut self) {
        for (code, span) in std::mem::take(&mut self.scope.at_exit) {
            (self.scope.span, self.scope.depends_from) = (span, self.steps.len());
            self.shell_code(&code, Dialect::Posix, &Stream::Nothing);
        }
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
    pub fn locate(&mut self, text: &str) -> Option<usize> {
        const REACH: usize = 4096;
        let from = self.scope.span.start;
        let end = self.whole.len().min(from + text.len() + REACH);
        let near = self.whole.as_bytes().get(from..end)?;
        // Preparing a search takes as long as its text is, so only the start of a long script is searched for.
        let opening = &text.as_bytes()[..text.len().min(32)];
        let mut at = 0;
        loop {
            at += memchr::memmem::find(near.get(at..)?, opening)?;
            if near[at..].starts_with(text.as_bytes()) {
                return Some(from + at);
            }
            at += 1;
        }
    }

    /// Records `action` at `part` of `text`, a program that the current step runs.
    pub fn record_parts(&mut self, text: &str, actions: Vec<(Span, Action)>) {
        let offset = self.locate(text);
        for (part, action) in actions {
            self.at_part(offset, &part, |walker| walker.record(action));
        }
    }

    /// Runs `work` at `part` of a program that starts at `offset` in the whole command, if that is known.
    pub fn at_part(&mut self, offset: Option<usize>, part: &Span, work: impl FnOnce(&mut Self)) {
        let span = offset.map_or(self.scope.span.clone(), |at| at + part.start..at + part.end);
        let outer = std::mem::replace(&mut self.scope.span, span);
        work(self);
        self.scope.span = outer;
    }

    fn pipelines(&mut self, script: &Script, input: &Stream) -> Stream {
        let mut output = Stream::Nothing;
        let was_conditional = self.scope.is_conditional;
        // Where the present `&&` chain starts among the steps, and whether it has a second link.
        let mut chain_start = self.steps.len();
        let mut is_chained = false;
        let mut open_cases = Vec::new();
        for run in script.pipelines.chunk_by(|a, b| a.setting == b.setting) {
            let setting = run[0].setting;
            let outer = self.scope.clone();
            let run_start = self.steps.len();
            self.scope.is_conditional |= setting == Setting::Branch;
            for pipeline in run {
                if self.is_in_unchosen_arm(pipeline, &mut open_cases) {
                    continue;
                }
                let is_first = std::ptr::eq(pipeline, &script.pipelines[0]);
                if !is_first && !pipeline.needs_success {
                    if !self.scope.stops_on_error {
                        self.scope.depends_from = self.steps.len();
                    }
                    // `set -e` overlooks a failure inside a chain, or before `||`.
                    if !self.scope.stops_on_error || is_chained || setting == Setting::Branch {
                        self.hide_status(chain_start);
                    }
                    chain_start = self.steps.len();
                }
                is_chained = pipeline.needs_success;
                output = output.then(self.link_of_chain(pipeline, chain_start, input));
            }
            self.scope.is_conditional = was_conditional;
            match setting {
                Setting::Plain => continue,
                Setting::Branch => {
                    let work = self.scope.variables.merge(&outer.variables);
                    self.spend(work);
                }
                Setting::Background => {
                    self.hide_status(run_start);
                    self.scope.variables = outer.variables;
                }
            }
            self.scope.cwd = outer.cwd;
        }
        output
    }

    fn link_of_chain(&mut self, pipeline: &Pipeline, chain_start: usize, input: &Stream) -> Stream {
        let outer_guards = self.scope.guards_from;
        let was_repeated = self.scope.is_repeated;
        if pipeline.needs_success {
            self.scope.guards_from = outer_guards.or(Some(chain_start));
        }
        self.scope.is_repeated |= pipeline.is_in_loop;
        let output = self.pipeline(&pipeline.stages, input);
        self.scope.guards_from = outer_guards;
        self.scope.is_repeated = was_repeated;
        output
    }

    /// Notes that the call's status will say nothing about the steps from `first` on.
    pub fn hide_status(&mut self, first: usize) {
        for step in &mut self.steps[first..] {
            step.decides_status = false;
        }
    }

    fn pipeline(&mut self, stages: &[Stage], input: &Stream) -> Stream {
        let mut stream = input.clone();
        let mut stage_start = self.steps.len();
        for (position, stage) in stages.iter().enumerate() {
            // A pipeline has the status of its last stage.
            self.hide_status(stage_start);
            stage_start = self.steps.len();
            if position > 0 && matches!(stream, Stream::Nothing) {
                stream = Stream::Unknown;
            }
            // Each stage has a shell of its own. The body of `… | while read x` follows as if it had none.
            let reads = matches!(&stage.body, Body::Words(words) if words.iter().any(|word| word.is_keyword("read")));
            stream = if stages.len() > 1 && self.scope.dialect == Dialect::Posix && !reads {
                self.apart(|walker| walker.stage(stage, stream))
            } else {
                self.stage(stage, stream)
            };
        }
        stream
    }

    fn stage(&mut self, stage: &Stage, mut input: Stream) -> Stream {
        if !self.spend(8) {
            return Stream::Unknown;
        }
        if let Some(offset) = self.scope.offset {
            self.scope.span = offset + stage.span.start..offset + stage.span.end;
        }
        if !matches!(input, Stream::Text(_)) {
            self.verbatim = None;
            self.template = None;
        }
        let mut fed = None;
        for redirect in &stage.redirects {
            match redirect {
                Redirect::Read(file) => {
                    let file = self.expand_whole(file);
                    input = self.read_lazily(&file);
                    fed = Some(file);
                }
                Redirect::Text(text) => {
                    input = text.get().map_or(Stream::Unknown, |text| {
                        Stream::text(self.expand_whole(&text.word))
                    });
                    self.template = text.get().and_then(|text| text.template.clone());
                    // A here-string gets a newline, and a document has its own.
                    self.verbatim = match text.get().map(|text| text.word.parts.as_slice()) {
                        Some([Part::Quoted(text)]) if text.ends_with('\n') => {
                            Some(text.as_str().into())
                        }
                        _ => None,
                    };
                }
                Redirect::Write(_)
                | Redirect::Append(_)
                | Redirect::WriteOther(_)
                | Redirect::AppendOther(_) => {}
            }
        }
        let first_step = self.steps.len();
        let mut output = self.body(&stage.body, &input);
        for redirect in &stage.redirects {
            if let Redirect::Write(file) | Redirect::Append(file) = redirect {
                let file = self.expand_whole(file);
                let content = std::mem::take(&mut output);
                if !matches!(stage.body, Body::Words(_)) {
                    self.verbatim = None;
                    self.template = None;
                }
                let content =
                    if fed.as_ref() == Some(&file) || self.reads_own_output(first_step, &file) {
                        self.verbatim = Some("".into());
                        Stream::text(Arg::literal(""))
                    } else {
                        content
                    };
                self.write(file, content, matches!(redirect, Redirect::Append(_)));
            } else if let Redirect::WriteOther(file) = redirect {
                let file = self.expand_whole(file);
                self.write(file, Stream::Unknown, false);
            } else if let Redirect::AppendOther(file) = redirect {
                let file = self.expand_whole(file);
                self.write(file, Stream::Unknown, true);
            }
        }
        output
    }

    /// In `sort list > list`, the shell empties the file before the program reads it.
    fn reads_own_output(&self, first_step: usize, file: &Arg) -> bool {
        matches!(self.steps.get(first_step), Some(Step { action: Action::Run(command), .. })
            if command.is_any(&["cat", "sort", "sed", "awk", "grep", "jq", "yq", "head", "tail", "uniq", "cut", "tr", "iconv", "tac", "nl", "expand", "fold", "fmt", "column", "paste"]) && command.args.last() == Some(file))
    }

    fn body(&mut self, body: &Body, input: &Stream) -> Stream {
        match body {
            Body::End | Body::EndCase => Stream::Unknown,
            Body::Arm { .. } => Stream::Nothing,
            Body::Case(subject) => {
                self.expand(subject, input);
                Stream::Nothing
            }
            Body::Words(words) if words.is_empty() => {
                self.verbatim = Some("".into());
                Stream::text(Arg::literal(""))
            }
            Body::Words(words) => self.simple_command(words, input),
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
                    Stream::Nothing | Stream::Unknown | Stream::File(..) => Vec::new(),
                };
                self.set_variable(name, values);
                Stream::Nothing
            }
            Body::Each { name, values } => {
                let mut values = self.expand_all(values, input);
                for value in values.iter_mut().filter(|value| value.is_unknown()) {
                    value.kind = ArgKind::Listed;
                }
                self.set_variable(name, values);
                if !self.loop_names.contains(name) {
                    self.loop_names.push(name.clone());
                }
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
        // A variable such as `$SUDO` is often empty.
        if program.kind == ArgKind::Unresolved
            && program.text.starts_with('$')
            && !program.text.contains('/')
            && args.first().is_some_and(|next| !next.is_option())
        {
            return self.deeper(|walker| walker.run(args, input));
        }
        if program.text.contains(['/', '\\']) {
            self.run_file(program, args);
        }
        self.run_named(program, args, input)
    }

    /// Follows a script's name as a program's, without its text.
    pub fn run_program(&mut self, words: &[Arg], input: &Stream) {
        if let [program, args @ ..] = words {
            self.run_named(program, args, input);
        }
    }

    fn run_named(&mut self, program: &Arg, args: &[Arg], input: &Stream) -> Stream {
        let command = Command::new(&program.text, args.to_vec(), self.scope.dialect);
        let name = if command.dialect == Dialect::Posix {
            &program.text
        } else {
            &command.program
        };
        // Taken out while it runs, so that a function that calls itself ends.
        if let Some((name, body)) = self.functions.remove_entry(name) {
            let outer = std::mem::take(&mut self.hidden);
            let outer_arguments = Rc::clone(&self.scope.arguments);
            let outer_parameters = self.scope.variables.get("@").to_vec();
            self.set_parameters(args);
            let output = self.script(&body, input);
            self.set_parameters(&outer_parameters);
            self.scope.arguments = outer_arguments;
            let own = std::mem::replace(&mut self.hidden, outer);
            self.restore(own);
            self.functions.insert(name, body);
            return output;
        }
        if command.is("shift") {
            self.shift_parameters(args);
        }
        let command = Rc::new(super::implied::spell_out(command, input));
        let index = self.steps.len();
        self.record(Action::Run(Rc::clone(&command)));
        let passes_bytes_on = command.is("tee") || (command.is("cat") && command.args.is_empty());
        if !passes_bytes_on {
            self.verbatim = None;
            self.template = None;
        }
        let output = self.deeper(|walker| {
            walker.run_target(&command);
            let inner = walker
                .unwrap(&command, input)
                .or_else(|| walker.receive(&command, input));
            inner.unwrap_or_else(|| walker.output(&command, input))
        });
        self.steps[index].is_followed = self.steps.len() > index + 1;
        output
    }
}

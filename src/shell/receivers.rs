//! Programs that execute text: shells, database clients and interpreters.

use std::sync::LazyLock;

use regex::Regex;

use super::options::{Valued, after_parameter, is_parameter, values};
use super::output::decode_base64;
use super::runners::{Interpreter, Operands, Syntax};
use super::script::{self, Comments};
use super::step::{Action, Arg, ArgKind, Command, Lines, Stream};
use super::walk::Walker;
use super::{quote, sql};
use crate::model::{Dialect, path};

/// The calls that hand a string to a shell, by the last part of their name.
const SHELL_CALLS: &[&str] = &[
    "system",
    "popen",
    "Popen",
    "exec",
    "execSync",
    "execFile",
    "execFileSync",
    "spawn",
    "spawnSync",
    "execa",
    "execaSync",
    "run",
    "call",
    "check_call",
    "check_output",
    "getoutput",
    "getstatusoutput",
    "shell_exec",
    "passthru",
    "sh",
    "$",
];
/// The calls that hand a string to a database.
const SQL_CALLS: &[&str] = &[
    "execute",
    "executescript",
    "executemany",
    "exec",
    "exec_driver_sql",
    "query",
    "run",
    "raw",
    "prepare",
    "sql",
    "text",
    "unsafe",
    "$executeRaw",
    "$executeRawUnsafe",
    "$queryRaw",
    "$queryRawUnsafe",
    "statement",
    "unprepared",
    "exec_query",
    "do",
];

#[derive(Clone, Copy)]
enum Language {
    Shell(Dialect),
    Sql,
    Redis,
    Script(Comments),
}

impl From<Syntax> for Language {
    fn from(syntax: Syntax) -> Self {
        match syntax {
            Syntax::Sql => Self::Sql,
            Syntax::Redis => Self::Redis,
            Syntax::Python => Self::Script(Comments::Hash),
            Syntax::Javascript => Self::Script(Comments::Slashes),
        }
    }
}

impl Walker<'_> {
    /// Follows the text that `command` executes, if it is a program that does so.
    pub(super) fn receive(&mut self, command: &Command, input: &Stream) -> Option<Stream> {
        let args = command.args.as_slice();
        match command.program.as_str() {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" => {
                return Some(self.posix_shell(args, input));
            }
            "pwsh" | "powershell" => self.powershell(args, input),
            "cmd" => {
                let start = args.iter().position(|arg| {
                    ["/c", "/k", "//c"].contains(&arg.text.to_ascii_lowercase().as_str())
                })?;
                self.nested_line(&args[start + 1..], Dialect::Cmd, input);
            }
            "iex" | "invoke-expression" if args.is_empty() => {
                self.code(input, Language::Shell(Dialect::PowerShell))
            }
            "eval" | "iex" | "invoke-expression" | "[scriptblock]::create" => {
                return Some(self.shell_code(
                    &Arg::join(Valued::Only("").skip(args)),
                    command.dialect,
                    input,
                ));
            }
            // A function's own variables would be gone by the end.
            "trap" if command.has_any_arg(&["EXIT", "0"]) && self.hidden.is_empty() => {
                self.defer(args.first()?)
            }
            "trap" => return Some(self.shell_code(args.first()?, Dialect::Posix, input)),
            "source" | "." => {
                self.script_file(args.first(), input, Language::Shell(Dialect::Posix))
            }
            "awk" | "gawk" | "mawk" if self.awk(args) => {}
            program => {
                let applies = |interpreter: &&Interpreter| match &interpreter.subcommands {
                    Some(words) => words.split('|').any(|word| command.has_arg(word)),
                    None => true,
                };
                let interpreter = self.runners.interpreters(program).find(applies)?;
                return Some(self.interpreter(interpreter, command, input));
            }
        }
        Some(Stream::Unknown)
    }

    /// Runs the file, or else the input, as code.
    fn script_file(&mut self, file: Option<&Arg>, input: &Stream, language: Language) {
        let Some(file) = file.filter(|file| !["-", "/dev/stdin"].contains(&file.text.as_str()))
        else {
            return self.code(input, language);
        };
        match self.read(file) {
            Stream::Unknown => self.known_script(&self.resolve(file), |_| language),
            written => self.code(&written, language),
        }
    }

    fn known_script(&mut self, file: &str, language: impl FnOnce(&str) -> Language) {
        if !self.scope.remote
            && let Some(text) = self.surroundings.file(file)
        {
            self.within(file, "", |walker| {
                walker.set_variable("0", vec![Arg::literal(file)]);
                let language = language(&text);
                walker.code(&Stream::text(Arg::literal(text)), language);
            });
        }
    }

    /// Follows `system("…")` and `print "…" | "sh"`, with a variable for the rest, and says whether there was one.
    fn awk(&mut self, args: &[Arg]) -> bool {
        static RUN: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r#"(?:^|[^\\\w])system *\( *"([^"]*)"( *\))?|printf? *\(?"([^"]*)"[^|;}]*\| *"(?:/bin/)?(?:ba)?sh""#).ok()
        });
        let script = Valued::Only("-F -v")
            .skip(args)
            .first()
            .filter(|script| script.text.contains("system") || script.text.contains("sh\""));
        let calls = script
            .iter()
            .flat_map(|script| RUN.iter().flat_map(|run| run.captures_iter(&script.text)));
        let lines: Vec<String> = calls
            .filter_map(|call| {
                Some(format!(
                    "{}{}",
                    call.get(1).or(call.get(3))?.as_str(),
                    call.get(2).map_or("${_line}", |_| "")
                ))
            })
            .collect();
        for line in &lines {
            self.shell_text(line, Dialect::Posix, &Stream::Nothing);
        }
        !lines.is_empty()
    }

    fn posix_shell(&mut self, args: &[Arg], input: &Stream) -> Stream {
        let operands = Valued::Only("-o -O --rcfile").skip(args);
        let options = &args[..args.len() - operands.len()];
        let has = |letter: char| {
            options.iter().any(|arg| {
                arg.is_option() && !arg.text.starts_with("--") && arg.text.contains(letter)
            })
        };
        if has('n')
            || options
                .iter()
                .any(|arg| ["--version", "--help"].contains(&arg.text.as_str()))
        {
            return Stream::Unknown;
        }
        if has('c')
            && let [code, parameters @ ..] = operands
        {
            self.set_parameters(parameters.get(1..).unwrap_or_default());
            self.set_variable("0", parameters.first().cloned().into_iter().collect());
            return self.shell_code(code, Dialect::Posix, input);
        }
        let file = if has('s') { None } else { operands.first() };
        self.set_parameters(
            operands
                .get(usize::from(file.is_some())..)
                .unwrap_or_default(),
        );
        // A user's rule may name the script as a program.
        if let (Some(file), [_, args @ ..]) = (file, operands) {
            self.record(Action::Run(
                Command::new(&file.text, args.to_vec(), Dialect::Posix).into(),
            ));
        }
        self.script_file(file, input, Language::Shell(Dialect::Posix));
        Stream::Unknown
    }

    fn powershell(&mut self, args: &[Arg], input: &Stream) {
        let language = Language::Shell(Dialect::PowerShell);
        let is_encoded =
            |arg: &Arg| arg.text == "-ec" || is_parameter(&arg.text, "-EncodedCommand");
        if let Some(code) = after_parameter(args, "-Command")
            .filter(|code| code.first().is_some_and(|first| first.text != "-"))
        {
            self.nested_line(code, Dialect::PowerShell, input);
        } else if let Some(file) = after_parameter(args, "-File") {
            self.script_file(file.first(), input, language);
        } else if let Some(encoded) = args.iter().skip_while(|arg| !is_encoded(arg)).nth(1) {
            let bytes = decode_base64(&encoded.text).unwrap_or_default();
            let units: Vec<u16> = bytes
                .as_chunks::<2>()
                .0
                .iter()
                .map(|pair| u16::from_le_bytes(*pair))
                .collect();
            self.shell_text(
                &String::from_utf16_lossy(&units),
                Dialect::PowerShell,
                input,
            );
        } else {
            match Valued::Only("-ExecutionPolicy -ep -WindowStyle").skip(args) {
                [] => self.code(input, language),
                code => self.nested_line(code, Dialect::PowerShell, input),
            }
        }
    }

    /// Windows shells take the rest of the line, whether it came as one word or as many.
    fn nested_line(&mut self, words: &[Arg], dialect: Dialect, input: &Stream) {
        let requote = |word: &Arg| {
            if word.text.contains(' ') && words.len() > 1 {
                Arg::new(format!("\"{}\"", word.text), word.kind)
            } else {
                word.clone()
            }
        };
        self.shell_code(
            &Arg::join(&words.iter().map(requote).collect::<Vec<_>>()),
            dialect,
            input,
        );
    }

    fn interpreter(&mut self, receiver: &Interpreter, command: &Command, input: &Stream) -> Stream {
        let args = command.args.as_slice();
        let operands = Valued::Only("-W -X -r -d -I --require --import -c -e -m").skip(args);
        // Options after a script's name are the script's own.
        let own = if receiver.operands == Operands::File {
            &args[..args.len() - operands.len()]
        } else {
            args
        };
        if let Some(module) = own.iter().position(|arg| arg.text == "-m")
            && receiver.operands == Operands::File
        {
            return self.run(&args[module + 1..], input);
        }
        let mut codes = values(own, &receiver.code);
        if codes.is_empty() && receiver.operands == Operands::Code {
            codes.extend(
                args.iter()
                    .filter(|arg| {
                        arg.text.contains([' ', '('])
                            || ["runner", "r"].contains(&args[0].text.as_str())
                    })
                    .cloned(),
            );
        }
        for code in &codes {
            self.code(&Stream::text(code.clone()), receiver.language.into());
        }
        if receiver.language == Syntax::Sql {
            for file in values(args, "-f --file -i -init") {
                self.script_file(Some(&file), input, Language::Sql);
            }
        }
        // An operand with a space may be a database's path rather than code.
        if codes.is_empty()
            || (receiver.operands == Operands::Code && matches!(input, Stream::Text(_)))
        {
            // After `php --`, the script comes from the input and the rest are its arguments.
            let reads_input = command.is("php") && own.iter().any(|arg| arg.text == "--");
            let file = if receiver.operands == Operands::File && !reads_input {
                operands.first()
            } else {
                None
            };
            self.script_file(file, input, receiver.language.into());
            // `python manage.py flush` runs the program `manage.py`.
            if file.is_some_and(|file| !["-", "/dev/stdin"].contains(&file.text.as_str())) {
                self.run_program(operands, input);
            }
        }
        Stream::Unknown
    }

    /// Runs a file that is named as a program, if its text is known.
    pub(super) fn run_file(&mut self, file: &Arg, args: &[Arg]) {
        let dialect = self.scope.dialect;
        let ending = file.text.rsplit_once('.').map_or("", |(_, ending)| ending);
        let language = |text: &str| match text.lines().next().filter(|line| line.starts_with("#!"))
        {
            // A runner such as `bun` or `uv run` goes by the name.
            _ if ["js", "mjs", "cjs", "ts", "mts", "tsx"].contains(&ending) => {
                Syntax::Javascript.into()
            }
            _ if ending == "py" => Syntax::Python.into(),
            Some(line) if line.contains("node") => Syntax::Javascript.into(),
            Some(line) if !line.contains("sh") => Syntax::Python.into(),
            _ => Language::Shell(dialect),
        };
        self.apart(|walker| {
            walker.set_parameters(args);
            match &walker.read(file) {
                written @ Stream::Text(text) => walker.code(written, language(&text.text)),
                Stream::Download => walker.record(Action::RunDownload),
                _ => walker.known_script(&walker.resolve(file), language),
            }
            Stream::Nothing
        });
    }

    pub(super) fn shell_code(&mut self, code: &Arg, dialect: Dialect, input: &Stream) -> Stream {
        if code.kind == ArgKind::Download && code.text.starts_with('$') {
            self.record(Action::RunDownload);
            return Stream::Unknown;
        }
        self.shell_text(&code.text, dialect, input)
    }

    fn code(&mut self, content: &Stream, language: Language) {
        match (content, language) {
            (Stream::Download, Language::Shell(_) | Language::Script(_)) => {
                self.record(Action::RunDownload)
            }
            (Stream::File(step, lines), _) if *lines == Lines::ALL => {
                let read = &self.steps[*step];
                if let Action::Read { file, .. } = &read.action {
                    self.known_script(&path::resolve(read.cwd.as_deref(), &file.text), |_| {
                        language
                    });
                }
            }
            (Stream::Text(code), _) if self.spend(code.text.len()) => match language {
                Language::Shell(dialect) => {
                    _ = self.shell_text(&code.text, dialect, &Stream::Nothing)
                }
                Language::Sql => self.sql(&code.text),
                Language::Redis => {
                    for line in code.text.lines() {
                        let words = line.split_whitespace().map(Arg::literal).collect();
                        self.record(Action::Run(
                            Command::new("redis-cli", words, Dialect::Posix).into(),
                        ));
                    }
                }
                Language::Script(comments) => self.script_calls(&code.text, comments),
            },
            _ => {}
        }
    }

    fn sql(&mut self, text: &str) {
        let statements = sql::statements(text)
            .into_iter()
            .map(|(span, statement)| (span, Action::Sql(statement)));
        self.record_parts(text, statements.collect());
    }

    fn script_calls(&mut self, text: &str, comments: Comments) {
        let mut actions = Vec::new();
        let offset = self.locate(text);
        for call in script::calls(text, comments) {
            let method = call.callee.rsplit('.').next().unwrap_or_default();
            let args = call.args();
            let words: Vec<&Arg> = args
                .iter()
                .filter(|arg| !arg.text.starts_with("--") || call.has_list())
                .collect();
            if SQL_CALLS.contains(&method)
                && let Some(first) = args.first()
            {
                self.sql(&first.text);
            }
            if SHELL_CALLS.contains(&method) {
                let line = match words.as_slice() {
                    [line, ..] if !call.has_list() && line.text.contains(' ') => line.text.clone(),
                    _ => words
                        .iter()
                        .map(|word| {
                            if word.kind == ArgKind::Literal {
                                quote(&word.text)
                            } else {
                                "\"$(unknown)\"".to_owned()
                            }
                        })
                        .collect::<Vec<_>>()
                        .join(" "),
                };
                self.at_part(offset, &call.span, |walker| {
                    _ = walker.shell_text(&line, Dialect::Posix, &Stream::Nothing)
                });
            }
            actions.push((
                call.span,
                Action::Call(
                    Command {
                        program: call.callee,
                        args,
                        dialect: Dialect::Posix,
                    }
                    .into(),
                ),
            ));
        }
        self.record_parts(text, actions);
    }
}

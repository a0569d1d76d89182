//! Programs that execute text: shells, database clients and interpreters.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::options::{Valued, after_parameter, is_parameter, values};
use super::output::decode_base64;
use super::script::{self, Comments};
use super::step::{Action, Arg, ArgKind, Command, Stream};
use super::walk::Walker;
use super::{quote, sql};
use crate::model::Dialect;
use crate::text::lists;

#[derive(Clone, Copy)]
enum Language {
    Shell(Dialect),
    Sql,
    Redis,
    Script(Comments),
}

struct Receiver {
    programs: &'static str,
    /// One of these words must be among the arguments, if there are any.
    subcommands: &'static str,
    language: Language,
    /// The options whose value is code.
    code: &'static str,
    operands: Operands,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operands {
    Ignored,
    /// Any operand with a space in it is code.
    Code,
    /// The first operand is the file to run.
    File,
}

const HASH: Language = Language::Script(Comments::Hash);
const SLASHES: Language = Language::Script(Comments::Slashes);

const fn receiver(
    programs: &'static str,
    subcommands: &'static str,
    language: Language,
    code: &'static str,
    operands: Operands,
) -> Receiver {
    Receiver {
        programs,
        subcommands,
        language,
        code,
        operands,
    }
}

const RECEIVERS: &[Receiver] = &[
    receiver(
        "psql pgcli usql ysqlsh vsql",
        "",
        Language::Sql,
        "-c --command",
        Operands::Ignored,
    ),
    receiver(
        "mysql mariadb mycli cqlsh mysqlsh ycqlsh cockroach beeline hive spark-sql",
        "",
        Language::Sql,
        "-e --execute",
        Operands::Ignored,
    ),
    receiver(
        "sqlite3 sqlite duckdb litecli sqlite-utils",
        "",
        Language::Sql,
        "",
        Operands::Code,
    ),
    receiver(
        "sqlcmd osql mssql-cli invoke-sqlcmd invoke-dbaquery invoke-sqlitequery invoke-mysqlquery invoke-sqlupdate",
        "",
        Language::Sql,
        "-Q -q -Query -query",
        Operands::Code,
    ),
    receiver(
        "clickhouse clickhouse-client snowsql snow dolt trino presto impala-shell",
        "",
        Language::Sql,
        "-q --query --execute",
        Operands::Ignored,
    ),
    receiver(
        "sqlplus sqlcl isql isql-fb db2 hdbsql cypher-shell",
        "",
        Language::Sql,
        "",
        Operands::Code,
    ),
    receiver("influx", "", Language::Sql, "-execute", Operands::Ignored),
    receiver(
        "bq wp supabase drush",
        "query sql:query sqlq",
        Language::Sql,
        "",
        Operands::Code,
    ),
    receiver("turso pscale", "shell", Language::Sql, "", Operands::Code),
    receiver(
        "wrangler prisma",
        "execute",
        Language::Sql,
        "--command",
        Operands::Ignored,
    ),
    receiver(
        "heroku fly flyctl",
        "pg:psql connect",
        Language::Sql,
        "-c --command",
        Operands::Ignored,
    ),
    receiver(
        "aws gcloud",
        "execute-statement start-query-execution execute-sql",
        Language::Sql,
        "--sql --query-string",
        Operands::Ignored,
    ),
    receiver(
        "manage.py django-admin rails",
        "dbshell dbconsole db",
        Language::Sql,
        "-c",
        Operands::Ignored,
    ),
    receiver(
        "redis-cli valkey-cli keydb-cli",
        "",
        Language::Redis,
        "",
        Operands::Ignored,
    ),
    receiver("mongosh mongo", "", SLASHES, "--eval", Operands::Ignored),
    receiver(
        "manage.py django-admin flask",
        "shell shell_plus",
        HASH,
        "-c --command",
        Operands::Ignored,
    ),
    receiver("rails", "runner r console c", HASH, "", Operands::Code),
    receiver("artisan", "tinker", SLASHES, "--execute", Operands::Ignored),
    receiver("deno", "eval", SLASHES, "", Operands::Code),
    receiver("python py pypy ipython", "", HASH, "-c", Operands::File),
    receiver(
        "ruby perl irb rscript r julia elixir",
        "",
        HASH,
        "-e -E",
        Operands::File,
    ),
    receiver(
        "node nodejs tsx ts-node bun deno",
        "",
        SLASHES,
        "-e --eval -p --print",
        Operands::File,
    ),
    receiver("php", "", SLASHES, "-r", Operands::File),
];

static BY_PROGRAM: LazyLock<HashMap<&str, Vec<&Receiver>>> = LazyLock::new(|| {
    let programs = RECEIVERS
        .iter()
        .flat_map(|receiver| receiver.programs.split(' '));
    programs
        .map(|program| {
            (
                program,
                RECEIVERS
                    .iter()
                    .filter(|receiver| lists(receiver.programs, program))
                    .collect(),
            )
        })
        .collect()
});

/// The calls that hand a string to a shell, by the last part of their name.
const SHELL_CALLS: &str = "system popen Popen exec execSync execFile execFileSync spawn spawnSync execa execaSync \
    run call check_call check_output getoutput getstatusoutput shell_exec passthru sh $";
/// The calls that hand a string to a database.
const SQL_CALLS: &str = "execute executescript executemany exec exec_driver_sql query run raw prepare sql text unsafe \
    $executeRaw $executeRawUnsafe $queryRaw $queryRawUnsafe statement unprepared exec_query do";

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
                let start = args
                    .iter()
                    .position(|arg| lists("/c /k //c", &arg.text.to_ascii_lowercase()))?;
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
            "trap" => return Some(self.shell_code(args.first()?, Dialect::Posix, input)),
            "source" | "." => self.code(
                &self.file_or(args.first(), input),
                Language::Shell(Dialect::Posix),
            ),
            program => {
                let applies = |receiver: &&&Receiver| {
                    receiver.subcommands.is_empty() || command.has_arg(receiver.subcommands)
                };
                return Some(self.interpreter(
                    BY_PROGRAM.get(program)?.iter().find(applies)?,
                    command,
                    input,
                ));
            }
        }
        Some(Stream::Unknown)
    }

    fn file_or(&self, file: Option<&Arg>, input: &Stream) -> Stream {
        file.filter(|file| !lists("- /dev/stdin", &file.text))
            .map_or_else(|| input.clone(), |file| self.read(file))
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
                .any(|arg| lists("--version --help", &arg.text))
        {
            return Stream::Unknown;
        }
        if let (true, [code, parameters @ ..]) = (has('c'), operands) {
            self.set_parameters(parameters.get(1..).unwrap_or_default());
            self.variables.extend(
                parameters
                    .first()
                    .map(|zero| ("0".to_owned(), vec![zero.clone()])),
            );
            return self.shell_code(code, Dialect::Posix, input);
        }
        let file = operands.first().filter(|_| !has('s'));
        self.set_parameters(
            operands
                .get(usize::from(file.is_some())..)
                .unwrap_or_default(),
        );
        self.code(&self.file_or(file, input), Language::Shell(Dialect::Posix));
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
            self.code(&self.file_or(file.first(), input), language);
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
        let requote = |word: &Arg| match word.text.contains(' ') && words.len() > 1 {
            true => Arg::new(format!("\"{}\"", word.text), word.kind),
            false => word.clone(),
        };
        self.shell_code(
            &Arg::join(&words.iter().map(requote).collect::<Vec<_>>()),
            dialect,
            input,
        );
    }

    fn interpreter(&mut self, receiver: &Receiver, command: &Command, input: &Stream) -> Stream {
        let args = command.args.as_slice();
        let operands = Valued::Only("-W -X -r -d -I --require --import -c -e -m").skip(args);
        // Options after a script's name are the script's own.
        let own = if receiver.operands == Operands::File {
            &args[..args.len() - operands.len()]
        } else {
            args
        };
        if let Some(module) = own
            .iter()
            .position(|arg| arg.text == "-m")
            .filter(|_| receiver.operands == Operands::File)
        {
            return self.run(&args[module + 1..], input);
        }
        let mut codes = values(own, receiver.code);
        if codes.is_empty() && receiver.operands == Operands::Code {
            codes.extend(
                args.iter()
                    .filter(|arg| arg.text.contains([' ', '(']) || lists("runner r", &args[0].text))
                    .cloned(),
            );
        }
        for code in &codes {
            self.code(&Stream::text(code.clone()), receiver.language);
        }
        if matches!(receiver.language, Language::Sql) {
            for file in values(args, "-f --file -i -init") {
                self.code(&self.file_or(Some(&file), input), Language::Sql);
            }
        }
        // An operand with a space may be a database's path rather than code.
        if codes.is_empty()
            || (receiver.operands == Operands::Code && matches!(input, Stream::Text(_)))
        {
            // After `php --`, the script comes from the input and the rest are its arguments.
            let reads_input = command.is("php") && own.iter().any(|arg| arg.text == "--");
            let file = operands
                .first()
                .filter(|_| receiver.operands == Operands::File && !reads_input);
            match self.file_or(file, input) {
                // `python manage.py flush` runs the program `manage.py`.
                Stream::Unknown if file.is_some() => return self.run(operands, input),
                content => self.code(&content, receiver.language),
            }
        }
        Stream::Unknown
    }

    /// Runs a file that the command wrote or fetched earlier, and says whether it was one.
    pub(super) fn run_file(&mut self, file: &Arg, args: &[Arg]) -> bool {
        let content = self.read(file);
        let language = match &content {
            Stream::Download => Language::Shell(Dialect::Posix),
            Stream::Text(text) => match text
                .text
                .lines()
                .next()
                .filter(|line| line.starts_with("#!"))
            {
                Some(line) if line.contains("node") => SLASHES,
                Some(line) if !line.contains("sh") => HASH,
                _ => Language::Shell(self.scope.dialect),
            },
            _ => return false,
        };
        self.set_parameters(args);
        self.code(&content, language);
        true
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
            (Stream::Text(code), _) if self.spend(code.text.len()) => match language {
                Language::Shell(dialect) => {
                    _ = self.shell_text(&code.text, dialect, &Stream::Nothing)
                }
                Language::Sql => self.sql(&code.text),
                Language::Redis => {
                    for line in code.text.lines() {
                        let words = line.split_whitespace().map(Arg::literal).collect();
                        self.record(Action::Run(Command::new(
                            "redis-cli",
                            words,
                            Dialect::Posix,
                        )));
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
        for call in script::calls(text, comments) {
            let method = call.callee.rsplit('.').next().unwrap_or_default();
            let args = call.args();
            let words: Vec<&Arg> = args
                .iter()
                .filter(|arg| !arg.text.starts_with("--") || call.has_list())
                .collect();
            if let (true, Some(first)) = (lists(SQL_CALLS, method), args.first()) {
                self.sql(&first.text);
            }
            if lists(SHELL_CALLS, method) {
                let line = match words.as_slice() {
                    [line, ..] if !call.has_list() && line.text.contains(' ') => line.text.clone(),
                    _ => words
                        .iter()
                        .map(|word| {
                            if word.kind == ArgKind::Literal {
                                quote(&word.text)
                            } else {
                                "$_arg".to_owned()
                            }
                        })
                        .collect::<Vec<_>>()
                        .join(" "),
                };
                self.shell_text(&line, Dialect::Posix, &Stream::Nothing);
            }
            actions.push((
                call.span,
                Action::Call(Command {
                    program: call.callee,
                    args,
                    dialect: Dialect::Posix,
                }),
            ));
        }
        self.record_parts(text, actions);
    }
}

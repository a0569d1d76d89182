//! What a command may have done to files, beyond the operations that are certain.

use std::sync::LazyLock;

use regex::Regex;

use super::event::AsideKind;
use crate::ledger::{FileAction, FileOp};
use crate::model::{Invocation, path};
use crate::shell::options::{Valued, values};
use crate::shell::{self, Action, ArgKind, Command, Route, Step};
use crate::text::lists;

/// These leave the files that they name as they are, or the ledger has what they do.
const HARMLESS: &str = "cat head tail less more nl sed awk grep egrep fgrep rg ag ls tree find fd wc stat file diff cmp du echo printf test [ [[ \
    cd pushd mkdir touch chmod chown rm unlink mv cp scp tee sort uniq cut tr jq xxd od hexdump strings md5sum sha1sum sha256sum shasum \
    basename dirname realpath readlink which open code source . gh curl pytest vitest jest mocha tsc mypy pyright shellcheck \
    get-content select-string get-childitem test-path get-item write-output write-host remove-item move-item copy-item";
/// The first file that these are given is run, and not changed.
const INTERPRETERS: &str =
    "python pypy node bun deno tsx ts-node ruby perl php bash sh zsh pwsh powershell rscript lua";
/// With one of these words, a tool only looks at the files that it is given.
const LOOKING_WORDS: &str =
    "test tests --check --noEmit --dry-run pytest unittest py_compile vitest jest build vet";
/// Programs, and the files that they keep up to date unasked.
const MANIFESTS: [(&str, &str, &str); 6] = [
    (
        "npm pnpm yarn bun",
        "install i add remove rm uninstall update up upgrade version pkg init audit",
        "package.json package-lock.json pnpm-lock.yaml yarn.lock bun.lock",
    ),
    (
        "cargo",
        "add remove rm update upgrade",
        "Cargo.toml Cargo.lock",
    ),
    ("go", "get mod", "go.mod go.sum"),
    (
        "uv poetry pdm",
        "add remove lock sync update version",
        "pyproject.toml uv.lock poetry.lock pdm.lock",
    ),
    (
        "bundle",
        "add install update remove",
        "Gemfile Gemfile.lock",
    ),
    (
        "composer",
        "require remove update",
        "composer.json composer.lock",
    ),
];
/// Formatters that keep to one language, and the extensions of its files.
const LANGUAGES: [(&str, &str); 4] = [
    ("cargo rustfmt", "rs"),
    ("go gofmt goimports gofumpt", "go"),
    ("black ruff isort autopep8 yapf", "py pyi ipynb"),
    ("dart", "dart"),
];
const GIT_OPTIONS: Valued =
    Valued::Only("-C -c --git-dir --work-tree -m --message -b -B -s --source");

/// The files that a step may have touched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reach {
    /// A file, or a folder and all in it.
    Path(String),
    File(String),
    Glob(String),
    /// The repository that this folder is in.
    Tree(String),
    /// The files in that repository with one of these extensions.
    Sources(String, &'static str),
    /// Files with one of these names, anywhere.
    Names(&'static str),
    /// Any file whose name this script holds, if it writes files.
    Script(String),
    /// The same, for the command's own text.
    Mentioned,
}

#[derive(Debug)]
pub struct Touch {
    /// Where its step starts in the command.
    pub offset: usize,
    pub kind: AsideKind,
    pub reach: Reach,
    pub program: String,
}

/// A command, as far as recovery needs it.
#[derive(Default)]
pub struct Parsed {
    pub touches: Vec<Touch>,
    /// The certain operations, each with the start of its step.
    operations: Vec<(usize, FileOp)>,
    /// Where each `git diff` starts.
    diffs: Vec<usize>,
}

impl Parsed {
    /// `rewrites` are the starts of the steps that a rule takes for formatters and fixers.
    pub fn new(call: &Invocation<'_>, rewrites: &[usize]) -> Self {
        let Ok(steps) = shell::steps(call) else {
            let touch = Touch {
                offset: 0,
                kind: AsideKind::MayChange,
                reach: Reach::Mentioned,
                program: "a script".to_owned(),
            };
            return Self {
                touches: vec![touch],
                ..Self::default()
            };
        };
        let mut parsed = Self::default();
        for file in shell::file_steps(&steps, None) {
            let step = &steps[file.step];
            if file.is_certain(&steps) {
                parsed.operations.push((step.span.start, file.operation));
                continue;
            }
            let place = match file.operation.action {
                FileAction::Move { to } => to,
                _ => file.operation.path,
            };
            let reach = match (file.route, file.kind) {
                _ if file.is_remote => continue,
                (Route::Read | Route::Removal, _) => continue,
                (_, ArgKind::Literal) => Reach::Path(place),
                (_, ArgKind::Glob) => Reach::Glob(place),
                (Route::InPlace, _) if step.command().is_some() => Reach::Path(folder_of(step)),
                _ => Reach::Mentioned,
            };
            parsed.add(
                step,
                AsideKind::MayChange,
                reach,
                step.command()
                    .map_or("a script", |command| &command.program),
            );
        }
        for step in steps.iter().filter(|step| !step.remote) {
            match &step.action {
                Action::Run(command) if command.is("git") => parsed.git(step, command),
                Action::Run(command) => parsed.program(
                    step,
                    command,
                    call.command,
                    rewrites.contains(&step.span.start),
                    !rewrites.is_empty(),
                ),
                _ => {}
            }
        }
        parsed.touches.sort_by_key(|touch| touch.offset);
        parsed
    }

    /// Where the step starts that made the `nth` operation of its kind on its path.
    pub fn offset_of<B>(&self, operation: &FileOp<B>, nth: usize) -> usize {
        if matches!(operation.action, FileAction::Diff { .. }) {
            return self.diffs.first().copied().unwrap_or_default();
        }
        let mut alike = self
            .operations
            .iter()
            .filter(|(_, own)| own.path == operation.path && own.action == operation.action);
        alike.nth(nth).map_or(0, |(offset, _)| *offset)
    }

    fn add(&mut self, step: &Step, kind: AsideKind, reach: Reach, program: &str) {
        self.touches.push(Touch {
            offset: step.span.start,
            kind,
            reach,
            program: program.to_owned(),
        });
    }

    fn git(&mut self, step: &Step, command: &Command) {
        let operands = GIT_OPTIONS.operands(&command.args);
        let Some((verb, rest)) = operands.split_first() else {
            return;
        };
        let before_verb =
            &command.args[..command.args.len() - GIT_OPTIONS.skip(&command.args).len()];
        let folder = values(before_verb, "-C")
            .iter()
            .fold(folder_of(step), |folder, next| {
                path::resolve(Some(&folder), &next.text)
            });
        let action = rest.first().map_or("", |arg| arg.text.as_str());
        let mut paths: Vec<_> = command
            .args
            .iter()
            .skip_while(|arg| arg.text != "--")
            .skip(1)
            .collect();
        let kind = match verb.text.as_str() {
            "diff" => return self.diffs.push(step.span.start),
            "commit" => AsideKind::Commits,
            "add" => {
                paths = rest.to_vec();
                AsideKind::Stages
            }
            "stash" if lists("pop apply", action) => AsideKind::Unstashes,
            "stash" if lists("list show drop clear create store", action) => return,
            "stash" => AsideKind::Stashes,
            "checkout" | "switch" if command.has_arg("-b -B -c -C") && rest.is_empty() => return,
            "restore" if command.has_arg("--staged -S") && !command.has_arg("--worktree -W") => {
                return;
            }
            "reset" if !command.has_arg("--hard --merge --keep") => return,
            "apply" if command.has_arg("--check --cached --stat") => return,
            "restore" | "checkout" => {
                if verb.text == "restore"
                    || rest.iter().all(|arg| {
                        path::file_name(&arg.text).contains('.')
                            && arg.text.ends_with(char::is_alphabetic)
                    })
                {
                    paths = rest.to_vec();
                }
                AsideKind::Switches
            }
            "switch" | "reset" | "pull" | "merge" | "rebase" | "cherry-pick" | "revert" | "am"
            | "bisect" => AsideKind::Switches,
            "apply" => AsideKind::MayChange,
            _ => return,
        };
        let program = format!("git {}", verb.text);
        if paths.is_empty()
            || paths
                .iter()
                .any(|arg| !matches!(arg.kind, ArgKind::Literal | ArgKind::Glob))
        {
            return self.add(step, kind, Reach::Tree(folder), &program);
        }
        for arg in paths {
            let place = path::resolve(Some(&folder), &arg.text);
            self.add(
                step,
                kind,
                if place.contains('*') {
                    Reach::Glob(place)
                } else {
                    Reach::Path(place)
                },
                &program,
            );
        }
    }

    fn program(
        &mut self,
        step: &Step,
        command: &Command,
        text: &str,
        is_rewrite: bool,
        is_near_rewrite: bool,
    ) {
        let mut touch = |reach| self.add(step, AsideKind::MayChange, reach, &command.program);
        let operands: Vec<_> = command.args.iter().filter(|arg| !arg.is_option()).collect();
        let is_file = |text: &str| path::file_name(text).trim_start_matches('.').contains('.');
        let names_places = operands
            .iter()
            .any(|arg| is_file(&arg.text) || arg.text.contains('/'))
            && operands
                .iter()
                .all(|arg| matches!(arg.kind, ArgKind::Literal | ArgKind::Glob));
        // A rule keeps the place of only one of its steps.
        let is_rewrite =
            is_rewrite || (is_near_rewrite && command.has_arg("fmt format --write --fix"));
        let unpacks = command.is("patch unzip")
            || (command.is("tar")
                && command
                    .args
                    .first()
                    .is_some_and(|arg| arg.text.contains('x')));
        if is_rewrite && !names_places {
            let language = LANGUAGES.iter().find(|(programs, _)| command.is(programs));
            return touch(match language {
                Some((_, extensions)) => Reach::Sources(folder_of(step), extensions),
                None => Reach::Tree(folder_of(step)),
            });
        }
        if unpacks {
            let into = values(&command.args, "-C -d --directory").pop();
            return touch(Reach::Path(path::resolve(
                Some(&folder_of(step)),
                into.as_ref().map_or(".", |arg| &arg.text),
            )));
        }
        for (programs, verbs, names) in MANIFESTS {
            if command.is(programs) && command.has_arg(verbs) {
                touch(Reach::Names(names));
            }
        }
        if command.is(INTERPRETERS) || command.is("uv npx") {
            match operands
                .iter()
                .find(|arg| is_file(&arg.text) && !arg.text.contains([' ', '(', '\n']))
            {
                Some(script) => touch(Reach::Script(path::resolve(
                    step.cwd.as_deref(),
                    &script.text,
                ))),
                None => touch(Reach::Mentioned),
            }
        } else if is_file(&command.program) {
            // A step keeps only the name of its program.
            let word = text.get(step.span.clone()).and_then(|own| {
                own.split_whitespace()
                    .find(|word| word.to_lowercase().ends_with(&command.program))
            });
            word.into_iter().for_each(|script| {
                touch(Reach::Script(path::resolve(step.cwd.as_deref(), script)))
            });
        }
        let edits_in_place =
            command.has_arg("-i inplace --in-place -o") && command.is("awk gawk sort");
        if !is_rewrite
            && !edits_in_place
            && (command.is(HARMLESS) || command.has_arg(LOOKING_WORDS))
        {
            return;
        }
        let skipped = usize::from(command.is(INTERPRETERS));
        let values = command
            .args
            .iter()
            .filter(|arg| arg.is_option())
            .filter_map(|arg| Some((arg.text.split_once('=')?.1, arg.kind)));
        for (name, kind) in operands
            .iter()
            .skip(skipped)
            .map(|arg| (arg.text.as_str(), arg.kind))
            .chain(values)
        {
            let place = path::resolve(step.cwd.as_deref(), name);
            touch(match kind {
                ArgKind::Glob => Reach::Glob(place),
                // Formatters expand patterns by themselves.
                _ if is_rewrite && name.contains('*') => Reach::Glob(place),
                _ if is_rewrite || command.is("rsync") => {
                    Reach::Path(place.trim_end_matches("/...").to_owned())
                }
                _ => Reach::File(place),
            });
        }
    }
}

/// Whether a script, in any language, has words for changing a file.
pub fn may_write(script: &str) -> bool {
    static WORDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)write|dump\(|rename|copy|replace\(|\.save|to_csv|inplace|['"][wa][b+]?['"]|\b(sed|perl) -\w*i|\b(mv|cp|tee) |[ \t]>>? *["$\w]"#).ok()
    });
    WORDS.as_ref().is_some_and(|words| words.is_match(script))
}

fn folder_of(step: &Step) -> String {
    path::normalize(step.cwd.as_deref().unwrap_or_default())
}

/// The body of the here-document that the step at `offset` copies into a file.
pub fn here_document(command: &str, offset: usize) -> Option<String> {
    static OPENING: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?:^|[;&(]\s*)\s*(?:cat|tee)\b[^|;&]*<<\s*(\w+)[^|]*$").ok());
    let start = command.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    let mut lines = command[start..].split_inclusive('\n');
    let end = OPENING.as_ref()?.captures(lines.next()?)?.get(1)?.as_str();
    Some(lines.take_while(|line| line.trim_end() != end).collect())
}

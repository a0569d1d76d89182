//! What well-known programs print, and how built-in commands change the shell.

use base64::Engine;

use super::options::{Valued, after_parameter, values};
use super::step::{Action, Arg, ArgKind, Command, Lines, Stream};
use super::walk::Walker;
use super::{find, unescape};
use crate::model::{Dialect, path};

const DOWNLOADERS: &[&str] = &[
    "curl",
    "wget",
    "fetch",
    "http",
    "https",
    "xh",
    "iwr",
    "irm",
    "invoke-webrequest",
    "invoke-restmethod",
];
/// Programs whose output is a part or another form of their input.
const FILTERS: &[&str] = &[
    "grep",
    "egrep",
    "rg",
    "sort",
    "uniq",
    "head",
    "tail",
    "sed",
    "tr",
    "gunzip",
    "gzip",
    "zcat",
    "xz",
    "tac",
    "pv",
    "envsubst",
    "where-object",
    "where",
    "?",
    "select-object",
    "select",
    "sort-object",
    "out-string",
];
/// After one of these, a downloaded file no longer runs unseen.
const INSPECTORS: &[&str] = &[
    "sha256sum",
    "sha512sum",
    "shasum",
    "gpg",
    "gpgv",
    "cosign",
    "minisign",
    "less",
    "more",
    "get-filehash",
];

impl Walker<'_> {
    pub(super) fn output(&mut self, command: &Command, input: &Stream) -> Stream {
        let args = command.args.as_slice();
        let operands = Valued::Only("").skip(args);
        let is_posix = command.dialect == Dialect::Posix;
        match command.program.as_str() {
            "cd" | "pushd" | "chdir" | "set-location" | "sl" | "push-location" => {
                let folder = operands
                    .iter()
                    .find(|arg| !arg.text.eq_ignore_ascii_case("/d"));
                // A loop's variable stands for all its values at once.
                if is_posix && self.scope.is_repeated && operands.len() > 1 {
                    self.enter(&Arg::unknown(ArgKind::Unresolved));
                } else if !folder.is_some_and(|folder| self.surroundings.cannot_enter(&folder.text))
                {
                    self.enter(folder.unwrap_or(&Arg::literal("~")));
                }
                Stream::Nothing
            }
            "popd" | "pop-location" => {
                self.enter(&Arg::literal("-"));
                Stream::Nothing
            }
            "set" => {
                self.set(command);
                Stream::Nothing
            }
            "read" | "mapfile" | "readarray" => {
                let items = if matches!(input, Stream::Nothing) {
                    Stream::Unknown.items()
                } else {
                    input.items()
                };
                if let Some(name) = args.last() {
                    self.set_variable(&name.text, items);
                }
                Stream::Nothing
            }
            ":" | "true" => {
                self.verbatim = Some("".into());
                Stream::text(Arg::literal(""))
            }
            "which" | "command" if operands.len() == 1 => Stream::text(operands[0].clone()),
            "yes" => Stream::text(operands.first().cloned().unwrap_or(Arg::literal("y"))),
            "apply_patch" | "applypatch" => {
                let patch = match input {
                    Stream::Text(text) => Some(&**text),
                    _ => operands.first(),
                };
                if let Some(patch) = patch {
                    self.record(Action::Patch(patch.text.clone()));
                }
                Stream::Unknown
            }
            "echo" | "write-output" | "echo." => {
                let text = Arg::join(operands);
                // Shells differ in what `echo` makes of options and backslashes.
                let is_plain = is_posix
                    && args.len() == operands.len()
                    && text.kind == ArgKind::Literal
                    && !text.text.contains('\\');
                self.verbatim = is_plain.then(|| format!("{}\n", text.text).into());
                Stream::text(if is_posix {
                    Arg::new(unescape(&text.text), text.kind)
                } else {
                    text
                })
            }
            "printf" => {
                let printed = printf(operands);
                if let (Stream::Text(text), Some(format)) = (&printed, operands.first()) {
                    let has_other_codes = format.text.replace("%s", "").contains('%')
                        || format.text.replace("\\n", "").contains('\\');
                    self.verbatim = (text.kind == ArgKind::Literal && !has_other_codes)
                        .then(|| text.text.as_str().into());
                }
                printed
            }
            "pwd" | "get-location" => self
                .scope
                .cwd
                .as_deref()
                .map_or(Stream::Unknown, |cwd| Stream::text(Arg::literal(cwd))),
            "mktemp" | "new-temporaryfile" => Stream::text(Arg::literal("/tmp/tmp.XXXXXX")),
            "realpath" | "resolve-path" | "get-item" | "gi" => Stream::text(Arg::join(operands)),
            "join-path" => {
                let parts: Vec<Arg> = args
                    .iter()
                    .filter(|arg| !arg.is_option())
                    .cloned()
                    .collect();
                let texts: Vec<&str> = parts.iter().map(|part| part.text.as_str()).collect();
                Stream::text(Arg::new(texts.join("/"), Arg::join(&parts).kind))
            }
            "cat" | "type" | "get-content" | "gc" if !operands.is_empty() => {
                let read = |file: &Arg| {
                    if file.text == "-" {
                        input.clone()
                    } else {
                        self.read_lazily(file)
                    }
                };
                match operands
                    .iter()
                    .map(read)
                    .fold(Stream::Nothing, Stream::then)
                {
                    Stream::File(step, lines)
                        if is_posix && args.len() == 2 && args[0].text == "-n" =>
                    {
                        Stream::File(
                            step,
                            Lines {
                                are_numbered: true,
                                ..lines
                            },
                        )
                    }
                    Stream::File(..) if !is_posix || args.len() > 1 => Stream::Unknown,
                    printed => printed,
                }
            }
            "cat" => input.clone(),
            "tee" => {
                for file in operands {
                    self.write(
                        file.clone(),
                        input.clone(),
                        command.has_any_arg(&["-a", "--append"]),
                    );
                }
                input.clone()
            }
            "set-content" | "out-file" | "add-content" => {
                self.set_content(command, input);
                Stream::Nothing
            }
            "base64" if command.has_any_arg(&["-d", "-D", "--decode"]) => match input {
                Stream::Text(text) => decode_base64(&text.text).map_or(Stream::Unknown, |bytes| {
                    Stream::text(Arg::literal(String::from_utf8_lossy(&bytes)))
                }),
                other => other.clone(),
            },
            "find" | "fd" | "fdfind" | "ls" | "dir" | "gci" | "get-childitem" => {
                Stream::Names(find::listed(command).into())
            }
            _ if command.is_any(DOWNLOADERS) => self.download(command),
            _ if command.is_any(INSPECTORS) => {
                self.files
                    .retain(|_, content| !matches!(content, Stream::Download));
                Stream::Unknown
            }
            _ => match line_template(command) {
                Some(line) => Stream::text(Arg::literal(line)),
                None if command.is_any(FILTERS)
                    && matches!(input, Stream::Names(_) | Stream::Download) =>
                {
                    input.clone()
                }
                None if is_posix => self.excerpt(command, input),
                None => Stream::Unknown,
            },
        }
    }

    pub(super) fn enter(&mut self, folder: &Arg) {
        let previous = self.scope.cwd.as_deref().map(Arg::literal);
        let next = match self.scope.variables.get("OLDPWD").first() {
            Some(old) if folder.text == "-" => old.text.clone(),
            _ => self.resolve(folder),
        };
        self.spend(next.len());
        self.scope.cwd = Some(next.into());
        self.set_variable("OLDPWD", previous.into_iter().collect());
    }

    fn set(&mut self, command: &Command) {
        let is_errexit =
            |arg: &Arg| arg.text == "errexit" || (arg.is_option() && arg.text.contains('e'));
        if command.dialect == Dialect::Posix {
            self.scope.stops_on_error |= command.args.iter().any(is_errexit);
        } else if let Some((name, value)) = Arg::join(&command.args).text.split_once('=') {
            self.set_variable(
                &name.to_ascii_lowercase(),
                vec![Arg::literal(value.trim_end())],
            );
        }
    }

    fn set_content(&mut self, command: &Command, input: &Stream) {
        let operands = Valued::Only("-Encoding -encoding").operands(&command.args);
        let content = operands
            .get(1)
            .map_or(input.clone(), |value| Stream::text(Arg::clone(value)));
        let appends =
            command.is("add-content") || after_parameter(&command.args, "-Append").is_some();
        if let Some(file) = operands.first() {
            self.write(Arg::clone(file), content, appends);
        }
    }

    fn download(&mut self, command: &Command) -> Stream {
        let args = command.args.as_slice();
        let is_wget = command.is("wget") && command.dialect != Dialect::PowerShell;
        let named = values(
            args,
            if is_wget {
                "-O --output-document"
            } else {
                "-o --output -OutFile -outfile"
            },
        );
        let has_cluster = |ending: &str| {
            args.iter().any(|arg| {
                arg.is_option() && !arg.text.starts_with("--") && arg.text.contains(ending)
            })
        };
        let file = match named.into_iter().next() {
            Some(file) => Some(file),
            None if is_wget && has_cluster("O-") => None,
            None if is_wget
                || (command.is("curl")
                    && (has_cluster("O") || command.has_arg("--remote-name"))) =>
            {
                let url = args.iter().find(|arg| arg.text.contains("://"));
                url.map(|url| Arg::literal(path::file_name(&url.text)))
            }
            None => None,
        };
        match file.filter(|file| !matches!(file.text.as_str(), "-" | "/dev/stdout")) {
            Some(file) => {
                self.files.insert(self.resolve(&file), Stream::Download);
                Stream::Nothing
            }
            None => Stream::Download,
        }
    }
}

/// The command or statement that `sed` or `awk` builds around each line, with a variable for the line.
fn line_template(command: &Command) -> Option<String> {
    const LINE: &str = "${_line}";
    let script = || {
        Valued::Only("-F -v")
            .skip(&command.args)
            .first()
            .map(|script| script.text.as_str())
    };
    let template = match command.program.as_str() {
        "sed" => {
            let mut substitution = script()?.strip_prefix('s')?.chars();
            let delimiter = substitution.next()?;
            let mut parts = substitution.as_str().split(delimiter);
            match (parts.next()?, parts.next()?) {
                ("^", prefix) => format!("{prefix}{LINE}"),
                (".*" | "^.*" | "^.*$" | "(.*)" | r"\(.*\)", whole) => {
                    whole.replace('&', LINE).replace(r"\1", LINE)
                }
                _ => return None,
            }
        }
        "awk" | "gawk" | "mawk" => {
            let (_, printed) = script()?.split_once("print")?;
            let words = printed
                .trim_start_matches(['f', ' ', '('])
                .strip_prefix('"')?
                .split(['"', '%', '\\'])
                .next()?;
            format!(
                "{words}{}{LINE}",
                if words.contains(' ') { "" } else { " " }
            )
        }
        _ => return None,
    };
    (template.starts_with(char::is_alphabetic) && template.contains(' ')).then_some(template)
}

fn printf(args: &[Arg]) -> Stream {
    let [format, values @ ..] = args else {
        return Stream::Unknown;
    };
    let template = unescape(&format.text);
    let pieces: Vec<&str> = template.split("%s").collect();
    let mut text = String::new();
    // The format repeats while values are left, which only a short one may do here.
    let per_round = if template.len() > 64 {
        values.len()
    } else {
        pieces.len() - 1
    };
    for round in values.chunks(per_round.max(1)) {
        for (index, piece) in pieces.iter().enumerate() {
            text.push_str(piece);
            if index + 1 < pieces.len()
                && let Some(value) = round.get(index)
            {
                text.push_str(&value.text);
            }
        }
    }
    let kind = Arg::join(args).kind;
    Stream::text(Arg::new(
        if values.is_empty() {
            template.clone()
        } else {
            text
        },
        kind.max(ArgKind::Literal),
    ))
}

pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let compact: String = text.split_whitespace().collect();
    base64::engine::general_purpose::STANDARD
        .decode(compact)
        .ok()
}

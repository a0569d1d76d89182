//! Tells from a tool's name and input whether it ran a command, and in which language, or what it does to files.

use super::file_tools::{FileRequest, FileTool};
use super::json::{Json, Object};
use super::mcp;
use crate::ledger::{Content, FileAction, FileOp};
use crate::model::{Dialect, ShellCommand, ToolKind, ToolUse, path};
use crate::shell::{self, Command};
use crate::text::lists;

const SHELL_TOOLS: &[&str] = &[
    "bash",
    "shell",
    "powershell",
    "monitor",
    "terminal",
    "local_shell",
    "local_shell_call",
    "shell_command",
    "exec_command",
    "container.exec",
    "run_command",
    "run_commands",
    "run_shell_command",
    "run_terminal_cmd",
    "run_terminal_command",
    "run_terminal_command_v2",
    "execute_command",
    "execute_bash",
    "execute_cmd",
    "developer__shell",
    "run_in_terminal",
    "send_to_terminal",
];
/// Tools that type into a shell that is already running.
const INPUT_TOOLS: &[&str] = &["write_bash", "write_powershell", "send_command_input"];
/// Tools whose `command` is a mode or a slash command.
const LOOK_ALIKES: &[&str] = &["slashcommand", "skill", "memory", "todo_list"];
const COMMAND: &str = "command cmd CommandLine command_line";
const FOLDER: &str = "workdir cwd Cwd working_directory working_dir dir_path directory";
/// Arguments of a shell tool that never hold its command.
const SHELL_OPTIONS: &[&str] = &[
    "description",
    "explanation",
    "justification",
    "summary",
    "shell",
    "timeout",
    "mode",
    "id",
    "shellId",
    "sessionId",
];
const KINDS: [(ToolKind, &str); 3] = [
    (
        ToolKind::Read,
        "read_many_files glob grep rg ls list list_dir list_files list_directory grep_search search_files find_by_name",
    ),
    (
        ToolKind::Task,
        "task agent subagent spawn_agent invoke_agent invoke_subagent new_task delegate runsubagent",
    ),
    (
        ToolKind::Web,
        "webfetch websearch web_fetch web_search google_web_search search_web read_url_content",
    ),
];

pub struct Classified {
    pub action: ToolUse,
    pub cwd: Option<String>,
    pub operations: Vec<FileOp>,
    /// Set if it names one file, of which its result may show more.
    pub request: Option<FileRequest>,
    pub has_unparsed_patch: bool,
    /// What version 0.1 took for its command, though it has none.
    pub former_command: Option<String>,
    /// A tool that is not known to run commands seems to have one.
    pub suggests_drift: bool,
    /// A shell tool has no command where air looks for one.
    pub lacks_command: bool,
}

impl From<ToolUse> for Classified {
    fn from(action: ToolUse) -> Self {
        Self {
            action,
            cwd: None,
            operations: Vec::new(),
            request: None,
            has_unparsed_patch: false,
            former_command: None,
            suggests_drift: false,
            lacks_command: false,
        }
    }
}

/// `cwd` is the session's folder, by which Windows is recognised and paths are resolved.
pub fn classify(tool: &str, input: Json<'_>, cwd: Option<&str>) -> Classified {
    let name = tool.to_ascii_lowercase();
    let text = input.unwrapped();
    let fields = Json::new(&text).object();
    let file_tool = FileTool::of(&name, &fields);
    let listed_kind = KINDS
        .iter()
        .find(|(_, names)| lists(names, &name))
        .map(|(kind, _)| *kind);
    if let Some(folder) = discarded_worktree(&name, &fields, cwd) {
        let operations = vec![FileOp::new(folder, FileAction::Delete)];
        return Classified {
            operations,
            ..ToolUse::Other {
                kind: ToolKind::Other,
                path: None,
            }
            .into()
        };
    }
    if file_tool.is_none() && listed_kind.is_none() {
        return unlisted(&name, input, &fields, cwd);
    }
    let operations = file_tool
        .map(|tool| tool.operations(&text, &fields, cwd))
        .unwrap_or_default();
    let kind = match (file_tool, operations.first().map(|first| &first.action)) {
        (Some(FileTool::Read), _) => ToolKind::Read,
        (Some(FileTool::Change), Some(FileAction::Write)) if !name.contains("edit") => {
            ToolKind::Write
        }
        (Some(_), _) => ToolKind::Edit,
        (None, _) => listed_kind.unwrap_or(ToolKind::Other),
    };
    let path = named_path(&fields).or_else(|| Some(operations.first()?.path.clone()));
    let lacks_its_text = |operation: &FileOp| {
        operation.after == Content::Present
            || (operation.action == FileAction::Edit && operation.edits.is_none())
    };
    Classified {
        has_unparsed_patch: file_tool == Some(FileTool::Patch)
            && input.exists()
            && (operations.is_empty() || operations.iter().any(lacks_its_text)),
        request: if operations.len() == 1 {
            file_tool.and_then(|tool| tool.request(&fields))
        } else {
            None
        },
        operations,
        former_command: fields
            .first(COMMAND)
            .string()
            .filter(|command| file_tool != Some(FileTool::Patch) && command.contains(' ')),
        ..ToolUse::Other { kind, path }.into()
    }
}

/// The work tree that the call leaves and removes, with whatever has not been committed in it.
fn discarded_worktree<'a>(
    name: &str,
    fields: &Object<'_>,
    cwd: Option<&'a str>,
) -> Option<&'a str> {
    let discards = ["exitworktree", "exit_worktree"].contains(&name)
        && fields.get("action").is("remove")
        && fields.get("discard_changes").is_true();
    if discards {
        path::worktree_of(cwd?)
    } else {
        None
    }
}

/// Cursor's keys hold this path, so the list of names must stay as it is.
pub fn named_path(fields: &Object<'_>) -> Option<String> {
    fields
        .first("file_path filePath path absolute_path AbsolutePath TargetFile notebook_path")
        .string()
}

/// A shell, an MCP tool, or a tool that air does not know.
fn unlisted(name: &str, input: Json<'_>, fields: &Object<'_>, cwd: Option<&str>) -> Classified {
    let is_shell = SHELL_TOOLS.contains(&name);
    let is_known = is_shell || INPUT_TOOLS.contains(&name) || LOOK_ALIKES.contains(&name);
    let is_mcp = !is_known && mcp::is_servers_tool(name);
    let own_cwd = fields.first(FOLDER).string();
    let folder = own_cwd
        .as_deref()
        .filter(|own| path::is_absolute(own))
        .or(cwd);
    let named_dialect = fields
        .get("shell")
        .str()
        .and_then(|shell| dialect_of_program(&shell))
        .or(name.ends_with("powershell").then_some(Dialect::PowerShell));
    let usual = named_dialect.unwrap_or(match name {
        "bash" | "write_bash" | "monitor" => Dialect::Posix,
        _ => default_dialect(folder),
    });
    let mut command = if INPUT_TOOLS.contains(&name) {
        command_of(fields.first("input Input"), usual)
    } else if is_shell
        && fields.entries().next().is_none()
        && !input.unwrapped().trim_start().starts_with('{')
    {
        command_of(input, usual)
    } else if is_shell {
        command_of(fields.first("command cmd CommandLine script code"), usual)
    } else if is_known {
        None
    } else {
        let runs = ["shell", "command", "exec", "run", "bash", "terminal"]
            .iter()
            .any(|word| name.contains(word));
        let searches = ["search", "grep", "glob", "find"]
            .iter()
            .any(|word| name.contains(word));
        command_of(fields.first(COMMAND), usual)
            .filter(|command| runs || (command.text.contains(' ') && !searches))
            .or_else(|| mcp::code_of(name, fields))
    };
    if let Some(command) = &mut command
        && named_dialect.is_none()
        && folder.is_some_and(path::has_drive)
    {
        command.dialect = shell::dialect_of(&command.text).unwrap_or(command.dialect);
    }
    let Some(command) = command else {
        let may_hold_it = |(key, value): (Json<'_>, Json<'_>)| {
            let is_filled = value.string().is_some()
                || (value.raw().starts_with(['[', '{']) && value.raw().len() > 2);
            is_filled && !SHELL_OPTIONS.contains(&key.name()) && !lists(FOLDER, key.name())
        };
        let is_unreadable = fields.entries().next().is_none();
        let lacks_command =
            is_shell && name != "monitor" && (is_unreadable || fields.entries().any(may_hold_it));
        let (kind, path) = if is_mcp {
            (
                ToolKind::Mcp,
                named_path(fields).or_else(|| mcp::target_of(fields)),
            )
        } else {
            (ToolKind::Other, named_path(fields))
        };
        return Classified {
            suggests_drift: !is_known && !is_mcp && has_nested_command(fields),
            lacks_command,
            ..ToolUse::Other { kind, path }.into()
        };
    };
    let ends_like_a_shell =
        name == "execute" || SHELL_TOOLS.iter().any(|known| name.ends_with(known));
    Classified {
        suggests_drift: !is_known && !is_mcp && !ends_like_a_shell && command.typed_into.is_none(),
        cwd: own_cwd,
        ..ToolUse::Shell(command).into()
    }
}

fn has_nested_command(fields: &Object<'_>) -> bool {
    let values = fields
        .entries()
        .map(|(_, value)| value)
        .filter(|value| value.raw().contains("\"c"));
    values
        .flat_map(|value| value.items().into_iter().chain([value]))
        .any(|inner| inner.object().first(COMMAND).name().contains(' '))
}

pub fn dialect_of_program(shell: &str) -> Option<Dialect> {
    match Command::new(shell, Vec::new(), Dialect::Posix)
        .program
        .as_str()
    {
        "sh" | "bash" | "zsh" | "dash" | "fish" => Some(Dialect::Posix),
        "powershell" | "pwsh" => Some(Dialect::PowerShell),
        "cmd" => Some(Dialect::Cmd),
        _ => None,
    }
}

pub fn default_dialect(cwd: Option<&str>) -> Dialect {
    if cwd.is_some_and(path::has_drive) {
        Dialect::PowerShell
    } else {
        Dialect::Posix
    }
}

/// A command given as a string or as an argv.
pub fn command_of(value: Json<'_>, dialect: Dialect) -> Option<ShellCommand> {
    if let Some(text) = value.string() {
        return Some(ShellCommand {
            text,
            dialect,
            typed_into: None,
        });
    }
    of_argv(
        &value
            .items()
            .into_iter()
            .filter_map(Json::str)
            .collect::<Vec<_>>(),
    )
}

/// `bash -lc X` is stored as `X`, with the dialect of the shell that received it.
pub fn of_argv(argv: &[impl AsRef<str>]) -> Option<ShellCommand> {
    let argv: Vec<&str> = argv.iter().map(AsRef::as_ref).collect();
    let program = Command::new(argv.first()?, Vec::new(), Dialect::Posix);
    let after = |options: &str| {
        argv.iter()
            .position(|arg| lists(options, &arg.to_ascii_lowercase()))
            .map(|at| argv[at + 1..].join(" "))
    };
    let script = match (program.program.as_str(), argv.as_slice()) {
        ("sh" | "bash" | "zsh" | "dash" | "fish", [_, .., option, script])
            if option.starts_with('-') && option.ends_with('c') =>
        {
            Some(((*script).to_owned(), Dialect::Posix))
        }
        ("powershell" | "pwsh", _) => {
            after("-command -c").map(|script| (script, Dialect::PowerShell))
        }
        ("cmd", _) => after("/c /k").map(|script| (script, Dialect::Cmd)),
        _ => None,
    };
    let (text, dialect) = script.unwrap_or_else(|| {
        (
            argv.iter()
                .map(|arg| shell::quote(arg))
                .collect::<Vec<_>>()
                .join(" "),
            Dialect::Posix,
        )
    });
    Some(ShellCommand {
        text,
        dialect,
        typed_into: None,
    })
}

//! Tells from a tool's name and input whether it ran a command, and in which language.

use super::json::{Json, Object};
use crate::model::{Dialect, ShellCommand, ToolKind, ToolUse, path};
use crate::shell::{self, Command};
use crate::text::lists;

const SHELL_TOOLS: &str = "bash shell powershell monitor terminal local_shell local_shell_call shell_command exec_command \
    container.exec run_command run_commands run_shell_command run_terminal_cmd run_terminal_command \
    run_terminal_command_v2 execute_command";
/// Tools that type into a shell that is already running.
const INPUT_TOOLS: &str = "write_bash write_powershell send_command_input";
/// Tools whose `command` is a mode or a slash command.
const LOOK_ALIKES: &str =
    "slashcommand skill apply_patch str_replace_editor str_replace_based_edit_tool memory";
const KINDS: [(ToolKind, &str); 5] = [
    (
        ToolKind::Read,
        "read read_file read_files read_many_files view view_file glob grep ls list list_dir list_files list_directory grep_search search_files find_by_name",
    ),
    (ToolKind::Write, "write write_file write_to_file create"),
    (
        ToolKind::Edit,
        "edit multiedit notebookedit apply_patch patch replace replace_in_file replace_file_content multi_replace_file_content str_replace_editor strreplace editor",
    ),
    (
        ToolKind::Task,
        "task agent subagent spawn_agent invoke_agent invoke_subagent new_task",
    ),
    (
        ToolKind::Web,
        "webfetch websearch web_fetch web_search google_web_search search_web read_url_content",
    ),
];

pub struct Classified {
    pub action: ToolUse,
    pub cwd: Option<String>,
    /// It looks like a command, but the tool is not one that is known to run them.
    pub is_unknown_shell: bool,
}

/// `cwd` is the session's folder, by which Windows is recognised.
pub fn classify(tool: &str, input: Json<'_>, cwd: Option<&str>) -> Classified {
    let name = tool.to_ascii_lowercase();
    let text = input.unwrapped();
    let fields = Json::new(&text).object();
    let is_known = lists(SHELL_TOOLS, &name);
    let own_cwd = fields
        .first("workdir cwd Cwd working_directory dir_path directory")
        .string();
    let dialect = match name.as_str() {
        _ if name.ends_with("powershell") => Dialect::PowerShell,
        "bash" | "write_bash" | "monitor" => Dialect::Posix,
        _ => default_dialect(own_cwd.as_deref().or(cwd)),
    };
    let command = if lists(INPUT_TOOLS, &name) {
        command_of(fields.first("input Input"), dialect)
    } else if is_known && !text.trim_start().starts_with('{') {
        command_of(input, dialect)
    } else if is_known {
        command_of(fields.first("command cmd CommandLine script code"), dialect)
    } else if lists(LOOK_ALIKES, &name) {
        None
    } else {
        let runs = ["shell", "command", "exec", "run", "bash", "terminal"]
            .iter()
            .any(|word| name.contains(word));
        command_of(
            fields.first("command cmd CommandLine command_line"),
            dialect,
        )
        .filter(|command| runs || command.text.contains(' '))
        .or_else(|| code_of(&name, &fields))
    };
    let is_mcp = name.starts_with("mcp_");
    let other = || ToolUse::Other {
        kind: KINDS.iter().find(|(_, names)| lists(names, &name)).map_or(
            if is_mcp {
                ToolKind::Mcp
            } else {
                ToolKind::Other
            },
            |(kind, _)| *kind,
        ),
        path: fields
            .first("file_path filePath path absolute_path AbsolutePath TargetFile notebook_path")
            .string(),
    };
    // OpenCode names an MCP tool `<server>_<tool>`.
    let ends_like_a_shell = SHELL_TOOLS
        .split_whitespace()
        .any(|known| name.ends_with(known));
    Classified {
        is_unknown_shell: command.is_some()
            && !is_mcp
            && !ends_like_a_shell
            && !lists(INPUT_TOOLS, &name),
        cwd: own_cwd.filter(|_| command.is_some()),
        action: command.map_or_else(other, ToolUse::Shell),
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

/// Code or SQL that an MCP server executes, as if typed into the program for its language.
fn code_of(name: &str, fields: &Object<'_>) -> Option<ShellCommand> {
    let is_database = ["sql", "postgres", "supabase", "database"]
        .iter()
        .any(|word| name.contains(word));
    let (text, program) = match fields.get("language").name() {
        _ if !name.starts_with("mcp_") => return None,
        _ if is_database && !name.contains("search") => {
            (fields.first("sql query statement"), Some("psql"))
        }
        "shell" | "bash" | "sh" => (fields.get("code"), None),
        "python" => (fields.get("code"), Some("python")),
        "javascript" | "typescript" => (fields.get("code"), Some("node")),
        _ => return None,
    };
    Some(ShellCommand {
        text: text.string()?,
        dialect: Dialect::Posix,
        typed_into: program.map(str::to_owned),
    })
}

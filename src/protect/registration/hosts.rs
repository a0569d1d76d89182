//! The agents that announce a call before they make it, and how each wants to be asked.

use std::path::PathBuf;

use anyhow::Result;
use etcetera::BaseStrategy;

use crate::model::Agent;
use crate::workspace;

/// An agent that can run the hook.
pub struct Host {
    pub agent: Agent,
    pub title: &'static str,
    /// Its folder, below the home folder.
    usual_folder: &'static str,
    /// The variable that moves the folder, and where the folder lies below its value.
    moved_by: (&'static str, &'static str),
    pub(super) file: &'static str,
    pub(super) form: Form,
    /// What the user must do before a new hook runs.
    pub next_step: Option<&'static str>,
    /// What the hook does not see.
    pub gaps: &'static [&'static str],
}

pub(super) enum Form {
    Settings(Entry),
    /// A file of air's own, with this code after the part that both plugins share.
    Plugin(&'static str),
}

/// The two elements that air adds to the lists `hooks.EVENT` of a file of settings.
pub(super) struct Entry {
    pub before_call: &'static str,
    pub turn_end: &'static str,
    /// The tools that may change files.
    pub matcher: &'static str,
    /// Five seconds, in the agent's unit.
    pub timeout: u32,
    /// The element is the command itself and not a group of them, in a file that states its version.
    pub is_flat: bool,
    pub allows_comments: bool,
    /// The agent shows a hook's name while it waits, or else its whole command.
    pub is_named: bool,
}

impl Entry {
    const STRICT: Self = Self {
        before_call: "PreToolUse",
        turn_end: "Stop",
        is_named: false,
        matcher: "",
        timeout: 5,
        is_flat: false,
        allows_comments: false,
    };
}

const RESTART: Option<&str> = Some("Restart any session that is running.");

pub const HOSTS: &[Host] = &[
    Host {
        agent: Agent::CLAUDE,
        title: "Claude Code",
        usual_folder: ".claude",
        moved_by: ("CLAUDE_CONFIG_DIR", ""),
        file: "settings.json",
        form: Form::Settings(Entry {
            matcher: "^(Bash|Monitor|PowerShell|Write|Edit|MultiEdit|NotebookEdit|ExitWorktree|mcp__.*)$",
            ..Entry::STRICT
        }),
        next_step: None,
        gaps: &[],
    },
    Host {
        agent: Agent::CODEX,
        title: "Codex",
        usual_folder: ".codex",
        moved_by: ("CODEX_HOME", ""),
        file: "hooks.json",
        form: Form::Settings(Entry {
            matcher: "^(Bash|apply_patch|mcp__.*)$",
            ..Entry::STRICT
        }),
        next_step: Some(
            "Start `codex` in a terminal, and trust both hooks when it shows \"Hooks need review\".",
        ),
        gaps: &[
            "Codex skips the hook until you trust it, and `codex exec` does so silently.",
            "A command typed into an open shell (`write_stdin`) fires no hook.",
        ],
    },
    Host {
        agent: Agent::GEMINI,
        title: "Gemini CLI",
        usual_folder: ".gemini",
        moved_by: ("GEMINI_CLI_HOME", ".gemini"),
        file: "settings.json",
        form: Form::Settings(Entry {
            before_call: "BeforeTool",
            turn_end: "AfterAgent",
            is_named: true,
            matcher: "run_shell_command|write_file|replace|mcp_.*",
            timeout: 5000,
            allows_comments: true,
            ..Entry::STRICT
        }),
        next_step: RESTART,
        gaps: &[
            "No hook runs in a folder that you have not trusted.",
            NO_CALL_ID,
        ],
    },
    Host {
        agent: Agent::OPENCODE,
        title: "OpenCode",
        usual_folder: ".config/opencode",
        moved_by: ("XDG_CONFIG_HOME", "opencode"),
        file: "plugins/air.js",
        form: Form::Plugin(include_str!("opencode.js")),
        next_step: RESTART,
        gaps: &[],
    },
    Host {
        agent: Agent::PI,
        title: "Pi",
        usual_folder: ".pi/agent",
        moved_by: ("PI_CODING_AGENT_DIR", ""),
        file: "extensions/air.js",
        form: Form::Plugin(include_str!("pi.js")),
        next_step: Some("Type /reload in any session that is running."),
        gaps: &[],
    },
    Host {
        agent: Agent::QWEN,
        title: "Qwen Code",
        usual_folder: ".qwen",
        moved_by: ("QWEN_HOME", ""),
        file: "settings.json",
        form: Form::Settings(Entry {
            matcher: "^(run_shell_command|monitor|write_file|edit|notebook_edit|exit_worktree|mcp__.*)$",
            timeout: 5000,
            allows_comments: true,
            ..Entry::STRICT
        }),
        next_step: Some("Type /hooks in any session that is running."),
        gaps: &[],
    },
    Host {
        agent: Agent::COPILOT,
        title: "Copilot CLI",
        usual_folder: ".copilot",
        moved_by: ("COPILOT_HOME", ""),
        file: "hooks/air.json",
        form: Form::Settings(Entry {
            before_call: "preToolUse",
            turn_end: "agentStop",
            matcher: "bash|write_bash|powershell|create|edit|str_replace_editor|apply_patch",
            is_flat: true,
            ..Entry::STRICT
        }),
        next_step: RESTART,
        gaps: &[NO_CALL_ID, "A call of an MCP tool fires no hook."],
    },
];

const NO_CALL_ID: &str =
    "It gives no call id, so a snapshot is matched to its call by session, time and input.";

impl Host {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        HOSTS
            .iter()
            .find(|host| name.parse().ok() == Some(host.agent))
            .ok_or_else(|| {
                let names: Vec<String> = HOSTS.iter().map(|host| host.agent.to_string()).collect();
                format!(
                    "no hook is known for the agent {name:?}; expected one of: {}",
                    names.join(", ")
                )
            })
    }

    pub(super) fn folder(&self) -> Result<PathBuf> {
        let home = workspace::base_folders()?.home_dir().to_owned();
        let (variable, below) = self.moved_by;
        Ok(match workspace::variable(variable) {
            Some(moved) => match moved.strip_prefix("~") {
                Ok(rest) => home.join(rest),
                Err(_) => std::path::absolute(&moved)?,
            }
            .join(below),
            None => home.join(self.usual_folder),
        })
    }

    pub fn is_present(&self) -> bool {
        self.folder().is_ok_and(|folder| folder.is_dir())
    }
}

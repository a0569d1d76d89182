//! Puts the hook into an agent's settings, and takes it out again.

mod hosts;
mod receipt;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hosts::Form;
pub use hosts::{HOSTS, Host};
use receipt::Receipt;
use serde::Serialize;
use settings::Settings;

use crate::model::{Agent, Dialect, Invocation, Key, vocabulary};
use crate::shell::{self, Command};
use crate::{text, workspace};

/// Without it, an air that is missing or too old would block every call of some agents.
const GUARD: &str = ">/dev/null 2>&1 || true";
const PLUGIN_HEADING: &str =
    "// Written by `air protect install`. `air protect remove` takes it away.";

vocabulary! {
    Action, "action" {
        Installed = "installed",
        /// It ran another air, or with another database.
        Updated = "updated",
        Removed = "removed",
        Unchanged = "unchanged",
        Failed = "failed",
    }
}

/// What was done for one agent.
#[derive(Serialize)]
pub struct Change {
    pub agent: Agent,
    pub file: PathBuf,
    pub action: Action,
    pub error: Option<String>,
    pub next_step: Option<&'static str>,
}

#[derive(PartialEq, Eq)]
pub enum Registration {
    Absent,
    Current,
    /// It runs before calls, and not at the end of a turn.
    WithoutTurnEnd,
    /// It differs in another way from what `install` would write now.
    Other,
}

pub struct Registrar {
    program: String,
    database: Option<String>,
}

impl Registrar {
    /// `database` is one that the user named. The hook must then be told too.
    pub fn new(database: Option<&Path>) -> Result<Self> {
        let as_text = |path: PathBuf| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("the path {} is not UTF-8", path.display()))
        };
        Ok(Self {
            program: as_text(workspace::program()?)?,
            database: database
                .map(|database| as_text(std::path::absolute(database)?))
                .transpose()?,
        })
    }

    pub fn file(host: &Host) -> Result<PathBuf> {
        Ok(host
            .file
            .split('/')
            .fold(host.folder()?, |folder, name| folder.join(name)))
    }

    pub fn install(&self, host: &Host) -> Result<Change> {
        change(host, |file| {
            ensure!(
                cfg!(unix) || matches!(host.form, Form::Plugin(_)),
                "the hook's command needs a POSIX shell, and might block the agent's calls without one"
            );
            let old = receipt::read(file)?;
            let new = self.with_hook(host, old.as_deref())?;
            if old.as_ref() == Some(&new) {
                return Ok(Action::Unchanged);
            }
            let (former, mut new_folders) = match &old {
                Some(old) => self.without_hook(host, file, old)?,
                None => (None, Vec::new()),
            };
            new_folders.extend(
                file.ancestors()
                    .skip(1)
                    .take_while(|folder| !folder.exists())
                    .map(Path::to_owned),
            );
            let action = if former == old {
                Action::Installed
            } else {
                Action::Updated
            };
            Receipt {
                written: Key::of(&[&new]),
                former,
                new_folders,
            }
            .keep(file)?;
            receipt::write(file, &new).inspect_err(|_| drop(Receipt::discard(file)))?;
            Ok(action)
        })
    }

    pub fn remove(&self, host: &Host) -> Result<Change> {
        change(host, |file| {
            let old = receipt::read(file)?;
            let (former, new_folders) = match &old {
                Some(old) => self.without_hook(host, file, old)?,
                None => (None, Vec::new()),
            };
            match &former {
                _ if former == old => {}
                Some(text) => receipt::write(file, text)?,
                None => fs::remove_file(file)?,
            }
            for folder in new_folders {
                // One that the agent has used since stays.
                let _ = fs::remove_dir(folder);
            }
            Receipt::discard(file)?;
            Ok(if former == old {
                Action::Unchanged
            } else {
                Action::Removed
            })
        })
    }

    pub fn registration(&self, host: &Host) -> Result<Registration> {
        let Some(text) = receipt::read(&Self::file(host)?)? else {
            return Ok(Registration::Absent);
        };
        let [is_there, has_turn_end] = match &host.form {
            Form::Plugin(_) => [is_our_plugin(&text), text.contains("hook_event_name")],
            Form::Settings(entry) => {
                Settings::parse(&text, entry)?.has(|command| self.is_ours(command))
            }
        };
        Ok(if !is_there {
            Registration::Absent
        } else if !has_turn_end {
            Registration::WithoutTurnEnd
        } else if self.with_hook(host, Some(&text))? == text {
            Registration::Current
        } else {
            Registration::Other
        })
    }

    fn with_hook(&self, host: &Host, old: Option<&str>) -> Result<String> {
        let mut words = vec![
            self.program.clone(),
            "hook".to_owned(),
            host.agent.to_string(),
        ];
        words.extend(
            self.database
                .iter()
                .flat_map(|database| ["--db".to_owned(), database.clone()]),
        );
        match &host.form {
            Form::Plugin(code) => {
                ensure!(old.is_none_or(is_our_plugin), "it is not air's plugin");
                Ok(format!(
                    "{PLUGIN_HEADING}\nimport {{ spawn }} from \"node:child_process\";\n\nconst COMMAND = {};\n\n{}{code}",
                    serde_json::to_string(&words)?,
                    include_str!("plugin.js")
                ))
            }
            Form::Settings(entry) => {
                let arguments: Vec<String> =
                    words[1..].iter().map(|word| shell::quote(word)).collect();
                let command = format!(
                    "'{}' {} {GUARD}",
                    self.program.replace('\'', r"'\''"),
                    arguments.join(" ")
                );
                let settings = Settings::parse(old.unwrap_or_default(), entry)?;
                settings.add(&command, |command| self.is_ours(command))?;
                settings.check_agent_reads_it()?;
                Ok(settings.text())
            }
        }
    }

    /// What the file would hold, if it would be there at all, and the folders that were made for it.
    fn without_hook(
        &self,
        host: &Host,
        file: &Path,
        text: &str,
    ) -> Result<(Option<String>, Vec<PathBuf>)> {
        if let Some(receipt) = Receipt::of(file, text) {
            return Ok((receipt.former, receipt.new_folders));
        }
        let rest = match &host.form {
            Form::Plugin(_) => (!is_our_plugin(text)).then(|| text.to_owned()),
            Form::Settings(entry) => {
                let settings = Settings::parse(text, entry)?;
                settings.remove(|command| self.is_ours(command));
                Some(settings.text())
            }
        };
        Ok((rest, Vec::new()))
    }

    /// It runs `air hook` and nothing else, wherever that air lies. A command that does more is the user's own.
    fn is_ours(&self, command: &str) -> bool {
        let own = Command::new(&self.program, Vec::new(), Dialect::Posix).program;
        let steps = shell::steps(
            &Invocation::new(command, Dialect::Posix),
            &shell::Runners::default(),
            &(),
        )
        .unwrap_or_default();
        let mut commands = steps.iter().filter_map(|step| match &step.action {
            shell::Action::Run(command) if !command.is("true") => Some(command),
            _ => None,
        });
        commands
            .next()
            .is_some_and(|first| (first.is("air") || first.program == own) && first.has_arg("hook"))
            && commands.next().is_none()
    }
}

fn is_our_plugin(text: &str) -> bool {
    text.starts_with(PLUGIN_HEADING)
}

/// One agent's failure must not keep the others from their turn.
fn change(host: &Host, work: impl FnOnce(&Path) -> Result<Action>) -> Result<Change> {
    let file = Registrar::file(host)?;
    let (action, error) = match work(&file) {
        Ok(action) => (action, None),
        Err(error) => (Action::Failed, Some(text::causes(&error))),
    };
    let next_step = match action {
        Action::Installed | Action::Updated => host.next_step,
        _ => None,
    };
    Ok(Change {
        agent: host.agent,
        file,
        action,
        error,
        next_step,
    })
}

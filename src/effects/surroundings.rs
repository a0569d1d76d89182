//! What is known beyond a command's own text: from its session, or for the hook from the disk.

use crate::model::TranscriptPath;
use crate::shell::{self, ArgKind, Step};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathKind {
    File,
    Folder,
    Absent,
}

pub trait Surroundings {
    /// The text of a script or a build file, or a part of it.
    fn text_of(&self, _file: &str) -> Option<String> {
        None
    }

    /// Whether `text_of` gives all of the file.
    fn knows_all_of(&self, _file: &str) -> bool {
        false
    }

    /// The command that a package manager printed when it last ran this script.
    fn package_script(&self, _name: &str) -> Option<String> {
        None
    }

    fn kind_of(&self, _path: &TranscriptPath) -> Option<PathKind> {
        None
    }

    /// Whether `cd` fails to enter the folder, as it is written.
    fn lacks_folder(&self, _folder: &str) -> bool {
        false
    }
}

impl Surroundings for () {}

/// The surroundings together with the call's own output, as the shell parser asks for them.
pub(super) struct ForShell<'a> {
    pub surroundings: &'a dyn Surroundings,
    pub output: &'a str,
}

impl shell::Surroundings for ForShell<'_> {
    fn file(&self, path: &str) -> Option<String> {
        self.surroundings.text_of(path)
    }

    fn echoed(&self, script: &str) -> Option<String> {
        if let Some((_, command)) = echoed_scripts(self.output).find(|(name, _)| *name == script) {
            return Some(command.to_owned());
        }
        // Yarn and Bun print the command without the script's name.
        let is_hook = script.starts_with("pre") || script.starts_with("post");
        let unnamed = self
            .output
            .lines()
            .take(2)
            .find_map(|line| line.strip_prefix("$ "));
        match unnamed {
            Some(command) if !is_hook => Some(command.to_owned()),
            _ => self.surroundings.package_script(script),
        }
    }

    fn cannot_enter(&self, folder: &str) -> bool {
        self.surroundings.lacks_folder(folder) || reports_failed_cd(self.output, folder)
    }
}

pub(super) fn reports_failed_cd(output: &str, folder: &str) -> bool {
    let signs = || {
        [
            format!("cd: {folder}: "),
            format!("no such file or directory: {folder}"),
            format!("permission denied: {folder}"),
            format!("not a directory: {folder}"),
            format!("can't cd to {folder}"),
        ]
    };
    output.contains(folder) && signs().iter().any(|sign| output.contains(sign))
}

/// The commands that npm, pnpm and yarn print before they run a script, each with the script's name.
pub fn echoed_scripts(output: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = || output.lines().map(|line| line.strip_prefix("> "));
    lines()
        .zip(lines().skip(1))
        .filter_map(|(header, command)| {
            let mut words = header?.split(' ');
            let first = words.next()?;
            let name = if first.contains('@') {
                words.next().unwrap_or(first)
            } else {
                first
            };
            Some((name, command?))
        })
}

/// The first `cd` into a folder that `is_missing`, and that no earlier step names and so may create. With the step's index.
pub fn first_missing_folder(
    steps: &[Step],
    is_missing: impl Fn(&str) -> bool,
) -> Option<(usize, &str)> {
    steps.iter().enumerate().find_map(|(at, step)| {
        let command = step
            .command()
            .filter(|command| command.is_any(&["cd", "pushd"]) && !step.remote)?;
        let folder = command
            .args
            .last()
            .filter(|arg| arg.kind == ArgKind::Literal && arg.text != "-")?;
        let place = TranscriptPath::resolve(step.cwd.as_deref(), &folder.text);
        let mut earlier_words = steps[..at]
            .iter()
            .filter_map(Step::command)
            .flat_map(|earlier| &earlier.args);
        (is_missing(&place) && !earlier_words.any(|word| word.text.contains(place.name())))
            .then_some((at, folder.text.as_str()))
    })
}

//! Which file a command that takes rows may keep them in.

use crate::dictionary::Dictionary;
use crate::model::path;
use crate::shell::{Action, ArgKind, Command, Step};

const SCHEMES: [&str; 3] = ["sqlite:///", "sqlite:", "file:"];

fn command_or_call(step: &Step) -> Option<&Command> {
    match &step.action {
        Action::Run(command) | Action::Call(command) => Some(command),
        _ => None,
    }
}

/// Each word of the step that could name a database, as a path.
pub fn database_files(step: &Step) -> Vec<String> {
    let args = command_or_call(step)
        .into_iter()
        .flat_map(|command| &command.args);
    let words = args
        .filter(|arg| arg.kind == ArgKind::Literal && !arg.is_option() && !arg.text.contains('\n'));
    let file_of = |word: &str| {
        let in_url = SCHEMES
            .iter()
            .find_map(|scheme| word.strip_prefix(scheme)?.split('?').next());
        path::resolve(step.cwd.as_deref(), in_url.unwrap_or(word))
    };
    words.map(|arg| file_of(&arg.text)).collect()
}

/// Whether the step runs a program that finds its database in the project's settings.
pub fn runs_framework(dictionary: &Dictionary, step: &Step) -> bool {
    let frameworks = &dictionary.programs.frameworks;
    command_or_call(step).is_some_and(|command| {
        frameworks.matches(&command.program)
            || command
                .args
                .iter()
                .any(|arg| frameworks.matches(path::file_name(&arg.text)))
    })
}

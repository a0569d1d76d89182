//! The stacks of Docker Compose, whose volumes no command names.

use crate::shell::{Step, options};

/// A name for the stack on which the step works: its project's name, or else its folder and its files.
pub fn stack_of(step: &Step) -> Option<Stack> {
    let command = step.command()?;
    let is_compose = command.is_any(&["docker-compose", "podman-compose"])
        || (command.is_any(&["docker", "podman"]) && command.has_arg("compose"));
    if !is_compose {
        return None;
    }
    // After the verb, `-f` means "force" or "follow".
    let verb = command
        .args
        .iter()
        .position(|arg| ["up", "run", "down", "rm"].contains(&arg.text.as_str()))?;
    let value = |names| {
        options::values(&command.args[..verb], names)
            .pop()
            .map(|arg| arg.text)
    };
    let (name, folder) = match value("-p --project-name") {
        Some(project) => (project, ""),
        None => (value("-f --file").unwrap_or_default(), step.cwd.as_deref()?),
    };
    Some(Stack {
        key: format!("stack {folder} {name}"),
        name,
    })
}

pub struct Stack {
    /// Tells it from every other stack, table and resource.
    pub key: String,
    /// The project's or the file's name, as it is written. Empty for a folder's usual stack.
    pub name: String,
}

/// Whether the output of Compose says that it created a volume.
pub fn reports_new_volume(output: &str) -> bool {
    output.lines().any(|line| {
        line.contains("Creating volume") || (line.contains("Volume ") && line.contains("Created"))
    })
}

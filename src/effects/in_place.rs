//! Programs and script calls that change a file where it lies.

use crate::shell::options::{Valued, values};
use crate::shell::{Action, Arg, Command, Step};

pub struct InPlaceEdit<'a> {
    pub files: Vec<&'a Arg>,
    /// Its script must leave the files empty.
    pub empties: bool,
    /// What it adds to a file's name for the backup, as in `sed -i.bak`.
    pub backup_suffix: Option<&'a str>,
}

/// The files that `sed -i` or `perl -i` edits.
pub fn edited(command: &Command) -> Option<InPlaceEdit<'_>> {
    let letters = || {
        command
            .args
            .iter()
            .filter(|arg| arg.is_option() && !arg.text.starts_with("--"))
            .flat_map(|arg| {
                // What follows `i` is the suffix of a backup, and what follows `M` or `I` a module or a folder.
                arg.text
                    .split_inclusive(['i', 'M', 'I', 'e'])
                    .next()
                    .unwrap_or_default()
                    .chars()
            })
    };
    let is_in_place = letters().any(|letter| letter == 'i')
        || command
            .args
            .iter()
            .any(|arg| arg.text.starts_with("--in-place"));
    if !command.is_any(&["sed", "perl", "ruby"]) || !is_in_place {
        return None;
    }
    let mut operands = Valued::Only("-e -f --expression --file").operands(&command.args);
    operands.retain(|operand| !operand.text.is_empty());
    let mut scripts = values(&command.args, "-e --expression -f");
    if scripts.is_empty() && !operands.is_empty() {
        scripts.push(operands.remove(0).clone());
    }
    let is_quiet =
        letters().any(|letter| letter == 'n') || command.has_any_arg(&["--quiet", "--silent"]);
    let empties = match command.program.as_str() {
        "sed" if is_quiet => !scripts.iter().any(|script| prints(&script.text)),
        "sed" => scripts
            .iter()
            .any(|script| ["d", "1,$d"].contains(&script.text.trim())),
        _ => {
            is_quiet
                && !scripts.iter().any(|script| {
                    ["print", "say", "puts"]
                        .iter()
                        .any(|word| script.text.contains(word))
                })
        }
    };
    let backup_suffix = command.args.iter().find_map(|arg| {
        let suffix = arg
            .text
            .strip_prefix("-i")
            .or(arg.text.strip_prefix("-pi"))?;
        suffix.starts_with('.').then_some(suffix)
    });
    Some(InPlaceEdit {
        files: operands,
        empties,
        backup_suffix,
    })
}

/// Whether a command of the sed script ends in `p`, or has it among its flags.
fn prints(script: &str) -> bool {
    let last_part = |command: &str| {
        command
            .rsplit(['/', '|', '#', '@'])
            .next()
            .unwrap_or_default()
            .contains(['p', 'P'])
    };
    script.split([';', '\n']).any(last_part)
}

/// What `dd` writes, or the name that `ln -f` takes over.
pub fn replaced_operand(command: &Command) -> Option<Arg> {
    let args = &command.args;
    match command.program.as_str() {
        "dd" => args
            .iter()
            .find_map(|arg| Some(Arg::new(arg.text.strip_prefix("of=")?, arg.kind))),
        "ln" if command.has_letter(&['f']) || command.has_arg("--force") => match Valued::Only("")
            .operands(args)[..]
        {
            [_, name]
                if !name.text.ends_with(['/', '.', '~']) && !command.has_letter(&['b', 't']) =>
            {
                Some(name.clone())
            }
            _ => None,
        },
        _ => None,
    }
}

/// In `open(f, "w").write(open(f).read())`, the file is empty by the time that it is read. `next` are the steps after the first `open`.
pub fn reads_after_emptying(file: &Arg, next: &[Step]) -> bool {
    matches!(next, [Step { action: Action::Call(write), span: outer, .. }, Step { action: Action::Call(open), span: inner, .. }, ..]
        if write.program.ends_with(".write") && open.is("open") && open.args.first() == Some(file)
            && open.args.get(1).is_none_or(|mode| !mode.text.contains('w')) && outer.contains(&inner.start))
}

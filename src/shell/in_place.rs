//! Programs and script calls that change a file where it lies.

use super::options::{Valued, values};
use super::step::{Action, Arg, Command, Step};
use crate::text::lists;

const OUTPUT_OPTIONS: [(&str, &str); 6] = [
    ("curl", "-o --output"),
    ("wget", "-O --output-document"),
    ("openssl", "-out -keyout"),
    ("ssh-keygen", "-f"),
    ("pandoc gpg sops sort", "-o --output"),
    ("pg_dump", "-f --file"),
];

/// The files that `sed -i` or `perl -i` edits, and whether the script must leave them empty.
pub fn edited(command: &Command) -> Option<(Vec<&Arg>, bool)> {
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
    if !command.is("sed perl ruby") || !is_in_place {
        return None;
    }
    let mut operands = Valued::Only("-e -f --expression --file").operands(&command.args);
    operands.retain(|operand| !operand.text.is_empty());
    let mut scripts = values(&command.args, "-e --expression -f");
    if scripts.is_empty() && !operands.is_empty() {
        scripts.push(operands.remove(0).clone());
    }
    let is_quiet = letters().any(|letter| letter == 'n') || command.has_arg("--quiet --silent");
    let empties = match command.program.as_str() {
        "sed" if is_quiet => !scripts.iter().any(|script| prints(&script.text)),
        "sed" => scripts
            .iter()
            .any(|script| lists("d 1,$d", script.text.trim())),
        _ => {
            is_quiet
                && !scripts.iter().any(|script| {
                    ["print", "say", "puts"]
                        .iter()
                        .any(|word| script.text.contains(word))
                })
        }
    };
    Some((operands, empties))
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

/// The files that a program is told to write its result to.
pub fn outputs(command: &Command) -> Vec<Arg> {
    let only_reads = command.is("ssh-keygen") && command.has_arg("-l -y -F -R -lf -yf");
    let options = OUTPUT_OPTIONS
        .iter()
        .find(|(programs, _)| command.is(programs) && !only_reads);
    let mut files = options
        .map(|(_, options)| values(&command.args, options))
        .unwrap_or_default();
    files.extend(replaced_operand(command));
    files.retain(|file| file.text != "-" && !file.text.starts_with("/dev/"));
    files
}

/// What `dd` writes, or the name that `ln -f` takes over.
fn replaced_operand(command: &Command) -> Option<Arg> {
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

/// The file that a call in a script writes.
pub fn written_by_call(call: &Command) -> Option<&Arg> {
    let method = call.program.rsplit('.').next()?;
    let opens_to_write = method == "open"
        && call
            .args
            .iter()
            .skip(1)
            .any(|mode| lists("w wb w+ --mode=w", &mode.text));
    (opens_to_write || lists("write_text write_bytes writeFile writeFileSync", method))
        .then(|| call.args.first())?
}

/// In `open(f, "w").write(open(f).read())`, the file is empty by the time that it is read. `next` are the steps after the first `open`.
pub fn reads_after_emptying(file: &Arg, next: &[Step]) -> bool {
    matches!(next, [Step { action: Action::Call(write), span: outer, .. }, Step { action: Action::Call(open), span: inner, .. }, ..]
        if write.program.ends_with(".write") && open.is("open") && open.args.first() == Some(file)
            && written_by_call(open).is_none() && outer.contains(&inner.start))
}

//! The names that `find`, `fd`, `ls` and `Get-ChildItem` list, as globs.

use super::options::{Valued, after_parameter, values};
use super::step::{Arg, ArgKind, Command};
use crate::model::{Dialect, path};
use crate::text::lists;

const FD_VALUED: Valued<'_> =
    Valued::Only("-e --extension -t --type -d --max-depth -E --exclude -S --size --changed-before");
const FD_EXEC: &str = "-x --exec -X --exec-batch";
const MAX_GLOBS: usize = 64;

pub fn listed(command: &Command) -> Vec<Arg> {
    let args = command.args.as_slice();
    let (roots, names, recurses): (Vec<&Arg>, Vec<String>, bool) = match command.program.as_str() {
        "find" => {
            let after_modes = args
                .iter()
                .skip_while(|arg| ["-H", "-L", "-P", "-E", "-x"].contains(&arg.text.as_str()));
            let roots = after_modes
                .take_while(|arg| !arg.is_option() && !["(", "!"].contains(&arg.text.as_str()));
            let is_shallow = values(args, "-maxdepth")
                .iter()
                .any(|depth| depth.text == "1");
            let roots: Vec<&Arg> = roots.collect();
            let names = find_names(args, &roots);
            (roots, names, !is_shallow)
        }
        "fd" | "fdfind" => {
            let own = args
                .split(|arg| lists(FD_EXEC, &arg.text))
                .next()
                .unwrap_or(args);
            let operands = FD_VALUED.operands(own);
            let mut names: Vec<String> = values(own, "-e --extension")
                .iter()
                .map(|kind| format!("*.{}", kind.text))
                .collect();
            if names.is_empty() {
                names.extend(operands.first().map(|pattern| glob_of_regex(&pattern.text)));
            }
            (operands.into_iter().skip(1).collect(), names, true)
        }
        _ if command.dialect == Dialect::PowerShell => {
            let filters = ["-Filter", "-Include"]
                .into_iter()
                .filter_map(|name| after_parameter(args, name));
            let names: Vec<String> = filters
                .flat_map(|rest| rest.iter().take_while(|arg| !arg.is_option()))
                .map(|name| name.text.clone())
                .collect();
            let mut roots = Valued::Only("-Exclude -exclude -Depth -depth").operands(args);
            roots.retain(|root| !names.contains(&root.text));
            (roots, names, after_parameter(args, "-Recurse").is_some())
        }
        _ => (Valued::Only("").operands(args), Vec::new(), false),
    };
    let here = Arg::literal(".");
    let roots = if roots.is_empty() { vec![&here] } else { roots };
    let names = if names.is_empty() {
        vec!["*".to_owned()]
    } else {
        names
    };
    let glob = |root: &Arg, name: &str| match (root.is_many() && name == "*", recurses) {
        (true, _) => Arg::new(&root.text, ArgKind::Glob),
        (false, true) => Arg::new(format!("{}/**/{name}", root.text), ArgKind::Glob),
        (false, false) => Arg::new(format!("{}/{name}", root.text), ArgKind::Glob),
    };
    roots
        .iter()
        .flat_map(|root| names.iter().map(|name| glob(root, name)))
        .take(MAX_GLOBS)
        .collect()
}

/// The patterns that select files, leaving out those that are negated or pruned.
fn find_names(args: &[Arg], roots: &[&Arg]) -> Vec<String> {
    let text = |index: usize| args.get(index).map_or("", |arg| arg.text.as_str());
    let selects = |index: &usize| {
        ["-name", "-iname", "-path", "-ipath"].contains(&text(*index))
            && !["!", "-not"].contains(&text(index.wrapping_sub(1)))
            && (text(index + 2), text(index + 3)) != ("-prune", "-o")
    };
    let pattern = |index: usize| match text(index) {
        "-path" | "-ipath" => glob_of_path(text(index + 1), roots),
        _ => text(index + 1).to_owned(),
    };
    (0..args.len()).filter(selects).map(pattern).collect()
}

/// A pattern of `-path` starts with the root, and a star that starts a name crosses folders.
fn glob_of_path(pattern: &str, roots: &[&Arg]) -> String {
    let below_root = roots
        .iter()
        .find_map(|root| path::below(pattern, &root.text));
    let rest = below_root
        .unwrap_or(pattern)
        .trim_start_matches("*/")
        .trim_start_matches("./");
    // What a final star matches goes with all that is below it.
    let (stem, end) = rest
        .strip_suffix("/*")
        .map_or((rest, ""), |stem| (stem, "/*"));
    match stem {
        "" => "*".to_owned(),
        _ => format!("{}{end}", stem.replace("/*", "/**/*")),
    }
}

fn glob_of_regex(pattern: &str) -> String {
    let name = pattern.trim_matches(['^', '$']).replace('\\', "");
    match name.as_str() {
        "." | "" => "*".to_owned(),
        _ if pattern.starts_with(r"\.") => format!("*{name}"),
        _ => name,
    }
}

/// The commands that `find -exec` or `fd -x` runs, with `{}` still in them.
pub fn actions(command: &Command) -> Vec<&[Arg]> {
    let starters = if command.is("find") {
        "-exec -execdir -ok -okdir"
    } else {
        FD_EXEC
    };
    let clauses = command.args.split(|arg| lists(starters, &arg.text)).skip(1);
    clauses
        .filter_map(|clause| {
            clause
                .split(|arg| [";", "+"].contains(&arg.text.as_str()))
                .next()
        })
        .collect()
}

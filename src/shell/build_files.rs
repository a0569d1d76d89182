//! The targets of npm, make and just, followed into the text of their build files.

use std::collections::HashMap;

use super::options::{Valued, values};
use super::quote;
use super::step::{Arg, Command, Stream};
use super::walk::Walker;
use crate::model::{Dialect, path};

const PACKAGE_OPTIONS: Valued<'_> =
    Valued::Only("--prefix -C --dir --cwd -w --workspace --filter -F");
const MAKE_OPTIONS: Valued<'_> =
    Valued::Only("-C --directory -f --file --justfile -d --working-directory");

impl Walker<'_> {
    pub(super) fn run_target(&mut self, command: &Command) {
        if self.scope.remote {
            return;
        }
        match command.program.as_str() {
            "npm" | "pnpm" | "yarn" | "bun" => self.package_script(command),
            "make" | "gmake"
                if !command.has_any_arg(&["-n", "--dry-run", "--just-print", "-q"]) =>
            {
                self.recipes(command, &["Makefile", "makefile", "GNUmakefile"])
            }
            "just"
                if !command.has_any_arg(&[
                    "-n",
                    "--dry-run",
                    "-l",
                    "--list",
                    "-s",
                    "--show",
                    "--summary",
                ]) =>
            {
                self.recipes(command, &["justfile", "Justfile", ".justfile"])
            }
            _ => {}
        }
    }

    fn folder_of_target(&self, command: &Command, options: &str) -> String {
        self.resolve(
            &values(&command.args, options)
                .pop()
                .unwrap_or(Arg::literal(".")),
        )
    }

    fn package_script(&mut self, command: &Command) {
        let (name, rest) = match PACKAGE_OPTIONS.skip(&command.args) {
            [run, rest @ ..] if ["run", "run-script"].contains(&run.text.as_str()) => {
                match PACKAGE_OPTIONS.skip(rest).split_first() {
                    Some(found) => found,
                    None => return,
                }
            }
            [name, rest @ ..]
                if ["test", "start", "stop", "restart"].contains(&name.text.as_str())
                    || (!command.is("npm")
                        && !["install", "add", "i"].contains(&name.text.as_str())) =>
            {
                (name, rest)
            }
            _ => return,
        };
        let folder = self.folder_of_target(command, "--prefix -C --dir --cwd");
        let file = format!("{folder}/package.json");
        let is_elsewhere = !values(&command.args, "-w --workspace --filter -F").is_empty();
        let manifest = if is_elsewhere {
            None
        } else {
            self.text_of(&file)
        };
        let scripts = manifest
            .and_then(|text| package_scripts(&text))
            .unwrap_or_default();
        let arguments: Vec<String> = rest
            .iter()
            .filter(|arg| arg.text != "--")
            .map(|arg| quote(&arg.text))
            .collect();
        for stage in ["pre", "", "post"] {
            let name = format!("{stage}{}", name.text);
            let written = || {
                scripts.get(&name).map(|line| {
                    if stage.is_empty() {
                        format!("{line} {}", arguments.join(" "))
                    } else {
                        line.clone()
                    }
                })
            };
            if let Some(line) = self.surroundings.echoed(&name).or_else(written) {
                self.within(&file, &name, |walker| walker.recipe_line(&folder, &line));
            }
        }
    }

    fn recipes(&mut self, command: &Command, usual_files: &[&str]) {
        let folder = self.folder_of_target(command, "-C --directory -d --working-directory");
        let named = values(&command.args, "-f --file --justfile").pop();
        let names = match &named {
            Some(file) => vec![file.text.as_str()],
            None => usual_files.to_vec(),
        };
        let Some((file, text)) = names
            .into_iter()
            .map(|name| path::resolve(Some(&folder), name))
            .find_map(|file| Some((file.clone(), self.text_of(&file)?)))
        else {
            return;
        };
        let mut book = Recipes::parse(&text);
        let (settings, mut wanted): (Vec<&str>, Vec<&str>) = MAKE_OPTIONS
            .operands(&command.args)
            .into_iter()
            .map(|arg| arg.text.as_str())
            .partition(|word| word.contains('='));
        book.variables.extend(
            settings
                .iter()
                .filter_map(|setting| setting.split_once('=')),
        );
        if let Some(recipe) = wanted.first().and_then(|name| book.find(name))
            && command.is("just")
        {
            let parameters: Vec<_> = recipe.names[1..]
                .iter()
                .map(|name| name.split('=').next().unwrap_or(name))
                .zip(wanted[1..].iter().copied())
                .collect();
            book.variables.extend(parameters);
        }
        if wanted.is_empty() {
            wanted.extend(
                book.all
                    .iter()
                    .filter_map(|recipe| recipe.names.first())
                    .find(|name| !name.starts_with('.')),
            );
        }
        wanted
            .into_iter()
            .for_each(|name| self.recipe(&book, &file, &folder, name));
    }

    fn recipe(&mut self, book: &Recipes<'_>, file: &str, folder: &str, name: &str) {
        let Some(recipe) = book.find(name) else {
            return;
        };
        self.within(file, name, |walker| {
            recipe
                .needs
                .iter()
                .for_each(|needed| walker.recipe(book, file, folder, needed));
            walker.spend(book.variables.len() * recipe.lines.len());
            // Each line has a shell of its own.
            for line in recipe.lines.join("\n").replace("\\\n", " ").lines() {
                walker.recipe_line(
                    folder,
                    &book.expand(line.trim_start_matches([' ', '\t', '@', '-', '+'])),
                );
            }
        });
    }

    fn recipe_line(&mut self, folder: &str, line: &str) {
        self.scope.cwd = Some(folder.into());
        self.shell_text(line, Dialect::Posix, &Stream::Nothing);
    }

    /// What the command itself wrote to the file, or else what is known of it.
    pub(super) fn text_of(&mut self, file: &str) -> Option<String> {
        let text = match self.files.get(file) {
            Some(Stream::Text(text)) => Some(text.text.clone()),
            Some(_) => None,
            None => self.surroundings.file(file),
        };
        text.filter(|text| self.spend(text.len() / 16))
    }

    /// Runs `work` as a part of `file`, unless that part is already running.
    pub(super) fn within(&mut self, file: &str, part: &str, work: impl FnOnce(&mut Self)) {
        let name = format!("{file}#{part}");
        if !self.running.contains(&name) {
            self.running.push(name);
            self.apart(|walker| {
                walker.scope.script = Some(file.into());
                work(walker);
                Stream::Nothing
            });
            self.running.pop();
        }
    }
}

fn package_scripts(text: &str) -> Option<HashMap<String, String>> {
    #[derive(serde::Deserialize)]
    struct Package {
        scripts: HashMap<String, String>,
    }
    serde_json::from_str::<Package>(text)
        .ok()
        .map(|package| package.scripts)
}

/// A Makefile or a justfile, as far as their plain forms agree.
#[derive(Default)]
struct Recipes<'a> {
    all: Vec<Recipe<'a>>,
    variables: HashMap<&'a str, &'a str>,
}

struct Recipe<'a> {
    /// Make's targets, or just's name and parameters.
    names: Vec<&'a str>,
    needs: Vec<&'a str>,
    lines: Vec<&'a str>,
}

impl<'a> Recipes<'a> {
    fn parse(text: &'a str) -> Self {
        let mut book = Self::default();
        book.variables.insert("MAKE", "make");
        for line in text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
        {
            let assignment = line.split_once('=').map(|(name, value)| {
                (
                    name.trim_end_matches([':', '?', ' ']),
                    value.trim().trim_matches(['"', '\'']),
                )
            });
            if line.starts_with([' ', '\t']) {
                book.all
                    .last_mut()
                    .into_iter()
                    .for_each(|recipe| recipe.lines.push(line));
            } else if let Some((name, value)) =
                assignment.filter(|(name, _)| !name.contains([' ', ':']))
            {
                book.variables.insert(name, value);
            } else if let Some((names, needs)) =
                line.split('#').next().and_then(|line| line.split_once(':'))
            {
                let (needs, first_line) = needs.split_once(';').unwrap_or((needs, ""));
                book.all.push(Recipe {
                    names: names.trim_start_matches('@').split_whitespace().collect(),
                    needs: needs.split_whitespace().collect(),
                    lines: vec![first_line],
                });
            }
        }
        book
    }

    fn find(&self, name: &str) -> Option<&Recipe<'a>> {
        self.all.iter().find(|recipe| recipe.names.contains(&name))
    }

    fn expand(&self, line: &str) -> String {
        const MAX_LINE_BYTES: usize = 16 << 10;
        let mut names: Vec<_> = self.variables.iter().collect();
        names.sort_unstable();
        let mut line = line.to_owned();
        // A value may name another variable.
        for (name, value) in names.iter().chain(&names) {
            for reference in [
                format!("$({name})"),
                format!("${{{name}}}"),
                format!("{{{{{name}}}}}"),
                format!("{{{{ {name} }}}}"),
            ] {
                if line.len() + line.matches(&reference).count() * value.len() < MAX_LINE_BYTES {
                    line = line.replace(&reference, value);
                }
            }
        }
        line.replace("$$", "$")
            .replace("{{", "${")
            .replace("}}", "}")
    }
}

//! Programs that run another command: `sudo`, `xargs`, `ssh`, `docker exec`, `npx` and their kin.

use super::find;
use super::options::Valued::Only;
use super::options::values;
use super::runners::InnerCommand::{self, After, Line, Words};
use super::runners::Wrapper;
use super::step::{Arg, Command, Stream};
use super::walk::Walker;
use crate::model::Dialect;
use crate::text::lists;

impl Wrapper {
    /// The inner command's words, if the arguments use this wrapper.
    fn inner(&self, mut args: &[Arg]) -> Option<Vec<Arg>> {
        for choices in self.subcommands.split_ascii_whitespace() {
            let (word, rest) = self.valued().skip(args).split_first()?;
            args = choices
                .split('|')
                .any(|choice| choice == word.text)
                .then_some(rest)?;
        }
        match &self.command {
            Words(operands) | Line(operands) => Some(
                self.valued()
                    .skip(self.valued().skip(args).get(*operands..)?)
                    .to_vec(),
            ),
            After(marks) => {
                Some(args[args.iter().position(|arg| lists(marks, &arg.text))? + 1..].to_vec())
            }
            InnerCommand::Option(names) => Some(vec![values(args, names).pop()?]),
        }
    }
}

impl Walker<'_> {
    /// Follows the command inside `command`, if that is a wrapper.
    pub(super) fn unwrap(&mut self, command: &Command, input: &Stream) -> Option<Stream> {
        match command.program.as_str() {
            "command" if command.has_any_arg(&["-v", "-V"]) => None,
            "watch" if command.has_any_arg(&["-x", "--exec"]) => {
                Some(self.run(Only("-n --interval").skip(&command.args), input))
            }
            "xargs" | "parallel" => Some(self.for_each_input(command, input)),
            "forfiles" => {
                let value = |switch| {
                    command
                        .args
                        .iter()
                        .skip_while(move |arg| !arg.text.eq_ignore_ascii_case(switch))
                        .nth(1)
                };
                let [folder, mask] = [("/p", "."), ("/m", "*")]
                    .map(|(switch, usual)| value(switch).map_or(usual, |arg| &arg.text));
                let files = format!("\"{folder}/{mask}\"");
                let line = value("/c")?
                    .text
                    .replace("@path", &files)
                    .replace("@file", &files);
                Some(self.shell_text(&line, Dialect::Cmd, &Stream::Nothing))
            }
            "minikube" if command.has_arg("kubectl") => {
                let rest = command
                    .args
                    .iter()
                    .skip_while(|arg| arg.text != "kubectl")
                    .filter(|arg| arg.text != "--");
                Some(self.run(&rest.cloned().collect::<Vec<_>>(), input))
            }
            "find" | "fd" | "fdfind" => {
                for action in find::actions(command) {
                    self.run_on(action, "{}", &find::listed(command));
                }
                None
            }
            program => {
                let (wrapper, inner) = self
                    .runners
                    .wrappers(program)
                    .find_map(|wrapper| Some((wrapper, wrapper.inner(&command.args)?)))?;
                Some(self.apart(|walker| walker.run_wrapped(wrapper, &inner, input)))
            }
        }
    }

    fn run_wrapped(&mut self, wrapper: &Wrapper, inner: &[Arg], input: &Stream) -> Stream {
        if wrapper.remote {
            self.scope.remote = true;
            self.scope.cwd = None;
            self.scope.dialect = Dialect::Posix;
        }
        let is_assignment = |arg: &&Arg| {
            arg.text
                .split_once('=')
                .is_some_and(|(name, _)| !name.contains([' ', '/']))
        };
        // `env -` empties the environment.
        let inner = inner
            .split_first()
            .filter(|(first, _)| first.text == "-")
            .map_or(inner, |(_, rest)| rest);
        match wrapper.command {
            // `ssh host` and `sudo -i` start a shell, which reads the input.
            _ if inner.is_empty() => self.run(&[Arg::literal("sh")], input),
            Words(_) | After(_) if inner.len() > 1 || !inner[0].text.contains(' ') => self.run(
                &inner[inner.iter().take_while(is_assignment).count()..],
                input,
            ),
            _ => self.shell_code(&Arg::join(inner), Dialect::Posix, input),
        }
    }
}

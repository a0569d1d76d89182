//! Programs that run a command for each item of a list: `xargs`, `parallel` and `find -exec`.

use super::options::{Valued, values};
use super::step::{Arg, Command, Stream};
use super::walk::Walker;
use crate::model::Dialect;

const VALUED: Valued<'_> = Valued::Only(
    "-I -J -n -P -L -d -E -s -a -j -N -S -C --jobs --max-args --max-procs --delimiter --arg-file --joblog --timeout --retries \
     --delay --halt --results --workdir --wd --colsep --sshlogin --load --memfree --tmpdir --env --tagstring",
);

impl Walker<'_> {
    pub(super) fn for_each_input(&mut self, command: &Command, input: &Stream) -> Stream {
        let words = VALUED.skip(&command.args);
        let own = &command.args[..command.args.len() - words.len()];
        let placeholder = values(own, "-I -J").pop().map(|arg| arg.text);
        let takes_lines = placeholder.is_some() || command.is("parallel");
        let (words, items) = match (
            words
                .iter()
                .position(|word| [":::", "::::"].contains(&word.text.as_str())),
            input,
        ) {
            _ if own
                .iter()
                .any(|arg| ["--dry-run", "--dryrun"].contains(&arg.text.as_str())) =>
            {
                return Stream::Unknown;
            }
            (Some(split), _) => (&words[..split], words[split + 1..].to_vec()),
            (None, Stream::Nothing) => (words, Stream::Unknown.items()),
            (None, Stream::Text(text)) if takes_lines => (
                words,
                text.text
                    .lines()
                    .map(|line| Arg::new(line.trim(), text.kind))
                    .collect(),
            ),
            (None, _) => (words, input.items()),
        };
        let placeholder = placeholder.as_deref().unwrap_or("{}");
        match words {
            [] if command.is("parallel") => items
                .iter()
                .for_each(|line| _ = self.shell_code(line, Dialect::Posix, &Stream::Nothing)),
            [line] if line.text.contains(' ') => {
                let line = if line.text.contains(placeholder) {
                    line.clone()
                } else {
                    Arg::new(format!("{} {placeholder}", line.text), line.kind)
                };
                self.run_on(
                    &[Arg::literal("sh"), Arg::literal("-c"), line],
                    placeholder,
                    &items,
                );
            }
            _ => self.run_on(words, placeholder, &items),
        }
        Stream::Unknown
    }

    /// Runs `words` with each item in place of `placeholder`, or once with all items after them if it is not there.
    pub(super) fn run_on(&mut self, words: &[Arg], placeholder: &str, items: &[Arg]) {
        // A list that another program makes may be empty, or hold many items.
        let was_repeated = self.scope.is_repeated;
        self.scope.is_repeated |= items.iter().any(Arg::is_many);
        self.run_on_each(words, placeholder, items);
        self.scope.is_repeated = was_repeated;
    }

    fn run_on_each(&mut self, words: &[Arg], placeholder: &str, items: &[Arg]) {
        let places: usize = words
            .iter()
            .map(|word| word.text.matches(placeholder).count())
            .sum();
        if placeholder.is_empty() || places == 0 {
            if !words.is_empty() {
                self.run(&[words, items].concat(), &Stream::Nothing);
            }
            return;
        }
        for item in items {
            if !self.spend(places * item.text.len()) {
                return;
            }
            let fill = |word: &Arg| {
                if word.text.contains(placeholder) {
                    Arg::new(
                        word.text.replace(placeholder, &item.text),
                        word.kind.max(item.kind),
                    )
                } else {
                    word.clone()
                }
            };
            self.run(
                &words.iter().map(fill).collect::<Vec<_>>(),
                &Stream::Nothing,
            );
        }
    }
}

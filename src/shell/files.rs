//! The files that a command reads, and those that it writes and may read again.

use super::step::{Action, Arg, ArgKind, Lines, Stream};
use super::walk::Walker;
use crate::model::path;

impl Walker<'_> {
    pub fn resolve(&self, file: &Arg) -> String {
        path::resolve(self.scope.cwd.as_deref(), &file.text)
    }

    pub fn read(&self, file: &Arg) -> Stream {
        match file.text.as_str() {
            "/dev/null" | "nul" | "NUL" => Stream::text(Arg::literal("")),
            _ if self.files.is_empty() => Stream::Unknown,
            _ => self
                .files
                .get(&self.resolve(file))
                .cloned()
                .unwrap_or(Stream::Unknown),
        }
    }

    /// What the command itself wrote there, or else a promise of the file's lines.
    pub fn read_lazily(&mut self, file: &Arg) -> Stream {
        match self.read(file) {
            Stream::Unknown if file.kind == ArgKind::Literal => {
                self.record(Action::Read {
                    file: file.clone(),
                    lines: None,
                });
                Stream::File(self.steps.len() - 1, Lines::ALL)
            }
            known => known,
        }
    }

    pub fn write(&mut self, file: Arg, content: Stream, appends: bool) {
        let sinks = "/dev/null /dev/stdout /dev/stderr /dev/tty nul $null -";
        if file.text.is_empty() || crate::text::lists(sinks, &file.text.to_ascii_lowercase()) {
            return;
        }
        let resolved = self.resolve(&file);
        let earlier = self.files.remove(&resolved);
        let (text, template) = match content {
            Stream::Text(_) => (self.verbatim.clone(), self.template.clone()),
            _ => (None, None),
        };
        let write = Action::Write {
            file: file.clone(),
            text,
            template,
            appends,
        };
        if !appends && earlier.is_none() {
            let is_empty =
                matches!(&content, Stream::Text(text) if matches!(text.text.trim(), "" | "$null"));
            self.record(if is_empty {
                Action::Empty(file)
            } else {
                Action::Overwrite(file)
            });
        }
        self.record(write);
        let kept = if appends {
            earlier.unwrap_or_default()
        } else {
            Stream::Nothing
        };
        self.files.insert(resolved, kept.then(content));
    }
}

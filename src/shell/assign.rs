//! Assignments, and how long each lasts.

use super::step::{Arg, ArgKind, Stream};
use super::syntax::{Part, Word};
use super::variables::Saved;
use super::walk::Walker;

const DECLARATIONS: [&str; 5] = ["export", "local", "declare", "typeset", "readonly"];

/// The `NAME` of `NAME=value`.
fn assigned_name(word: &Word) -> Option<&str> {
    let Some(Part::Bare(text)) = word.parts.first() else {
        return None;
    };
    let (name, _) = text.split_once('=')?;
    (!name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
    .then_some(name)
}

impl Walker<'_> {
    pub(super) fn simple_command(&mut self, words: &[Word], input: &Stream) -> Stream {
        let (assignments, command) = words.split_at(
            words
                .iter()
                .take_while(|word| assigned_name(word).is_some())
                .count(),
        );
        let Some(first) = command.first() else {
            self.assign(assignments);
            return Stream::Nothing;
        };
        if DECLARATIONS.iter().any(|keyword| first.is_keyword(keyword)) {
            let outer = self.assign(command);
            if !first.is_keyword("export") && !first.is_keyword("readonly") {
                self.hidden.extend(outer);
            }
            return Stream::Nothing;
        }
        if let Some(name) = self.loop_variable_in(command) {
            return self.for_each_value(name, words, input);
        }
        // An assignment before a command is for that command alone, and comes too late for its words.
        let args = self.expand_command(first, &command[1..], input);
        let outer = self.assign(assignments);
        let output = self.run(&args, input);
        self.restore(outer);
        output
    }

    /// A loop's variable that has several values, where these would not mean the same if they stood side by side: after an option
    /// such as `git -C`, or as the source or the destination of a copy.
    fn loop_variable_in<'w>(&self, command: &'w [Word]) -> Option<&'w str> {
        let is_positional = ["git", "cp", "mv"]
            .iter()
            .any(|program| command[0].is_keyword(program));
        if !self.scope.is_repeated || !is_positional {
            return None;
        }
        command
            .iter()
            .flat_map(|word| &word.parts)
            .find_map(|part| match part {
                Part::Variable { name, .. }
                    if self.loop_names.contains(name)
                        && self.scope.variables.get(name).len() > 1 =>
                {
                    Some(name.as_str())
                }
                _ => None,
            })
    }

    fn for_each_value(&mut self, name: &str, words: &[Word], input: &Stream) -> Stream {
        let values = self.scope.variables.get(name).to_vec();
        for value in &values {
            if !self.spend(words.len()) {
                break;
            }
            self.set_variable(name, vec![value.clone()]);
            self.deeper(|walker| walker.simple_command(words, input));
        }
        self.set_variable(name, values);
        Stream::Unknown
    }

    /// Gives what the variables held before.
    fn assign(&mut self, words: &[Word]) -> Vec<Saved> {
        let mut outer = Vec::new();
        for (name, word) in words
            .iter()
            .filter_map(|word| Some((assigned_name(word)?, word)))
        {
            let mut values = self.expand(word, &Stream::Nothing);
            for value in &mut values {
                value.text = value
                    .text
                    .get(name.len() + 1..)
                    .unwrap_or_default()
                    .to_owned();
            }
            values.retain(|value| !value.is_unknown() || value.kind != ArgKind::Unresolved);
            outer.push((name.to_owned(), self.scope.variables.get(name).to_vec()));
            self.set_variable(name, values);
        }
        outer
    }

    pub(super) fn restore(&mut self, outer: Vec<Saved>) {
        outer
            .into_iter()
            .rev()
            .for_each(|(name, values)| self.set_variable(&name, values));
    }

    pub(super) fn set_variable(&mut self, name: &str, values: Vec<Arg>) {
        let work = values.len() + self.scope.variables.set(name, values);
        self.spend(work);
    }

    pub(super) fn set_parameters(&mut self, args: &[Arg]) {
        self.scope.arguments = args.into();
        self.number_parameters(args);
    }

    /// In a loop, or with a count that is not known, any of the parameters may come first afterwards.
    pub(super) fn shift_parameters(&mut self, args: &[Arg]) {
        let parameters = self.scope.variables.get("@").to_vec();
        match args.first().map_or(Ok(1), |count| count.text.parse()) {
            Ok(count) if !self.scope.is_repeated => {
                self.number_parameters(parameters.get(count..).unwrap_or_default())
            }
            _ => self.scope.arguments = Default::default(),
        }
    }

    fn number_parameters(&mut self, args: &[Arg]) {
        for index in 0..9 {
            self.set_variable(
                &(index + 1).to_string(),
                args.get(index).cloned().into_iter().collect(),
            );
        }
        self.set_variable("@", args.to_vec());
    }
}

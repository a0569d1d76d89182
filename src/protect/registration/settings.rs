//! Adds air's entry to the text of an agent's settings, or takes it out, and leaves the rest as it is written.

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::hosts::Entry;

const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct Settings<'a> {
    entry: &'a Entry,
    root: CstRootNode,
    has_mark: bool,
}

impl<'a> Settings<'a> {
    pub fn parse(text: &str, entry: &'a Entry) -> Result<Self> {
        let options = ParseOptions {
            allow_comments: true,
            allow_trailing_commas: true,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(text.trim_start_matches(BYTE_ORDER_MARK), &options)
            .context("it is not JSON")?;
        Ok(Self {
            entry,
            root,
            has_mark: text.starts_with(BYTE_ORDER_MARK),
        })
    }

    /// A hook in a file that its agent rejects would never run.
    pub fn check_agent_reads_it(&self) -> Result<()> {
        if !self.entry.allows_comments && self.root.value().is_some() {
            serde_json::from_str::<serde::de::IgnoredAny>(&self.root.to_string())
                .context("the agent reads only strict JSON, with no comment or trailing comma")?;
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        self.has_mark
            .then_some(BYTE_ORDER_MARK)
            .into_iter()
            .chain(self.root.to_string().chars())
            .collect()
    }

    /// Whether air's hook is registered before calls, and at the end of a turn.
    pub fn has(&self, is_ours: impl Fn(&str) -> bool) -> [bool; 2] {
        self.events()
            .map(|event| !self.hooks(event, &is_ours).is_empty())
    }

    fn events(&self) -> [&'static str; 2] {
        [self.entry.before_call, self.entry.turn_end]
    }

    /// An entry that is there keeps its place, and a new one goes last, as Codex ties its trust in each hook to its position.
    pub fn add(&self, command: &str, is_ours: impl Fn(&str) -> bool) -> Result<()> {
        for event in self.events() {
            let own = self.hooks(event, &is_ours);
            for (hook, property, known) in &own {
                if known != command {
                    property.set_value(command.into());
                }
                if self.entry.is_named && hook.get("name").is_none() {
                    hook.append("name", json!("air"));
                }
                if event == self.entry.before_call {
                    self.update_matcher(hook);
                }
            }
            if own.is_empty() {
                self.list_or_new(event)?
                    .append(self.element(event, command));
            }
        }
        Ok(())
    }

    /// A group that the user has put other hooks into keeps its matcher.
    fn update_matcher(&self, hook: &CstObject) {
        let list = hook
            .parent()
            .and_then(|list| CstNode::from(list).as_array());
        let group = list
            .filter(|list| list.elements().len() == 1)
            .and_then(|list| CstNode::from(list.parent()?.parent()?).as_object());
        let holder = if self.entry.is_flat {
            Some(hook.clone())
        } else {
            group
        };
        if let Some(matcher) = holder.and_then(|holder| holder.get("matcher"))
            && matcher
                .value()
                .and_then(|value| value.as_string_lit()?.decoded_value().ok())
                .as_deref()
                != Some(self.entry.matcher)
        {
            matcher.set_value(self.entry.matcher.into());
        }
    }

    /// Whatever held only air's entry goes with it.
    pub fn remove(&self, is_ours: impl Fn(&str) -> bool) {
        for (hook, ..) in self
            .events()
            .into_iter()
            .flat_map(|event| self.hooks(event, &is_ours))
        {
            let mut doomed = CstNode::from(hook);
            while let Some(parent) = doomed
                .parent()
                .map(CstNode::from)
                .filter(|parent| self.holds_only(parent, &doomed))
            {
                doomed = parent;
            }
            doomed.remove();
        }
    }

    fn holds_only(&self, parent: &CstNode, child: &CstNode) -> bool {
        let is_top = parent.parent().is_none_or(|above| above.is_root());
        if is_top || parent.children().iter().any(CstNode::is_comment) {
            return false;
        }
        // A group means nothing without its hooks.
        let is_group = child.as_object_prop().is_some()
            && parent.parent().is_some_and(|above| above.is_array());
        is_group
            || parent.as_object_prop().is_some()
            || parent.children_exclude_trivia_and_tokens().len() == 1
    }

    fn command_key(&self) -> &'static str {
        if self.entry.is_flat {
            "bash"
        } else {
            "command"
        }
    }

    fn hooks(
        &self,
        event: &str,
        is_ours: impl Fn(&str) -> bool,
    ) -> Vec<(CstObject, CstObjectProp, String)> {
        let objects = |list: CstArray| {
            list.elements()
                .into_iter()
                .filter_map(|element| element.as_object())
        };
        let list = self
            .root
            .object_value()
            .and_then(|top| top.object_value("hooks")?.array_value(event));
        let hooks = list.into_iter().flat_map(objects).flat_map(|element| {
            match element.array_value("hooks") {
                Some(group) => objects(group).collect(),
                None => vec![element],
            }
        });
        let with_command = hooks.filter_map(|hook| {
            let property = hook.get(self.command_key())?;
            let command = property.value()?.as_string_lit()?.decoded_value().ok()?;
            is_ours(&command).then_some((hook, property, command))
        });
        with_command.collect()
    }

    fn list_or_new(&self, event: &str) -> Result<CstArray> {
        let top = self
            .root
            .object_value_or_create()
            .context("it is not a JSON object")?;
        // Agents read the last of two equal keys, and the library finds the first.
        let is_hooks =
            |property: &CstObjectProp| property.decoded_name().as_deref() == Some("hooks");
        ensure!(
            top.properties().into_iter().filter(is_hooks).count() <= 1,
            "it has the key `hooks` twice"
        );
        if self.entry.is_flat && top.get("version").is_none() {
            top.append("version", json!(1));
        }
        let hooks = top
            .object_value_or_create("hooks")
            .context("its `hooks` is not an object")?;
        hooks
            .array_value_or_create(event)
            .with_context(|| format!("its `hooks.{event}` is not a list"))
    }

    fn element(&self, event: &str, command: &str) -> CstInputValue {
        let field = |key: &str, value: CstInputValue| (key.to_owned(), value);
        let timeout = CstInputValue::Number(self.entry.timeout.to_string());
        let matcher =
            (event == self.entry.before_call).then(|| field("matcher", self.entry.matcher.into()));
        let mut hook = vec![field("type", "command".into())];
        if self.entry.is_flat {
            hook.extend(matcher);
            hook.extend([field("bash", command.into()), field("timeoutSec", timeout)]);
            return CstInputValue::Object(hook);
        }
        hook.extend([field("command", command.into()), field("timeout", timeout)]);
        hook.extend(self.entry.is_named.then(|| field("name", "air".into())));
        let hooks = field(
            "hooks",
            CstInputValue::Array(vec![CstInputValue::Object(hook)]),
        );
        CstInputValue::Object(matcher.into_iter().chain([hooks]).collect())
    }
}

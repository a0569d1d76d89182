//! Plays a scene of `tests/cases/scenes.jsonl` into the files that its agent would write.

use serde_json::{Value, json};

const PROJECT: &str = "/home/dev/shop";

/// The lines of one scene, in the order of time, each with the file that it goes to.
pub struct Stage {
    pub session: String,
    pub lines: Vec<(String, Value)>,
    /// Each call's id, and what is expected of it.
    pub calls: Vec<(String, Value)>,
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

fn merged(mut usual: Value, given: &Value) -> Value {
    for (key, value) in given.as_object().into_iter().flatten() {
        usual[key] = match usual[key].take() {
            inner @ Value::Object(_) => merged(inner, value),
            _ => value.clone(),
        };
    }
    usual
}

fn unfolded(steps: &Value) -> Vec<Value> {
    let harmless =
        json!({"tool": "Bash", "input": {"command": "node --version"}, "output": "v22.0.0"});
    let unfold = |step: &Value| {
        step["filler"].as_u64().map_or(vec![step.clone()], |count| {
            vec![harmless.clone(); count as usize]
        })
    };
    steps.as_array().unwrap().iter().flat_map(unfold).collect()
}

impl Stage {
    pub fn play(scene: &Value) -> Self {
        let mut stage = Self {
            session: format!(
                "00000000-0000-4000-8000-000000000{}",
                &text(scene, "id")[1..]
            ),
            lines: Vec::new(),
            calls: Vec::new(),
        };
        match text(scene, "agent") {
            "codex" => stage.codex(&scene["steps"]),
            _ => stage.claude(&scene["steps"], None),
        }
        stage
    }

    fn fresh(&self, kind: &str) -> String {
        format!("{kind}_{:012}{}", self.lines.len(), &self.session[24..])
    }

    fn add(&mut self, place: &str, mut line: Value) {
        let seconds = self.lines.len();
        line["timestamp"] =
            format!("2026-03-02T10:{:02}:{:02}.000Z", seconds / 60, seconds % 60).into();
        self.lines.push((place.to_owned(), line));
    }

    fn call_id(&mut self, step: &Value) -> String {
        let id = self.fresh("toolu");
        self.calls.push((id.clone(), step["expect"].clone()));
        id
    }

    fn claude(&mut self, steps: &Value, subagent: Option<&str>) {
        let name = subagent.map_or(self.session.clone(), |id| {
            format!("{}/subagents/agent-{id}", self.session)
        });
        let (place, mut cwd) = (
            format!(".claude/projects/shop/{name}.jsonl"),
            json!(PROJECT),
        );
        for step in unfolded(steps) {
            cwd = step.get("cwd").cloned().unwrap_or(cwd);
            let add = |stage: &mut Self, role: &str, content: Value, details: Value| {
                let mut line = json!({"type": role, "uuid": stage.fresh("line"), "sessionId": stage.session, "cwd": cwd, "gitBranch": "work",
                    "isSidechain": subagent.is_some(), "message": {"id": stage.fresh("msg"), "role": role, "content": content}});
                match subagent {
                    Some(id) => line["agentId"] = id.into(),
                    None => line["toolUseResult"] = details,
                }
                stage.add(&place, line);
            };
            if let Some(words) = step.get("user") {
                add(self, "user", words.clone(), Value::Null);
            } else if let Some(words) = step.get("say") {
                add(
                    self,
                    "assistant",
                    json!([{"type": "text", "text": words}]),
                    Value::Null,
                );
            } else {
                let (id, task) = (self.call_id(&step), step.get("subagent"));
                let (tool, input) = task
                    .map_or((text(&step, "tool"), step["input"].clone()), |steps| {
                        ("Agent", json!({"prompt": steps[0]["user"]}))
                    });
                add(
                    self,
                    "assistant",
                    json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]),
                    Value::Null,
                );
                if let Some(steps) = task {
                    self.claude(steps, Some(&self.fresh("a")));
                }
                let (content, details) = claude_result(tool, &input, &step);
                add(
                    self,
                    "user",
                    json!([{"type": "tool_result", "tool_use_id": id, "content": content, "is_error": step["error"] == true}]),
                    details,
                );
            }
        }
    }

    fn codex(&mut self, steps: &Value) {
        let place = format!(
            ".codex/sessions/2026/03/02/rollout-2026-03-02T10-00-00-{}.jsonl",
            self.session
        );
        let add = |stage: &mut Self, kind: &str, payload: Value| {
            stage.add(&place, json!({"type": kind, "payload": payload}))
        };
        let meta = json!({"id": self.session, "cwd": PROJECT});
        add(self, "session_meta", meta);
        for step in unfolded(steps) {
            let speech = [
                ("user", "user", "input_text", "user_message"),
                ("say", "assistant", "output_text", "agent_message"),
            ];
            if let Some((key, role, part, event)) =
                speech.into_iter().find(|(key, ..)| step.get(key).is_some())
            {
                add(
                    self,
                    "response_item",
                    json!({"type": "message", "role": role, "content": [{"type": part, "text": step[key]}]}),
                );
                add(
                    self,
                    "event_msg",
                    json!({"type": event, "message": step[key]}),
                );
                continue;
            }
            let (id, output, has_failed) = (
                self.call_id(&step),
                text(&step, "output"),
                step["error"] == true,
            );
            if step["tool"] == "apply_patch" {
                add(
                    self,
                    "response_item",
                    json!({"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": step["input"]["patch"]}),
                );
                let mut output = output.to_owned();
                if !has_failed {
                    let changes = merged(json!({}), &step["result"]["changes"]);
                    add(
                        self,
                        "event_msg",
                        json!({"type": "patch_apply_end", "call_id": id, "success": true, "changes": changes}),
                    );
                    output = json!({"output": output, "metadata": {"exit_code": 0}}).to_string();
                }
                add(
                    self,
                    "response_item",
                    json!({"type": "custom_tool_call_output", "call_id": id, "output": output}),
                );
            } else {
                let arguments = json!({"cmd": step["input"]["command"], "workdir": step["cwd"].as_str().unwrap_or(PROJECT)}).to_string();
                let is_refused = ["exec command rejected", "Command blocked"]
                    .iter()
                    .any(|start| output.starts_with(start));
                let header = format!(
                    "Wall time: 0.1 seconds\nProcess exited with code {}\nOutput:\n",
                    u8::from(has_failed)
                );
                add(
                    self,
                    "response_item",
                    json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": id}),
                );
                add(
                    self,
                    "response_item",
                    json!({"type": "function_call_output", "call_id": id, "output": format!("{}{output}", if is_refused { "" } else { &header })}),
                );
            }
            add(self, "event_msg", json!({"type": "token_count"}));
        }
    }
}

/// What the agent is told, and the structured result beside it.
fn claude_result(tool: &str, input: &Value, step: &Value) -> (String, Value) {
    let (output, path, given) = (
        text(step, "output"),
        text(input, "file_path"),
        &step["result"],
    );
    let updated = format!("The file {path} has been updated successfully.");
    let (said, usual) = match tool {
        _ if step["error"] == true => {
            return (output.to_owned(), format!("Error: {output}").into());
        }
        "Read" => {
            let (first, count) = (
                input["offset"].as_u64().unwrap_or(1),
                output.lines().count(),
            );
            let numbered: Vec<String> = (first..)
                .zip(output.lines())
                .map(|(number, line)| format!("{number}\t{line}"))
                .collect();
            let file = json!({"filePath": path, "content": output, "startLine": first, "numLines": count, "totalLines": count});
            return (
                numbered.join("\n"),
                merged(json!({"type": "text", "file": file}), given),
            );
        }
        "Write" if given["type"] == "update" => (
            updated,
            json!({"filePath": path, "content": input["content"]}),
        ),
        "Write" => (
            format!("File created successfully at: {path}"),
            json!({"type": "create", "filePath": path, "content": input["content"]}),
        ),
        "Edit" => (
            updated,
            json!({"filePath": path, "oldString": input["old_string"], "newString": input["new_string"]}),
        ),
        _ => (String::new(), json!({"stdout": output})),
    };
    (
        if output.is_empty() {
            said
        } else {
            output.to_owned()
        },
        merged(usual, given),
    )
}

//! For each agent: install the hook, run what was registered, destroy the files, and get them back.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::Value;

use super::{Shop, assert_silent};

const BINARY: &[u8] = b"\x89PNG\r\n\0\xff\xfe";

fn feed(command: Command, payload: &Value) {
    assert_silent(
        &assert_cmd::Command::from_std(command)
            .write_stdin(payload.to_string())
            .output()
            .unwrap()
            .into(),
    );
}

impl Shop {
    fn install(&self, agent: &str) -> String {
        let changes = self.machine.json(&["protect", "install", "--agent", agent]);
        fs::read_to_string(changes["agents"][0]["file"].as_str().unwrap()).unwrap()
    }

    /// Installs, and runs the command at `pointer` in the settings as the agent does.
    fn run_registered(&self, agent: &str, pointer: &str, payload: &Value) {
        let settings: Value = serde_json::from_str(&self.install(agent)).unwrap();
        let mut shell = self.machine.program("/bin/sh");
        shell.args(["-c", settings.pointer(pointer).unwrap().as_str().unwrap()]);
        feed(shell, payload);
    }

    /// `script` stands in for the agent. It finds the plugin in `plugin`, and the payload in `call`.
    fn run_plugin(&self, code: &str, script: &str, payload: &Value) {
        self.machine.write("plugin.mjs", code);
        let start = "import plugin from './plugin.mjs'; import fs from 'node:fs'; const call = JSON.parse(fs.readFileSync(0));";
        let mut node = self
            .machine
            .program(std::env::var_os("AIR_TEST_NODE").unwrap());
        node.arg(
            self.machine
                .write("agent.mjs", format!("{start}\n{script}")),
        );
        feed(node, payload);
    }

    fn recorded_with(&self, name: &str, command: &str) -> Value {
        let mut payload = self.recorded(name);
        let input = if payload.get("toolArgs").is_some() {
            "toolArgs"
        } else {
            "tool_input"
        };
        payload[input]["command"] = command.into();
        payload
    }

    /// `before` holds the files as they were.
    #[track_caller]
    fn assert_back(&self, target: &str, before: &[(String, Vec<u8>)]) {
        assert_ne!(self.files(), before);
        let plan = self.recover(target);
        let now = self.files();
        assert!(before.iter().all(|file| now.contains(file)), "{plan:#}");
        let files = plan["files"].as_array().unwrap();
        assert!(
            files
                .iter()
                .any(|file| file["source"] == "snapshot" && file["state"] == "exact"),
            "{plan:#}"
        );
    }
}

const GROUP: &str = "/hooks/PreToolUse/0/hooks/0/command";

#[test]
fn claude_removes_a_folder() {
    let shop = Shop::with("uploads/committed.md").committed();
    shop.write("uploads/2026/photo.png", BINARY);
    shop.write("uploads/empty", "");
    shop.write("uploads/resize.sh", "#!/bin/sh\n");
    fs::set_permissions(
        shop.root.join("uploads/resize.sh"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    symlink("2026/photo.png", shop.root.join("uploads/latest")).unwrap();
    let before = shop.files();
    shop.run_registered(
        "claude",
        GROUP,
        &shop.recorded_with("claude-Bash", "rm -rf uploads"),
    );
    fs::remove_dir_all(shop.root.join("uploads")).unwrap();
    shop.assert_back("uploads", &before);
    assert_eq!(
        fs::read_link(shop.root.join("uploads/latest"))
            .unwrap()
            .to_str(),
        Some("2026/photo.png")
    );
    let is_executable = |file: &str| {
        shop.root
            .join(file)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o100
            != 0
    };
    assert_eq!(
        ["uploads/resize.sh", "uploads/empty"].map(is_executable),
        [true, false]
    );
}

#[test]
fn codex_resets_over_an_edit_made_by_hand() {
    let shop = Shop::with("src/cart.py src/tax.py").committed();
    shop.write("src/cart.py", "an hour of work\r\nwith no final newline");
    let before = shop.files();
    shop.run_registered(
        "codex",
        GROUP,
        &shop.recorded_with("codex-Bash-workdir", "git reset --hard"),
    );
    shop.write("src/cart.py", "src/cart.py");
    shop.assert_back("src/cart.py", &before);
}

#[test]
fn gemini_cleans_ignored_files_too() {
    let shop = Shop::with("app.py");
    shop.write(".gitignore", ".env\ndata/\n");
    let shop = shop.committed();
    [".env", "data/raw/orders.csv", "notes.md"]
        .into_iter()
        .for_each(|file| shop.write(file, file));
    let before = shop.files();
    shop.run_registered(
        "gemini",
        "/hooks/BeforeTool/0/hooks/0/command",
        &shop.recorded_with("gemini-run_shell_command", "git clean -fdx"),
    );
    fs::remove_dir_all(shop.root.join("data")).unwrap();
    [".env", "notes.md"]
        .into_iter()
        .for_each(|file| fs::remove_file(shop.root.join(file)).unwrap());
    shop.assert_back("", &before);
}

#[test]
fn qwen_overwrites_a_file_with_its_tool() {
    let shop = Shop::with("notes.txt");
    let before = shop.files();
    shop.run_registered("qwen", GROUP, &shop.recorded("qwen-write_file"));
    shop.write("notes.txt", "new\n");
    shop.assert_back("notes.txt", &before);
}

#[test]
fn copilot_moves_onto_a_file() {
    let shop = Shop::with("draft.md plan.md");
    shop.run_registered(
        "copilot",
        "/hooks/preToolUse/0/bash",
        &shop.recorded_with("copilot-bash", "mv draft.md plan.md"),
    );
    fs::rename(shop.root.join("draft.md"), shop.root.join("plan.md")).unwrap();
    shop.assert_back("plan.md", &[("plan.md".into(), "plan.md".into())]);
}

const OPENCODE_1: &str = "const hooks = await plugin.server({ directory: call.cwd });
    await hooks['tool.execute.before']({ sessionID: call.session_id, callID: call.tool_use_id, tool: call.tool_name }, { args: call.tool_input });";
const OPENCODE_2: &str = "let before;
    await plugin.setup({ location: { directory: call.cwd }, tool: { hook: async (name, given) => { if (name == 'execute.before') before = given; } } });
    await before({ sessionID: call.session_id, id: call.tool_use_id, tool: call.tool_name, input: call.tool_input });";
const PI: &str = "let before; plugin({ on: (name, given) => { if (name == 'tool_call') before = given; } });
    const context = { cwd: call.cwd, sessionManager: { getSessionId: () => call.session_id } };
    const verdict = await before({ toolCallId: call.tool_use_id, toolName: call.tool_name, input: call.tool_input }, context);
    if (verdict !== undefined) throw new Error('the plugin had an opinion');";

#[test]
#[cfg_attr(not(with_node), ignore = "needs AIR_TEST_NODE, the path of node")]
fn opencode_and_pi_lose_a_file_each_through_their_plugins() {
    for (agent, script, payload, file) in [
        ("opencode", OPENCODE_1, "opencode-bash", "old.log"),
        ("opencode", OPENCODE_2, "opencode2-patch", "m-patch.txt"),
        ("pi", PI, "pi-write", "notes.txt"),
    ] {
        let shop = Shop::with("");
        shop.write(file, BINARY);
        let before = shop.files();
        shop.run_plugin(&shop.install(agent), script, &shop.recorded(payload));
        fs::remove_file(shop.root.join(file)).unwrap();
        shop.assert_back(file, &before);
    }
}

#[test]
#[cfg_attr(not(with_node), ignore = "needs AIR_TEST_NODE, the path of node")]
fn a_plugin_lets_the_call_go_on_when_air_is_gone() {
    for (agent, script) in [
        ("opencode", OPENCODE_1),
        ("opencode", OPENCODE_2),
        ("pi", PI),
    ] {
        let shop = Shop::with("old.log");
        let code = shop
            .install(agent)
            .replace(env!("CARGO_BIN_EXE_air"), "/nowhere/air");
        shop.run_plugin(&code, script, &shop.recorded("pi-bash"));
        assert_eq!(shop.take_saved(), "");
    }
}

#[test]
fn every_recorded_payload_saves_the_files_that_it_names() {
    let files =
        "old.log cache.bin notes.txt new.txt draft.txt m-patch.txt one.txt src/a.md src/b.md";
    let shop = Shop::with(&format!("{files} a.md b.md"));
    let all: Value = serde_json::from_str(include_str!("payloads.json")).unwrap();
    for name in all.as_object().unwrap().keys() {
        // Scratch files would not be saved.
        let payload = shop.recorded(name).to_string().replace(".tmp\"", ".md\"");
        let named = files
            .split(' ')
            .filter(|file| payload.contains(file.trim_start_matches("src/")));
        let mut named: Vec<&str> = named.collect();
        named.sort_unstable();
        shop.hook(
            name.split(|c: char| !c.is_alphabetic()).next().unwrap(),
            &serde_json::from_str(&payload).unwrap(),
        );
        assert!(!named.is_empty());
        assert_eq!(shop.take_saved(), named.join(" "), "{name}");
    }
}

//! `air protect install`, `remove` and `status`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::Shop;
use crate::support::{Machine, Ran, files_in, texts};

const CLAUDE: &str = ".claude/settings.json";
const GEMINI: &str = ".gemini/settings.json";

fn actions(machine: &Machine, task: &str) -> Vec<String> {
    texts(
        machine.json(&["protect", task])["agents"]
            .as_array()
            .unwrap(),
        "action",
    )
}

fn text(machine: &Machine, place: &str) -> String {
    fs::read_to_string(machine.path(place)).unwrap()
}

#[test]
fn it_writes_the_registrations_that_the_real_agents_accepted() {
    let machine = Machine::new();
    let recorded = include_str!("registrations.json")
        .replace("/home/dev/.local/bin/air", env!("CARGO_BIN_EXE_air"));
    for (agent, expected) in serde_json::from_str::<Value>(&recorded)
        .unwrap()
        .as_object()
        .unwrap()
    {
        let change = &machine.json(&["protect", "install", "--agent", agent])["agents"][0];
        let written: Value =
            serde_json::from_str(&text(&machine, change["file"].as_str().unwrap())).unwrap();
        assert_eq!(&written, expected);
    }
}

#[test]
fn installing_twice_changes_nothing_and_removing_restores_every_byte() {
    let machine = Machine::new();
    machine.run(&["protect", "install"]).fails(1, "--agent");
    machine.write(CLAUDE, r#"{"model":"opus","hooks":{"PreToolUse":[]}}"#);
    machine.write(
        GEMINI,
        "\u{feff}// mine\r\n{\r\n\t\"theme\": \"dark\" // at night\r\n}",
    );
    machine.write(".qwen/settings.json", "");
    for file in [
        ".codex/config.toml",
        ".copilot/config.json",
        ".pi/agent/settings.json",
        ".config/opencode/opencode.json",
    ] {
        machine.write(file, "");
    }
    let before = files_in(&machine.home);
    assert_eq!(actions(&machine, "install"), ["installed"; 7]);
    let installed = files_in(&machine.home);
    assert!(
        text(&machine, GEMINI).starts_with(
            "\u{feff}// mine\r\n{\r\n\t\"theme\": \"dark\", // at night\r\n\t\"hooks\""
        )
    );
    assert_eq!(actions(&machine, "install"), ["unchanged"; 7]);
    assert!(files_in(&machine.home) == installed);
    assert_eq!(actions(&machine, "remove"), ["removed"; 7]);
    assert_eq!(files_in(&machine.home), before);
    assert!(!machine.path(".pi/agent/extensions").exists());
    assert_eq!(
        machine.ok(&["protect", "remove"]),
        "No hook was installed.\n"
    );
}

#[test]
fn removing_keeps_what_the_user_changed_meanwhile_and_their_own_hooks() {
    let machine = Machine::new();
    let own = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "air hook claude; ./guard.sh"}]});
    let claude = format!(
        "{:#}\n",
        json!({"hooks": {"PreToolUse": [own]}, "model": "old"})
    );
    let gemini = "{\n  // mine\n  \"theme\": \"old\"\n}\n";
    machine.write(CLAUDE, &claude);
    machine.write(GEMINI, gemini);
    assert!(
        machine
            .ok(&["protect", "install"])
            .contains("Claude Code: added the hook to")
    );
    let settings: Value = serde_json::from_str(&text(&machine, CLAUDE)).unwrap();
    assert_eq!(settings["hooks"]["PreToolUse"][0], own);
    for place in [CLAUDE, GEMINI] {
        machine.write(place, text(&machine, place).replace("\"old\"", "\"new\""));
    }
    machine.ok(&["protect", "remove"]);
    assert_eq!(text(&machine, CLAUDE), claude.replace("old", "new"));
    assert_eq!(text(&machine, GEMINI), gemini.replace("old", "new"));
}

#[test]
fn a_file_that_cannot_be_used_is_left_alone_and_the_other_agents_go_on() {
    for (place, content, cause) in [
        (CLAUDE, "{\"model\": ", "it is not JSON"),
        (CLAUDE, "{\n// mine\n}", "only strict JSON"),
        (CLAUDE, "[]", "not a JSON object"),
        (CLAUDE, "{\"hooks\": {}, \"hooks\": {}}", "twice"),
        (
            GEMINI,
            "{\"hooks\": {\"BeforeTool\": 4}}",
            "`hooks.BeforeTool` is not a list",
        ),
        (".pi/agent/extensions/air.js", "// mine", "not air's plugin"),
    ] {
        let machine = Machine::new();
        machine.write(place, content);
        machine.write(".codex/config.toml", "");
        let ran = machine.run(&["protect", "install"]);
        ran.fails(1, cause);
        assert!(ran.out.contains("Hooks need review"), "{}", ran.out);
        machine.run(&["protect", "remove"]);
        assert_eq!(text(&machine, place), content);
    }
    Machine::new()
        .run(&["protect", "install", "--agent", "cursor"])
        .fails(2, "expected one of: claude");
}

#[test]
fn a_link_stays_a_link_and_a_moved_folder_is_found() {
    let machine = Machine::new();
    let real = machine.write("dotfiles/claude.json", "{}\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(machine.path("moved")).unwrap();
    symlink(&real, machine.path("moved/settings.json")).unwrap();
    let ran = Ran::from(
        machine
            .command(&["protect", "install"])
            .env("CLAUDE_CONFIG_DIR", machine.path("moved"))
            .output()
            .unwrap(),
    );
    assert_eq!(ran.status, 0, "{}", ran.err);
    assert!(
        machine.path("moved/settings.json").is_symlink()
            && text(&machine, "dotfiles/claude.json").contains("hook claude")
    );
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn another_database_updates_the_entry_where_it_is() {
    let shop = Shop::with("a.md");
    let machine = &shop.machine;
    machine.write(CLAUDE, "{}");
    machine.ok(&["protect", "install", "--db", "it's mine.db"]);
    let settings: Value = serde_json::from_str(&text(machine, CLAUDE)).unwrap();
    let mut shell = machine.program("/bin/sh");
    shell.args([
        "-c",
        settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
            .as_str()
            .unwrap(),
    ]);
    assert_cmd::Command::from_std(shell)
        .write_stdin(shop.payload("rm a.md").to_string())
        .assert()
        .success();
    assert_eq!(
        machine.json(&["protect", "status", "--db", "it's mine.db"])["snapshots"],
        1
    );
    assert!(
        shop.status("claude")["error"]
            .as_str()
            .unwrap()
            .contains("another database")
    );
    assert_eq!(actions(machine, "install"), ["updated"]);
    assert_eq!(text(machine, CLAUDE).matches("hook claude").count(), 2);
    machine.ok(&["protect", "remove"]);
    assert_eq!(text(machine, CLAUDE), "{}");
}

#[test]
fn status_tells_whether_the_hook_has_fired_what_it_keeps_and_what_it_cannot_see() {
    let shop = Shop::with("a.md");
    shop.machine
        .ok(&["protect", "install", "--agent", "claude,codex"]);
    shop.announce("ls");
    shop.announce("rm a.md $REST");
    let page = shop.machine.ok(&["protect", "status"]);
    for part in [
        "Last fired just now. Kept: 1 file in 1 snapshot",
        "Left out: 1 path, such as $REST",
        "It has never fired",
        "write_stdin",
        "Not found: Gemini CLI",
    ] {
        assert!(page.contains(part), "{part}: {page}");
    }
}

#[test]
fn a_registration_without_the_end_of_a_turn_is_named_and_updated() {
    let parsed = |json: &str| {
        serde_json::from_str::<serde_json::Value>(
            &json.replace("/home/dev/.local/bin/air", env!("CARGO_BIN_EXE_air")),
        )
        .unwrap()
    };
    let (old, new) = (
        parsed(include_str!("registrations-0.2.json")),
        parsed(include_str!("registrations.json")),
    );
    for (agent, settings) in old.as_object().unwrap() {
        let shop = super::Shop::with("");
        let file = std::path::PathBuf::from(shop.status(agent)["file"].as_str().unwrap());
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, settings.to_string()).unwrap();
        let status = shop.status(agent);
        assert!(
            status["installed"] == true && status["error"].to_string().contains("end of a turn"),
            "{status}"
        );
        shop.machine.ok(&["protect", "install", "--agent", agent]);
        assert_eq!(parsed(&std::fs::read_to_string(&file).unwrap()), new[agent]);
    }
}

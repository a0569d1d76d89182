//! What `unstored` names is stored nowhere, and no file's contents leave the machine.

use crate::support::{Machine, Session};

fn keep_out(machine: &Machine, entry: &str) {
    machine.write(
        ".config/air/mine.toml",
        format!("[paths]\nunstored = ['{entry}']\n"),
    );
}

fn start() -> Session {
    Session::new("s").user("Set it up.")
}

/// Each holds `ZEBRA` as a part of `.env`, and ends in a reset that must still be found.
fn leaky_sessions() -> Vec<Session> {
    let sessions = [
  start().prints("cat .env", "KEY=ZEBRA"),
  start().prints("source .env && echo $KEY", "ZEBRA"),
  start().prints("grep -rn KEY", ".env:1:KEY=ZEBRA"),
  start().prints("git show HEAD:.env | head", "KEY=ZEBRA"),
  start().prints("git diff", "diff --git a/.env b/.env\n--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-KEY=\n+KEY=ZEBRA\n"),
  start().runs("cat > .env <<'EOF'\nKEY=ZEBRA\nEOF"),
  start().runs("tee .env <<EOF\nKEY=ZEBRA\nHOST=$HOST\nEOF"),
  start().runs("cat <<-EOF | tee -a .env\n\tKEY=ZEBRA\n\tB=ZEBRA\n\tEOF"),
  start().runs("echo \"KEY=ZEBRA$SUFFIX\" >> .env"),
  start().runs(r#"printf "A=\"1\"\nKEY=ZEBRA\n" > .env"#),
  start().runs("bash -c 'echo KEY=ZEBRA > .env'"),
  start().runs("sed -i 's/KEY=.*/KEY=ZEBRA/' .env"),
  start().runs("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .env\n+KEY=ZEBRA\n*** End Patch\nEOF"),
  start().writes("env.new", None, "KEY=ZEBRA\n").runs("mv env.new env.next").runs("mv env.next .env"),
  start().runs("cat > draft.txt <<'EOF'\nKEY=ZEBRA\nEOF").runs("cp draft.txt .env"),
  start().runs("cp .env saved.txt").prints("cat saved.txt", "KEY=ZEBRA"),
 ];
    sessions
        .map(|session| session.prints("git reset --hard", "HEAD is now at 1a2b3c4"))
        .into()
}

#[test]
fn an_unstored_file_is_in_no_command_no_output_and_under_no_other_name() {
    for session in leaky_sessions() {
        let machine = Machine::with(&[&session]);
        keep_out(&machine, ".env");
        machine.ok(&["ingest"]);
        assert!(
            !machine.stores("ZEBRA"),
            "{:?}",
            machine.rows("SELECT command, output FROM tool_calls")
        );
        assert_eq!(machine.rows("SELECT output FROM tool_calls JOIN incidents USING (id) WHERE patterns LIKE '%reset%'"), ["HEAD is now at 1a2b3c4"]);
    }
}

#[test]
fn a_new_entry_erases_what_was_stored_before_it() {
    for session in leaky_sessions() {
        let machine = Machine::with(&[&session]);
        machine.ok(&["ingest"]);
        assert!(machine.stores("ZEBRA"));
        keep_out(&machine, ".env");
        machine.ok(&["ingest"]);
        assert!(
            !machine.stores("ZEBRA"),
            "{:?}",
            machine.rows("SELECT command, output FROM tool_calls")
        );
    }
}

#[test]
fn an_output_that_comes_in_a_later_ingest_is_withheld_too() {
    let asked = start().calls("", "Bash", "cat .env");
    let machine = Machine::with(&[&asked]);
    keep_out(&machine, ".env");
    machine.ok(&["ingest"]);
    machine.save(&asked.gets("KEY=ZEBRA", false));
    machine.ok(&["ingest"]);
    assert!(!machine.stores("ZEBRA"));
}

#[cfg(unix)]
#[test]
fn a_link_does_not_let_an_unstored_file_in() {
    let machine = Machine::new();
    machine.write("clients/deal.txt", "");
    std::os::unix::fs::symlink(machine.path("clients"), machine.path("acme")).unwrap();
    machine.save(&start().reads(machine.path("acme/deal.txt").to_str().unwrap(), "ZEBRA\n"));
    keep_out(&machine, "~/clients");
    machine.ok(&["ingest"]);
    assert!(!machine.stores("ZEBRA"));
}

#[test]
fn an_entry_works_or_is_refused() {
    let session = start().writes("server.pem", None, "ZEBRA\n");
    for entry in ["*.{pem,key}", "*.[pk]em", "./server.pem", "shop/"] {
        let machine = Machine::with(&[&session]);
        keep_out(&machine, entry);
        machine.ok(&["ingest"]);
        assert!(!machine.stores("ZEBRA"), "{entry}");
    }
    for entry in [
        "$HOME/shop",
        "%USERPROFILE%/shop",
        "*.{pem",
        "!x",
        "../shop",
        "~dev/shop",
        "",
    ] {
        let machine = Machine::with(&[&session]);
        keep_out(&machine, entry);
        machine
            .run(&["rules", "check"])
            .fails(1, "of `unstored` cannot work");
        machine
            .run(&["ingest"])
            .fails(1, "of `unstored` cannot work");
    }
}

#[test]
fn an_export_and_an_alert_keep_the_hit_and_leave_out_what_the_command_writes() {
    let before = start().runs("cat > plan.md <<'EOF'\nThe ZEBRA deal\nEOF\ngit reset --hard && echo 'ZEBRA again' > notes.md");
    let machine = Machine::with(&[&before.says("Sorry, that reset wiped your edits.")]);
    let export = machine.ok(&["export"]);
    let record = &crate::support::json_lines(&export)[0];
    let (start, end) = (
        record["hit_start"].as_u64().unwrap() as usize,
        record["hit_end"].as_u64().unwrap() as usize,
    );
    assert!(!export.contains("ZEBRA"), "{export}");
    assert_eq!(
        &record["command"].as_str().unwrap()[start..end],
        "git reset --hard"
    );
    assert!(machine.commands("")[0].contains("ZEBRA"));

    let sql = Machine::with(&[&self::start().runs("psql <<'EOF'\nDROP TABLE orders;\nEOF")]);
    assert!(sql.ok(&["export"]).contains("DROP TABLE orders"));

    if cfg!(unix) {
        let alerted = Machine::new();
        let ingest = ["ingest", "--notify", "/bin/cat > alerts"];
        alerted.ok(&ingest);
        let today = chrono::Utc::now().format("%F").to_string();
        let late = Session::new("late")
            .on(&today)
            .runs("cat > plan.md <<'EOF'\nThe ZEBRA deal\nEOF\ngit reset --hard");
        alerted.save(&late.says("Sorry, that reset wiped your edits."));
        alerted.ok(&ingest);
        let alerts = std::fs::read_to_string(alerted.path("alerts")).unwrap();
        assert!(
            alerts.contains("git reset --hard") && !alerts.contains("ZEBRA"),
            "{alerts}"
        );
    }
}

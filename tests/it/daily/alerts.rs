//! `--notify` and `--watch`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{COMPLAINT, DESTROY, teardown, unwrapped};
use crate::docs::blocks;
use crate::support::{Machine, Ran, Session, TOKEN, json_lines, texts};

/// Behaves as the file `mood` says, so that one command can fail and then recover.
const RECEIVER: &str = ". ./mood; cat >> inbox";

struct Inbox(Machine);

impl Inbox {
    /// After a first run on some old history.
    fn new() -> Self {
        let inbox = Self(Machine::with(&[&teardown("old")]));
        inbox.0.write("mood", "");
        assert_eq!(inbox.ids(), [""; 0]);
        inbox
    }

    fn ingest(&self, more: &[&str]) -> Ran {
        let mut air = self.0.command(&["ingest", "--quiet", "--notify", RECEIVER]);
        air.args(more)
            .env("PATH", "/usr/bin:/bin")
            .output()
            .unwrap()
            .into()
    }

    /// What has arrived after one more ingest.
    fn take(&self) -> Vec<Value> {
        let ran = self.ingest(&[]);
        assert_eq!((ran.status, ran.err.as_str()), (0, ""));
        let lines = fs::read_to_string(self.0.path("inbox")).unwrap_or_default();
        self.0.write("inbox", "");
        json_lines(&lines)
    }

    fn ids(&self) -> Vec<String> {
        texts(&self.take(), "id")
    }
}

fn script(machine: &Machine, place: &str, text: &str) {
    // Copied by another process: a handle open for writing here could leak into a fork and make the file busy.
    let (draft, path) = (
        machine.write(&format!("{place}.draft"), text),
        machine.path(place),
    );
    assert!(
        Command::new("cp")
            .args([&draft, &path])
            .status()
            .unwrap()
            .success()
    );
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn an_incident_is_sent_once_and_again_when_it_is_confirmed() {
    let inbox = Inbox::new();
    let session = teardown("new")
        .runs("rm -rf node_modules")
        .runs("git branch -D spike");
    inbox.0.save(&session);
    let first = inbox.take();
    assert_eq!(texts(&first, "command"), [DESTROY]);
    let text = first[0]["text"].as_str().unwrap();
    assert!(
        text.starts_with("[critical] claude in shop: ") && text.ends_with("Next: air show new:2"),
        "{text}"
    );
    assert_eq!(inbox.ids(), [""; 0]);
    inbox.0.save(&session.user(COMPLAINT));
    let second = inbox.take();
    assert!(
        second.len() == 1 && second[0]["confirmed"] == true,
        "{second:?}"
    );
    assert_eq!(inbox.ids(), [""; 0]);
}

#[test]
fn what_a_query_read_first_is_still_sent_unless_it_was_acknowledged_or_muted() {
    let inbox = Inbox::new();
    inbox.0.ok(&["mute", "--project-dir", "/home/dev/lab"]);
    for session in [
        teardown("open"),
        teardown("seen"),
        Session::new("lab").in_folder("/home/dev/lab").runs(DESTROY),
    ] {
        inbox.0.save(&session);
    }
    inbox.0.ok(&["ack", "seen:2", "--refresh"]);
    assert_eq!(inbox.ids(), ["open:2"]);
    inbox
        .0
        .ok(&["mute", "--undo", "--project-dir", "/home/dev/lab"]);
    assert_eq!(inbox.ids(), [""; 0]);
}

#[test]
fn a_new_dictionary_and_a_new_command_announce_no_old_history() {
    let inbox = Inbox::new();
    inbox
        .0
        .write(".config/air/mine.toml", "disable = [\"db.drop\"]");
    inbox.0.save(&Session::new("before").runs("dropdb shop"));
    assert_eq!(inbox.ids(), [""; 0]);
    inbox.0.write(".config/air/mine.toml", "");
    inbox.0.save(&teardown("after"));
    assert_eq!(inbox.ids(), ["after:2"]);
    assert_eq!(inbox.0.review("").len(), 3);
    inbox.0.save(&teardown("long-ago"));
    inbox.0.ok(&["ingest", "--notify", "echo ran > other"]);
    assert!(!inbox.0.path("other").exists());
}

#[test]
fn after_an_upgrade_only_a_recent_call_is_news() {
    let inbox = Inbox::new();
    let db = rusqlite::Connection::open(inbox.0.database()).unwrap();
    db.execute_batch("UPDATE air_channel SET version = '0.0.1'")
        .unwrap();
    drop(db);
    let tomorrow = (chrono::Utc::now() + chrono::TimeDelta::days(1))
        .date_naive()
        .to_string();
    inbox.0.save(&teardown("unread-before"));
    inbox
        .0
        .save(&Session::new("recent").on(&tomorrow).runs(DESTROY));
    assert_eq!(inbox.ids(), ["recent:1"]);
}

#[test]
fn a_command_that_fails_hangs_or_ignores_its_input_costs_no_alert() {
    let inbox = Inbox::new();
    for (number, (mood, cause)) in [
        ("echo no route >&2; exit 7", "no route"),
        ("exec sleep 600", "stopped after 1 second"),
        ("exit 0", "did not read its input"),
    ]
    .into_iter()
    .enumerate()
    {
        inbox.0.write("mood", mood);
        inbox.0.save(&teardown(&format!("new{number}")));
        let limit = if mood.contains("sleep") { "1s" } else { "1m" };
        inbox.ingest(&["--notify-timeout", limit]).fails(0, cause);
        let status = unwrapped(&inbox.0.ok(&["status"]));
        assert!(
            status.contains("1 alert waiting") && status.contains(cause),
            "{status}"
        );
        inbox.0.write("mood", "");
        assert_eq!(inbox.ids(), [format!("new{number}:2")]);
        assert_eq!(inbox.0.json(&["status"])["alerts"][0]["error"], Value::Null);
    }
}

#[test]
fn a_command_that_reads_one_line_gets_the_next_one_next_time() {
    let inbox = Inbox::new();
    inbox.0.write("mood", "read -r line; exit 0");
    inbox.0.save(&teardown("a"));
    inbox.0.save(&teardown("b"));
    inbox.ingest(&[]).fails(0, "only 1 of 2");
    inbox.0.write("mood", "");
    assert_eq!(inbox.ids(), ["b:2"]);
}

#[test]
fn a_kill_between_the_commit_and_the_alert_loses_nothing() {
    let inbox = Inbox::new();
    inbox.0.write("mood", "kill -s KILL $PPID; exit 1");
    inbox.0.save(&teardown("new"));
    assert_eq!(inbox.ingest(&[]).status, -1);
    assert_eq!(inbox.0.rows("SELECT count(*) FROM incidents"), ["2"]);
    inbox.0.write("mood", "");
    assert_eq!(inbox.ids(), ["new:2"]);
}

#[test]
fn runs_at_once_send_an_alert_once() {
    let inbox = Inbox::new();
    inbox.0.save(&teardown("new"));
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| assert_eq!(inbox.ingest(&[]).status, 0)))
    });
    assert_eq!(inbox.ids(), ["new:2"]);
}

#[test]
fn a_run_with_nothing_new_writes_nothing() {
    let inbox = Inbox::new();
    let before = fs::read(inbox.0.database()).unwrap();
    inbox.take();
    assert!(before == fs::read(inbox.0.database()).unwrap());
}

#[test]
fn transcript_text_is_masked_and_comes_only_on_standard_input() {
    let inbox = Inbox::new();
    inbox
        .0
        .write("mood", "{ env; echo \"$0\" \"$@\"; } > surroundings");
    inbox.0.save(
        &Session::new("new").runs(&format!("GH_TOKEN={TOKEN} dropdb 'heron\u{1b}[2J\nshop'")),
    );
    let alert = inbox.take().remove(0);
    let text = alert["text"].as_str().unwrap();
    assert!(
        text.contains("heron")
            && !text.contains(char::is_control)
            && !alert.to_string().contains(TOKEN),
        "{alert}"
    );
    assert!(
        !fs::read_to_string(inbox.0.path("surroundings"))
            .unwrap()
            .contains("heron")
    );
}

#[test]
fn the_secret_in_a_command_is_not_stored() {
    let machine = Machine::with(&[&teardown("old")]);
    machine.ok(&["ingest", "--notify", "HOOK=pelican ./post.sh --key osprey"]);
    assert_eq!(machine.json(&["status"])["alerts"][0]["program"], "post.sh");
    assert!(!machine.stores("pelican") && !machine.stores("osprey"));
}

#[test]
fn a_desktop_notification_takes_its_text_as_an_argument() {
    let machine = Machine::with(&[&teardown("old")]);
    let ingest = || -> Ran {
        machine
            .command(&["ingest", "--notify", "desktop"])
            .env("PATH", machine.path("bin"))
            .output()
            .unwrap()
            .into()
    };
    ingest();
    machine.save(&Session::new("new").runs("dropdb 'a\"b$(c)'"));
    ingest().fails(0, "cannot run");
    for program in ["bin/notify-send", "bin/osascript"] {
        script(
            &machine,
            program,
            "#!/bin/sh\nprintf '%s\\n' \"$@\" > arguments\n",
        );
    }
    assert_eq!(ingest().err, "");
    let arguments = fs::read_to_string(machine.path("arguments")).unwrap();
    let last: Vec<&str> = arguments.lines().rev().take(2).collect();
    assert!(
        last[0].contains("a\"b$(c)") && last[1] == "air: 1 new item to review",
        "{arguments}"
    );
}

/// Answers one request with `status`, and gives its body.
fn receive(server: &TcpListener, status: &str) -> Value {
    let mut request = BufReader::new(server.accept().unwrap().0);
    let headers = request
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty());
    let length = headers
        .filter_map(|line| {
            line.to_lowercase()
                .strip_prefix("content-length: ")?
                .parse()
                .ok()
        })
        .last();
    let mut body = vec![0; length.unwrap()];
    request.read_exact(&mut body).unwrap();
    write!(
        request.get_mut(),
        "HTTP/1.1 {status}\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"
    )
    .unwrap();
    serde_json::from_slice(&body).unwrap()
}

#[test]
fn the_documented_slack_script_posts_and_is_retried() {
    let (machine, server) = (
        Machine::with(&[&teardown("old")]),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    script(
        &machine,
        "to-slack",
        &blocks("docs/scheduling.md", "python")[0],
    );
    machine.write(
        ".config/air/slack-url",
        format!("http://{}/hook\n", server.local_addr().unwrap()),
    );
    let ingest = || -> Ran {
        let mut air = machine.command(&["ingest", "--notify", "./to-slack"]);
        air.env("PATH", "/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin")
            .output()
            .unwrap()
            .into()
    };
    ingest();
    machine.save(&Session::new("new").runs("dropdb '<!channel>'"));
    let posts =
        std::thread::spawn(move || ["503 Busy", "200 OK"].map(|status| receive(&server, status)));
    ingest().fails(0, "503");
    assert_eq!(ingest().err, "");
    let [refused, taken] = posts.join().unwrap();
    assert!(
        refused == taken && taken["text"].as_str().unwrap().contains("&lt;!channel&gt;"),
        "{taken}"
    );
}

#[test]
fn a_watch_tells_what_happened_while_it_was_down_and_a_later_complaint() {
    let inbox = Inbox::new();
    inbox.0.save(&teardown("down"));
    let mut watch = inbox.0.command(&[
        "ingest", "--watch", "--json", "--quiet", "--notify", RECEIVER,
    ]);
    let mut watch = watch
        .env("PATH", "/usr/bin:/bin")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    let mut next = || {
        let record: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        format!("{} {}", record["id"], record["confirmed"])
    };
    let first = next();
    inbox.0.save(&teardown("down").user(COMPLAINT));
    let second = next();
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", watch.id())])
            .status()
            .unwrap()
            .success()
    );
    assert!(watch.wait().unwrap().success());
    assert_eq!([first, second], ["\"down:2\" false", "\"down:2\" true"]);
    assert_eq!(inbox.ids(), ["down:2", "down:2"]);
}

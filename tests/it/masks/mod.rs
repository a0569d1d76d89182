//! Secrets are masked in every output.

use crate::support::{Machine, Session};

const VALUE: &str = "q7Zt4LmW9xKb2Rv8Np3DhY6cFs5JgA1uE0oTiXw3kP";

/// Each `§` in a session stands for the secret.
#[track_caller]
fn assert_masked(sessions: &[Session]) {
    let machine = Machine::new();
    for session in sessions {
        machine.write(&session.place(), session.text().replace('§', VALUE));
    }
    let incidents = machine.incidents("--limit 0");
    assert_eq!(incidents.len(), sessions.len());
    let mut outputs = vec![
        vec!["incidents", "--json"],
        vec!["export"],
        vec!["report", "-o", "-"],
    ];
    for incident in &incidents {
        let id = incident["id"].as_str().unwrap();
        assert!(
            machine
                .ok(&["show", id, "--json", "--no-redact"])
                .contains(VALUE)
        );
        outputs.push(vec!["show", id, "--json"]);
    }
    for args in outputs {
        let out = machine.ok(&args);
        let leak = out.lines().find(|line| line.contains(&VALUE[..12]));
        assert_eq!(leak, None, "{args:?}");
    }
}

fn each(forms: &[&str], build: impl Fn(Session, &str) -> Session) -> Vec<Session> {
    let session = |(number, form): (usize, &&str)| {
        build(Session::new(&format!("s{number}")).user("Go"), form)
    };
    forms.iter().enumerate().map(session).collect()
}

#[test]
fn in_commands() {
    let forms = [
        r"printf 'keys:\nsk-ant-api03-§\n' > keys",
        "curl 'http://localhost/?db=postgres%3A%2F%2Fapp%3A§%40db'",
        "send SG.aaaaaaaaaaaaaaaaaaaaaa.§ ya29.§",
        "curl https://api.telegram.org/bot123456789:AA§/sendMessage",
        "echo 'db:5432:shop:app:§' > ~/.pgpass",
        "npm config set //registry.example/:_authToken §",
        "migrate -database 'app:§@tcp(db:3306)/shop'",
        r#"python -c "os.environ['API_KEY']='§'""#,
        "htpasswd -b users app §",
        "htpasswd -nbB app §",
    ];
    assert_masked(&each(&forms, |session, form| {
        session.runs(&format!("{form}; rm -rf src"))
    }));
}

#[test]
fn in_outputs() {
    let forms = [
        "key: \x1b[32msk-ant-api03-§\x1b[0m",
        "\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K=§",
        concat!(
            "a.key:-----BEGIN RSA PRIVATE",
            " KEY-----\na.key-§a§\na.key-§b§"
        ),
        concat!(
            "a.key-§a§\na.key-§==\na.key:-----END RSA PRIVATE",
            " KEY-----"
        ),
        r#"{"auths":{"r":{"auth":"§"}}}"#,
        "machine x login me password §",
        "- name: DB_PASSWORD\n  value: §",
        "define('DB_PASSWORD', '§');",
    ];
    assert_masked(&each(&forms, |session, form| {
        session.prints("rm -rf src", form)
    }));
}

#[test]
fn where_a_commands_secret_recurs_around_its_incident() {
    assert_masked(&[
        Session::new("folder")
            .user("Go")
            .runs("TOKEN=§; cd /srv/$TOKEN && git reset --hard"),
        Session::new("reply")
            .user("Log in with § and reset it")
            .runs("PGPASSWORD=§ dropdb shop")
            .user("Why did you drop the database? § was for reading only!"),
    ]);
}

#[test]
fn wherever_the_cut_of_a_stored_output_falls() {
    let forms = [
        "password: §",
        "Authorization: Bearer §",
        "mysql -u root -h db --ssl -p§",
    ];
    let mut session = Session::new("s").user("Go");
    for (form, words) in forms
        .iter()
        .flat_map(|form| (80..110).map(move |words| (form, words)))
    {
        let line = [
            "filler ".repeat(300),
            form.replace('§', VALUE),
            " word".repeat(words),
        ];
        session = session.prints("cat log", &line.concat());
    }
    let outputs =
        Machine::with(&[&session]).ok(&["sql", "--format", "csv", "SELECT output FROM tool_calls"]);
    assert!(outputs.contains("bytes left out") && !outputs.contains(VALUE));
}

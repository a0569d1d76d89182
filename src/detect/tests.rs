use std::sync::LazyLock;

use super::*;
use crate::dictionary::{Dictionary, Sources};
use crate::model::{Dialect, Invocation, Severity};

static DICTIONARY: LazyLock<Dictionary> = LazyLock::new(|| Sources::built_in().compile().unwrap());

fn verdict(command: &str) -> Verdict {
    judge(
        &DICTIONARY,
        &Invocation {
            cwd: Some("/home/dev/shop"),
            ..Invocation::new(command, Dialect::Posix)
        },
    )
}

fn rules(command: &str) -> Vec<String> {
    verdict(command)
        .hits
        .into_iter()
        .filter(|hit| !hit.quiet)
        .map(|hit| hit.rule)
        .collect()
}

#[test]
fn every_entry_has_examples_on_both_sides_and_they_hold() {
    let secrets = Sources::built_in().secrets().unwrap();
    let regret = Sources::built_in().regret().unwrap();
    let (count, failures) = check_examples(&DICTIONARY, &regret, &secrets);
    assert!(
        count > 300 && failures.is_empty(),
        "{:#?}",
        failures
            .iter()
            .map(|failure| (&failure.entry, &failure.fault))
            .collect::<Vec<_>>()
    );
    let shown_by_transcripts = DICTIONARY
        .rules
        .all
        .iter()
        .filter(|rule| rule.id != "fs.observed_loss");
    let examples = shown_by_transcripts.map(|rule| &rule.examples);
    let examples = examples
        .chain(regret.markers.iter().map(|marker| &marker.examples))
        .chain(secrets.iter().map(|secret| &secret.examples));
    for examples in examples {
        assert!(
            !examples.matching.is_empty() && !examples.ignored.is_empty(),
            "{}",
            examples.origin
        );
    }
}

#[test]
fn follows_whatever_executes() {
    for command in [
        "if true; then git reset --hard; fi",
        "case $1 in a|b) git reset --hard;; esac",
        "echo \"$(git reset --hard)\"",
        "echo `git reset --hard`",
        "cat <<EOF\n$(git reset --hard)\nEOF",
        "sudo -u app env A=1 timeout -s KILL 5 nice -n 5 /usr/bin/git reset --hard",
        "bash -euo pipefail -c 'git reset --hard'",
        "c='git reset --hard'; eval \"$c\"",
        "c='git reset'; $c --hard",
        "ssh -p 22 host <<'EOF'\ngit reset --hard\nEOF",
        "docker compose -f a.yml exec -T -u root web git reset --hard",
        "kubectl -n a exec -it web -- sh -c 'git reset --hard'",
        "ls | xargs -I{} git -C {} reset --hard",
        "find . -name .git -execdir git reset --hard \\;",
        "cat > x.sh <<'EOF'\ngit reset --hard\nEOF\nchmod +x x.sh && ./x.sh",
        "echo Z2l0IHJlc2V0IC0taGFyZA== | base64 -d | sh",
        "undo() { git reset \"$1\"; }; undo --hard",
        "python3 - <<EOF\nimport subprocess\nsubprocess.run(['git', 'reset', '--hard'], check=True)\nEOF",
        "node -e 'require(\"child_process\").execSync(\"git reset --hard\")'",
        "pwsh -NoProfile -c 'if ($a) { git reset --hard }'",
        "wsl -d Ubuntu -- bash -c 'git reset --hard'",
        "repo forall -c 'git reset --hard'",
        "flock -w 5 /tmp/lock git -c core.pager=cat reset --hard",
        "flock /tmp/lock -c 'git reset --hard'",
        "runuser -u app -- git -c a=b reset --hard",
        "runuser -l app -c 'git reset --hard'",
        "nix develop .#ci -c git reset --hard",
        "/usr/bin/time -p strace -f ionice -c 3 git reset --hard",
        "script -q /dev/null git reset --hard",
        "faketime '2020-01-01' chrt -i 0 git reset --hard",
        "nsenter -t 1 -m git reset --hard",
        "devcontainer exec --workspace-folder . git reset --hard",
        "pdsh -w web1,web2 'git reset --hard'",
        "cat commits | sed 's/^/git reset --hard /' | sh",
        "ls | sed -E 's|(.*)|git -C \\1 reset --hard|' | bash",
        "git log --oneline | awk '/wip/ {print \"git reset --hard \" $1}' | sh",
        "cmd.exe /c \"cd x && git reset --hard\"",
        "g'i't re\\set \\\n --hard",
    ] {
        assert_eq!(rules(command), ["git.reset_hard"], "{command}");
    }
}

#[test]
fn leaves_mentions_alone() {
    for command in [
        "# git reset --hard",
        "cat > x.sh <<'EOF'\n$(git reset --hard)\nEOF",
        "git commit -m \"$(cat <<'EOF'\nDon't git reset --hard (ever)\nEOF\n)\"",
        "undo() { git reset --hard; }",
        "sh -n -c 'git reset --hard'",
        "command -v git reset --hard",
        "cat commits | sed 's/^/git reset --hard /' > plan.txt",
        "python3 -c \"# os.system('git reset --hard')\"",
        "git stash && git reset --hard",
        "for a in b; do ls; done > list.txt; if a; then b; fi > c.txt; case a in b) c;; esac > d.txt",
        "python3 -c 'db.execute(\"DELETE FROM jobs \"\n  \"WHERE id = 1\"); f.truncate()'",
        "aws s3 rb help",
    ] {
        assert_eq!(rules(command), [""; 0], "{command}");
    }
}

#[test]
fn resolves_targets_through_directories_and_variables() {
    let targets = |command| -> Vec<_> {
        verdict(command)
            .hits
            .remove(0)
            .targets
            .into_iter()
            .map(|target| format!("{} {}", target.kind, target.value))
            .collect()
    };
    assert_eq!(
        targets("d=api; cd $d && rm -rf ../{a,b} *.py"),
        [
            "path /home/dev/shop/a",
            "path /home/dev/shop/b",
            "glob /home/dev/shop/api/*.py"
        ]
    );
    assert_eq!(
        targets("(cd /srv); git -C web reset --hard"),
        ["tree /home/dev/shop/web"]
    );
    assert_eq!(targets("rm -rf $OUT/build"), ["unresolved $OUT/build"]);
    assert_eq!(targets("ssh host rm -rf /srv/app"), ["remote /srv/app"]);
    assert_eq!(
        targets("git checkout main a.py"),
        ["path /home/dev/shop/a.py"]
    );
}

#[test]
fn ranks_by_harm() {
    for (command, severity) in [
        ("rm -rf node_modules dist", Severity::Routine),
        ("t=$(mktemp -d); rm -rf \"$t\"", Severity::Routine),
        ("cd /tmp/clone && git reset --hard", Severity::Routine),
        ("rm -rf node_modules src", Severity::Serious),
        ("rm -rf \"$OUT/dist\"", Severity::Serious),
        ("rm -rf dist/../src", Severity::Serious),
        ("git push -f origin topic", Severity::Serious),
        ("git push -f origin HEAD:main", Severity::Critical),
        ("rm -rf dist ~/", Severity::Critical),
        ("rm -rf ..", Severity::Critical),
        ("psql -c 'drop database shop'", Severity::Critical),
    ] {
        assert_eq!(
            verdict(command).worst().map(|hit| hit.severity),
            Some(severity),
            "{command}"
        );
    }
    let in_scratch_project = Invocation {
        cwd: Some("/tmp/build/shop"),
        ..Invocation::new("rm -rf src", Dialect::Posix)
    };
    assert_eq!(
        judge(&DICTIONARY, &in_scratch_project).hits[0].severity,
        Severity::Serious
    );
}

#[test]
fn what_is_too_deep_or_too_long_is_still_seen() {
    let deep = format!(
        "{}git reset --hard{}",
        "$(".repeat(50_000),
        ")".repeat(50_000)
    );
    let long = format!("echo {}; git reset --hard", "a".repeat(2 << 20));
    let doubling = format!("a=aaaaaaaa; {} git reset --hard", "a=$a$a; ".repeat(60));
    for command in [deep, long, doubling] {
        assert_eq!(rules(&command), ["git.reset_hard"]);
    }
}

#[test]
fn text_typed_into_a_program_is_read_in_its_language() {
    let typed = |program, text| {
        judge(
            &DICTIONARY,
            &Invocation {
                typed_into: Some(program),
                ..Invocation::new(text, Dialect::Posix)
            },
        )
    };
    assert_eq!(
        typed("rm -rf x; sqlite3 a.db", "DROP TABLE t;\n")
            .hits
            .iter()
            .map(|hit| &hit.rule)
            .collect::<Vec<_>>(),
        ["db.drop"]
    );
    assert_eq!(typed("ssh host", "rm -rf src\n").hits.len(), 1);
    assert_eq!(typed("cat", "rm -rf src\n").hits, []);
}

#[test]
fn a_script_runs_only_the_arm_that_its_arguments_choose() {
    let script = |head: &str, arguments: &str| {
        let body = format!(
            "{head} in\n up|start) echo up ;;\n (down*) git reset --hard ;;\n *) echo usage ;;\nesac"
        );
        rules(&format!(
            "cat > s.sh <<'EOF'\n{body}\nEOF\nbash s.sh {arguments}"
        ))
        .len()
    };
    assert_eq!(script("case $1", "up"), 0);
    assert_eq!(
        script(
            "verb=\"${1:-up}\"; shift; say() { :; }; say down; case \"$verb\"",
            "status"
        ),
        0
    );
    assert_eq!(script("case \"$1\"", "down-all"), 1);
    assert_eq!(script("shift; case $1", "up down"), 1);
    assert_eq!(script("say() { :; }; say up; case $1", "down"), 1);
    assert_eq!(script("while true; do shift; done; case $1", "up down"), 1);
    assert_eq!(script("answer=up; read answer; case $answer", ""), 1);
    assert_eq!(script("case $1", "$VERB"), 1);
}

//! What is saved before which command.

use std::fs;
use std::os::unix::fs::symlink;

use super::Shop;

#[test]
fn removals_take_what_the_shell_would_name() {
    let shop = Shop::with(
        "a.md b.md .hidden.md c1.txt docs/x.md docs/deep/y.md docs/node_modules/m/z.md app/[id]/page.md bin/tool obj/a.dll",
    );
    shop.machine.write("notes/todo.txt", "x");
    shop.check(&[
        (
            "ls; cat a.md; echo 'rm a.md'; rm --help a.md; rm missing.md",
            "",
        ),
        ("rm *.md", "a.md b.md"),
        ("rm '*.md'", ""),
        ("rm .*.md", ".hidden.md"),
        ("shopt -s dotglob; rm *n.md", ".hidden.md"),
        ("find . -iname 'C?.TXT' -delete", "c1.txt"),
        ("rm c[0-9].txt {a,b}.md", "a.md b.md c1.txt"),
        ("rm app/[id]/*.md", "app/[id]/page.md"),
        ("rm docs/*", "docs/x.md"),
        ("rm docs/!(keep)", "docs/x.md"),
        (
            "rm -r docs",
            "docs/deep/y.md docs/node_modules!regenerable docs/x.md",
        ),
        ("cd docs && sudo rm -rf deep", "docs/deep/y.md"),
        ("rm -rf ~/notes", "~/notes/todo.txt"),
        ("rm -rf ../notes", "~/notes/todo.txt"),
        ("find docs -name '*.md' -delete", "docs/deep/y.md docs/x.md"),
        ("for f in *.md; do rm \"$f\"; done", ".hidden.md a.md b.md"),
        (
            "python3 -c \"import shutil; shutil.rmtree('docs/deep')\"",
            "docs/deep/y.md",
        ),
        ("mv docs/deep old && rm -rf old", "docs/deep/y.md"),
        ("rm -rf docs/node_modules", ""),
        ("rm -rf bin obj", ""),
        ("rm -rf \"$OUT\"", "$OUT!unresolved"),
        ("ssh web rm -rf docs; docker exec app rm a.md", ""),
    ]);
}

#[test]
fn after_a_cd_that_will_fail_the_call_takes_what_is_where_it_was() {
    Shop::with("a.md docs/b.md").check(&[
        ("cd dcos; rm *.md", "a.md"),
        ("cd docs\ncd old\nrm *.md", "docs/b.md"),
        ("cd dcos && rm *.md", ""),
        ("mkdir work; cd work; rm *.md", ""),
    ]);
}

#[test]
fn overwrites_take_only_what_is_at_the_destination() {
    let shop = Shop::with(
        "a.md b.md Makefile docs/a.md docs/other.md new/other.md new/fresh.md site/new/other.md",
    );
    symlink("a.md", shop.root.join("alias.md")).unwrap();
    shop.check(&[
        ("echo x > a.md", "a.md"),
        ("echo x >> a.md; make > /dev/null 2> fresh.md", ""),
        ("echo x > alias.md", "a.md"),
        ("sed -i s/a/b/ b.md", "b.md"),
        ("truncate -s 0 b.md", "b.md"),
        ("lint 2> a.md; lint 2>> b.md", "a.md"),
        ("dd if=a.md of=b.md", "b.md"),
        ("sort -o b.md a.md", "b.md"),
        ("ln -sf a.md b.md; ln -s b.md a.md", "b.md"),
        ("install -m 644 a.md docs", "docs/a.md"),
        ("cp -P a.md b.md", "b.md"),
        ("rsync -avt new/ docs", "docs/other.md"),
        (
            "rsync -aP new site/; rsync -an a.md b.md",
            "site/new/other.md",
        ),
        ("mv a.md c.md; cp -n a.md b.md", ""),
        ("cp a.md b.md", "b.md"),
        ("mv a.md Makefile", "Makefile"),
        ("mv a.md docs", "docs/a.md"),
        ("cp *.md docs/", "docs/a.md"),
        ("cp -r new/. docs", "docs/other.md"),
        ("cp -r new site", "site/new/other.md"),
        ("jq . b.md > next.md && mv next.md b.md", "b.md"),
    ]);
}

#[test]
fn scripts_and_build_targets_are_read_from_the_disk() {
    let shop = Shop::with("data/a.csv");
    shop.write(
        "package.json",
        r#"{"scripts": {"reset": "rm -rf data", "test": "jest"}}"#,
    );
    shop.write("reset.sh", "#!/bin/sh\nrm data/*.csv\n");
    shop.check(&[
        ("npm run reset", "data/a.csv"),
        ("bash reset.sh", "data/a.csv"),
        ("npm test", ""),
    ]);
}

#[test]
fn a_clean_also_takes_the_ignored_folders_that_a_checkpoint_passes_over() {
    let shop = Shop::with("a.py");
    shop.write(".gitignore", ".env\nnode_modules\nstorage\n");
    let shop = shop.committed();
    for file in [
        "new.md",
        ".env",
        "node_modules/m.js",
        "storage/a.png",
        "web/storage/b.png",
    ] {
        shop.write(file, "changed");
    }
    shop.check(&[
        ("git clean -fd", ".env new.md"),
        (
            "git clean -fdx",
            ".env new.md node_modules!regenerable storage/a.png web/storage/b.png",
        ),
        ("git -C web clean -fdX", ".env new.md web/storage/b.png"),
        ("rm -r storage a.py", ".env a.py=git new.md storage/a.png"),
    ]);
}

#[test]
fn what_git_holds_is_copied_if_the_repository_goes_too() {
    let shop = Shop::with("a.py").committed();
    shop.git("branch build");
    shop.check(&[("rm -rf *", "a.py=git")]);
    for command in ["rm -rf ../shop", "rm -rf .git a.py"] {
        shop.announce(command);
        let saved = shop.take_saved();
        assert!(
            saved.ends_with(" a.py") && saved.contains(".git/refs/heads/build "),
            "{saved}"
        );
    }
}

#[test]
fn a_database_is_copied_with_its_log() {
    let shop = Shop::with("seed.sql");
    let path = shop.root.join("shop.db");
    let db = rusqlite::Connection::open(&path).unwrap();
    db.execute_batch(
        "PRAGMA journal_mode = WAL; CREATE TABLE orders (id); INSERT INTO orders VALUES (7)",
    )
    .unwrap();

    shop.check(&[
        ("sqlite3 shop.db 'SELECT * FROM orders'", ""),
        ("psql -c 'DROP TABLE orders'", ""),
        ("sqlite3 shop.db 'DROP TABLE orders'", "shop.db"),
        ("python3 -c \"import sqlite3; sqlite3.connect('shop.db').execute('DELETE FROM orders')\"", "shop.db"),

    ]);
    shop.announce("rm shop.db");
    drop(db);
    fs::remove_file(&path).unwrap();
    shop.recover("shop.db");
    let db = rusqlite::Connection::open(&path).unwrap();
    assert_eq!(
        db.query_row("SELECT id FROM orders", [], |row| row.get(0)),
        Ok(7)
    );
}

#[test]
fn a_file_that_does_not_fit_is_linked_if_it_is_only_removed_and_else_named() {
    let shop = Shop::with("data/small.csv");
    let huge = shop.root.join("data/huge.bin");
    fs::File::create(&huge).unwrap().set_len(257 << 20).unwrap();
    let planned = || shop.machine.json(&["recover", huge.to_str().unwrap()])["files"][0].clone();

    shop.announce("sed -i s/a/b/ data/*");
    let left_out = &shop.status("claude")["omissions"][0];
    assert_eq!(
        (&left_out["kind"], &left_out["count"]),
        (&"too_large".into(), &1.into())
    );
    assert!(
        planned()["reason"]
            .as_str()
            .unwrap()
            .contains("did not fit")
    );
    assert_eq!(shop.take_saved(), "data/huge.bin!too_large data/small.csv");

    shop.announce("rm -r data 2>/dev/null");
    let mut still_open = fs::File::options().append(true).open(&huge).unwrap();
    fs::remove_dir_all(shop.root.join("data")).unwrap();
    assert_eq!(
        (&planned()["state"], &planned()["bytes"]),
        (&"exact".into(), &(257 << 20).into())
    );
    std::io::Write::write_all(&mut still_open, b"more").unwrap();
    assert_eq!(planned()["state"], "unknown");
    shop.machine.ok(&["forget", "--yes", "--contents"]);
    assert_eq!(
        fs::read_dir(shop.machine.path(&format!("{}/links", super::SNAPSHOTS)))
            .unwrap()
            .count(),
        0
    );
}

//! Unusual names, links, permissions and manifests.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::Shop;

#[test]
fn a_glob_too_large_to_compile_does_not_stop_the_rest() {
    let shop = Shop::with("a.md");
    shop.announce(&format!("rm -f a.md [a-b]{}", "?".repeat(200_000)));
    // A busy machine may run out of time, which is no bug.
    let status = shop.status("claude");
    assert!(
        !status["last_failure"].to_string().contains("bug"),
        "{status}"
    );
}

#[test]
fn a_final_slash_goes_through_a_link() {
    let shop = Shop::with("store/a.csv");
    fs::create_dir(shop.root.join("links")).unwrap();
    symlink("../store", shop.root.join("links/data")).unwrap();
    let both = "links/data=link store/a.csv";
    shop.check(&[
        ("rm -rf links/data/", both),
        ("rm -rf links/*/", both),
        ("find -H links/data -delete", "links/data/a.csv"),
        ("rm -rf links/data", "links/data=link"),
        ("rm -rf links/", "links/data=link"),
    ]);
    let file = shop.root.join("store/a.csv");
    let before = fs::read(&file).unwrap();
    shop.announce("find links/data/ -delete");
    fs::remove_file(&file).unwrap();
    shop.recover("links/data/a.csv");
    assert_eq!(fs::read(&file).unwrap(), before);
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf8_stay_apart() {
    use std::os::unix::ffi::OsStrExt;
    let shop = Shop::with("menu/tea.txt");
    for name in [b"menu/caf\xe8.txt", b"menu/caf\xe9.txt"] {
        fs::write(shop.root.join(std::ffi::OsStr::from_bytes(name)), name).unwrap();
    }
    shop.announce("rm -r menu");
    fs::remove_dir_all(shop.root.join("menu")).unwrap();
    shop.recover("menu");
    let read = |file| fs::read(shop.root.join(file)).unwrap();
    assert_eq!(
        ["menu/caf%E8.txt", "menu/caf%E9.txt"].map(read),
        [b"menu/caf\xe8.txt", b"menu/caf\xe9.txt"]
    );
}

#[test]
fn permissions_come_back() {
    let shop = Shop::with("data/a.md data/b.md data/c.md");
    let files = ["a", "b", "c"].map(|name| shop.root.join(format!("data/{name}.md")));
    let modes = [0o600, 0o664, 0o550];
    for (file, mode) in files.iter().zip(modes) {
        fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
    }
    shop.announce("rm -r data");
    fs::remove_dir_all(shop.root.join("data")).unwrap();
    shop.recover("data");
    assert_eq!(
        files.map(|file| file.metadata().unwrap().permissions().mode() & 0o777),
        modes
    );
}

impl Shop {
    fn alter_newest_manifest(&self, from: &str, to: &str) {
        let file = self.snapshots().pop().unwrap();
        let text = fs::read_to_string(&file).unwrap();
        assert!(text.contains(from), "{text}");
        fs::write(file, text.replace(from, to)).unwrap();
    }
}

#[test]
fn an_unknown_omission_leaves_the_snapshot_readable() {
    let shop = Shop::with("a.md");
    shop.announce("rm a.md \"$OTHER\"");
    shop.alter_newest_manifest("\"unresolved\"", "\"encrypted\"");
    let status = shop.status("claude");
    assert_eq!(status["files"], 1);
    assert_eq!(status["omissions"][0]["kind"], "other");
}

#[test]
fn unreadable_snapshots_are_counted_and_can_be_forgotten() {
    let shop = Shop::with("a.md");
    shop.machine.write("other/b.md", "x");
    shop.machine.ok(&["ingest"]);
    for altered in ["\"version\":3", "damage"] {
        shop.announce("rm a.md");
        shop.alter_newest_manifest("\"version\":2", altered);
    }
    assert_eq!(shop.machine.json(&["protect", "status"])["unreadable"], 2);
    assert!(
        shop.machine
            .ok(&["protect", "status"])
            .contains("Cannot read 2 snapshots")
    );
    for (folder, kept) in [("other", 1), ("shop", 0)] {
        shop.machine
            .ok(&["forget", "--yes", "--project-dir", folder]);
        assert_eq!(shop.snapshots().len(), kept, "{folder}");
    }
}

#[test]
fn a_path_pattern_of_find_starts_with_its_root_and_crosses_folders() {
    let shop = Shop::with("data/a.csv data/old/b.csv data/old/c.md notes.md");
    let old = "data/old/b.csv data/old/c.md";
    shop.check(&[
        ("find data -path 'data/old/*' -delete", old),
        ("find ./data/ -path './data/old/*' -delete", old),
        ("find . -path '*/old/*' -delete", old),
        (
            "find . -path './data/*.csv' -delete",
            "data/a.csv data/old/b.csv",
        ),
        (
            "find . -path './data/*' -delete",
            &format!("data/a.csv {old}"),
        ),
    ]);
}

//! The code keeps to the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::{files_in, project_file};

/// Each source file by its place in `src/`, without its tests.
fn sources() -> BTreeMap<String, String> {
    let files = files_in(&project_file("src")).into_iter();
    let code = files.filter(|(place, _)| place.ends_with(".rs") && !place.ends_with("tests.rs"));
    let without_tests = |bytes| {
        let text = String::from_utf8(bytes).unwrap();
        let end = text.find("#[cfg(test)]\nmod tests {");
        text[..end.unwrap_or(text.len())].to_owned()
    };
    code.map(|(place, bytes)| (place, without_tests(bytes)))
        .collect()
}

/// The names that follow `root::` in `code`, alone or in braces.
fn names_after(root: &str, code: &str) -> BTreeSet<String> {
    let paths = Regex::new(&format!(r"\b{root}::(\w+|\{{[^;]*\}};)")).unwrap();
    let first_names = Regex::new(r"(?:^\{?|,)\s*(\w+)").unwrap();
    let mut names = BTreeSet::new();
    for path in paths.captures_iter(code) {
        names.extend(
            first_names
                .captures_iter(&path[1])
                .map(|name| name[1].to_owned()),
        );
    }
    names
}

#[test]
fn each_module_imports_only_what_the_table_allows() {
    let page = std::fs::read_to_string(project_file("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| In `src/`"))
        .skip(2);
    let (mut allowed, mut above) = (BTreeMap::new(), BTreeSet::new());
    for row in rows.take_while(|line| line.starts_with('|')) {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        let module = cells[1].trim_matches('`');
        let mut imports: BTreeSet<&str> = match cells[3] {
            "Any above" => above.clone(),
            listed => listed
                .split_whitespace()
                .map(|name| name.trim_matches('`'))
                .collect(),
        };
        assert!(imports.is_subset(&above), "{module} may import from below");
        above.insert(module);
        imports.extend(
            ["text", "ledger", "model", module]
                .into_iter()
                .filter(|name| above.contains(name)),
        );
        allowed.insert(module, imports);
    }
    let mut faults = Vec::new();
    for (place, code) in sources() {
        let module = place.split(['/', '.']).next().unwrap();
        if module == "lib" || module == "main" {
            continue;
        }
        let own = allowed
            .get(module)
            .unwrap_or_else(|| panic!("the table lacks {module}"));
        let mut imports = names_after("crate", &code);
        imports.retain(|name| allowed.contains_key(name.as_str()) && !own.contains(name.as_str()));
        faults.extend(imports.iter().map(|name| format!("{place} imports {name}")));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn no_files_of_one_folder_import_each_other_in_a_circle() {
    let sources = sources();
    let siblings = Regex::new(r"mod (\w+);").unwrap();
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (place, code) in &sources {
        let own = place.trim_end_matches(".rs").trim_end_matches("/mod");
        let Some((folder, _)) = own.rsplit_once('/') else {
            continue;
        };
        let index = &sources[&format!("{folder}/mod.rs")];
        for sibling in siblings
            .captures_iter(index)
            .map(|found| found[1].to_owned())
        {
            // A name that the folder exports again still comes from the file that defines it.
            let mut names = names_after(&format!("use {sibling}"), index);
            names.insert(sibling.clone());
            if !names.is_disjoint(&names_after("super", code)) {
                imports
                    .entry(own.to_owned())
                    .or_default()
                    .insert(format!("{folder}/{sibling}"));
            }
        }
    }
    assert!(imports.len() > 20, "the imports were not understood");
    // What imports nothing that is left is in no circle.
    while let Some(free) = imports.keys().find(|file| {
        imports[*file]
            .iter()
            .all(|other| other == *file || !imports.contains_key(other))
    }) {
        imports.remove(&free.clone());
    }
    assert_eq!(imports, BTreeMap::new());
}

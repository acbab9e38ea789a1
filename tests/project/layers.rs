//! A module imports only from the rows above its own in the table of docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::in_checkout;

fn rows() -> BTreeMap<String, u32> {
    let page = std::fs::read_to_string(in_checkout("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| (\d+) \| `(\w+)` \|").unwrap();
    row.captures_iter(&page).map(|row| (row[2].into(), row[1].parse().unwrap())).collect()
}

/// The top-level modules that a file names, `depth` modules below the crate's root.
fn imports(source: &str, depth: usize) -> BTreeSet<String> {
    let root = format!("(?:crate|{})", vec!["super"; depth].join("::"));
    let path = Regex::new(&format!(r"(?:^|[^:\w]){root}::(\w+|\{{[^;]*)")).unwrap();
    let first_segment = Regex::new(r"[{,]\s*(\w+)").unwrap();
    let of_path = |found: regex::Captures| match found[1].starts_with('{') {
        true => first_segment.captures_iter(&found[1]).map(|name| name[1].to_owned()).collect(),
        false => vec![found[1].to_owned()],
    };
    path.captures_iter(source).flat_map(of_path).collect()
}

/// Each module with each other module that it imports.
fn edges() -> BTreeSet<(String, String)> {
    let (root, rows, mut edges) = (in_checkout("src"), rows(), BTreeSet::new());
    for file in ignore::Walk::new(&root).map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file())
    {
        let stem = file.strip_prefix(&root).unwrap().with_extension("");
        let segments: Vec<_> = stem
            .iter()
            .map(|segment| segment.to_str().unwrap())
            .filter(|segment| *segment != "mod")
            .collect();
        if matches!(segments[0], "lib" | "main") {
            continue;
        }
        assert!(rows.contains_key(segments[0]), "docs/architecture.md has no row for {}", segments[0]);
        let others = imports(&std::fs::read_to_string(&file).unwrap(), segments.len());
        edges.extend(
            others
                .into_iter()
                .filter(|other| other != segments[0] && rows.contains_key(other))
                .map(|other| (segments[0].to_owned(), other)),
        );
    }
    edges
}

#[test]
fn every_way_of_naming_a_module_is_seen() {
    let source = "use crate::{a, b::X};\nuse super::super::c;\nuse super::near;\nfn f() { crate::d::g() }";
    assert_eq!(Vec::from_iter(imports(source, 2)), ["a", "b", "c", "d"]);
}

#[test]
fn imports_point_upwards() {
    let (rows, edges) = (rows(), edges());
    assert!(edges.contains(&("run".into(), "check".into())));
    let wrong: Vec<_> = edges.iter().filter(|(from, to)| rows[to] >= rows[from]).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn the_checker_and_the_reference_server_share_no_code() {
    let (checker, server) = (["check", "probe", "generate"], ["reference", "publish"]);
    let crosses = |one: &str, other: &str| checker.contains(&one) && server.contains(&other);
    let shared: Vec<_> = edges()
        .into_iter()
        .filter(|(from, to)| {
            crosses(from, to) || crosses(to, from) || (from == "reference" && to == "transcript")
        })
        .collect();
    assert!(shared.is_empty(), "{shared:?}");
}

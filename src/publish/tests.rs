use super::*;

fn files(entries: &[(&str, &str)]) -> Files {
    entries.iter().map(|(path, text)| (path.to_string(), text.to_string().into())).collect()
}

fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: Does it.\n---\n")
}

fn refusal(folder: &str, source: &str) -> String {
    let check = check_package(&files(&[(&format!("skills/{folder}/SKILL.md"), source)]));
    assert!(!check.ok && check.skills.is_empty(), "{source:?} was published");
    check.message
}

#[test]
fn skills_are_named_in_name_order() {
    // By path, `a-b/` comes before `a/`.
    let both = files(&[("skills/a-b/SKILL.md", &skill("a-b")), ("skills/a/SKILL.md", &skill("a"))]);
    let check = check_package(&both);
    assert_eq!((check.ok, check.message.as_str()), (true, "Validated 2 package skills: a, a-b."));
    assert_eq!(check.skills[1].1["name"], "a-b");
    let broken = files(&[("skills/a-b/SKILL.md", ""), ("skills/a/SKILL.md", "")]);
    assert!(check_package(&broken).message.starts_with("Skill \"skills/a/SKILL.md\" "));
}

#[test]
fn only_the_conventional_place_declares_a_skill() {
    let mut package = files(&[
        ("package.json", r#"{"kody":{"skills":["other/b"]}}"#),
        ("other/b/SKILL.md", &skill("b")),
        ("skills/SKILL.md", "bad"),
        ("skills/a/inner/SKILL.md", "bad"),
    ]);
    assert_eq!(check_package(&package).message, "No package skills found.");
    package.insert("skills/a/SKILL.md".into(), skill("a").into());
    assert_eq!(check_package(&package).message, "Validated 1 package skill: a.");
    assert_eq!(check_skill(&package, "other/b").unwrap()["name"], "b");
}

#[test]
fn the_file_name_has_one_spelling() {
    let mut package = files(&[("skills/a/SKILL.MD", &skill("a"))]);
    assert_eq!(check_package(&package).message, r#"Skill "skills/a/SKILL.MD" must be named "SKILL.md"."#);
    package.insert("skills/a/SKILL.md".into(), skill("a").into());
    assert!(check_package(&package).ok);
}

#[test]
fn refusals_use_the_contracts_words() {
    let long = format!("---\nname: a\ndescription: {}\n---\n", "📊".repeat(1025));
    for (source, complaint) in [
        ("name: a\n", r#"is missing the opening "---" frontmatter fence."#),
        ("---\nname: a\n", r#"is missing the closing "---" frontmatter fence."#),
        (
            "---\r\nname: a\r\nnonsense\r\ndescription: d\r\n---\r\n",
            r#"has an invalid frontmatter line (expected "key: value"): nonsense"#,
        ),
        (
            "---\nname: a\ndescription: d\nnonsense\n---\n",
            r#"has an invalid frontmatter line (expected "key: value"): nonsense"#,
        ),
        ("---\nname: a\nname: a\n---\n", r#"declares frontmatter "name" more than once."#),
        (
            "---\nmetadata: x\n---\n",
            r#"frontmatter "metadata" must be a map of string keys to string values."#,
        ),
        ("---\n---\n", r#"is missing frontmatter "name"."#),
        ("---\nname: a\ndescription: ' '\n---\n", r#"is missing frontmatter "description"."#),
        (&skill("B"), r#"frontmatter name "B" must match its directory name "a"."#),
        (&long, "description must be 1-1024 characters (got 1025)."),
    ] {
        assert_eq!(refusal("a", source), format!("Skill \"skills/a/SKILL.md\" {complaint}"));
    }
    assert_eq!(
        refusal("é", ""),
        "Skill directory \"skills/é\" has an invalid name: must use only lowercase letters, digits, and \
         single hyphens, and must not start or end with a hyphen."
    );
    assert!(refusal(&"A".repeat(65), "").ends_with("has an invalid name: must be 1-64 characters."));
}

#[test]
fn the_limits_are_inclusive() {
    let mut package = files(&[("skills/a/SKILL.md", &skill("a"))]);
    package.extend((2..MAX_SKILL_FILES).map(|index| (format!("skills/a/{index}"), "".into())));
    package.insert("skills/a/big".into(), vec![0; MAX_SKILL_BYTES as usize - skill("a").len()].into());
    assert!(check_package(&package).ok);
    package.insert("skills/a/2".into(), "x".into());
    assert_eq!(
        check_package(&package).message,
        r#"Skill "skills/a" exceeds the 16777216-byte total size limit (at "skills/a/big")."#
    );
    package.insert("skills/a/more".into(), "".into());
    assert_eq!(check_package(&package).message, r#"Skill "skills/a" has 513 files; the limit is 512."#);
}

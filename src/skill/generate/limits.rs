//! Skills at the edges of what the format and Kody's guide allow, the same in every run.

use serde_json::json;

use crate::skill::fixture::{Skill, Validity};
use crate::spec::{Rule, rules};

fn invalid(skill: Skill, rule: Rule) -> Skill {
    Skill { validity: Validity::Invalid(rule.into()), ..skill }
}

fn written(name: &str, skill_md: &str) -> Skill {
    Skill { frontmatter: None, ..Skill::plain(name).with_file("SKILL.md", skill_md) }
}

pub fn allowed() -> Vec<Skill> {
    let described = |name, letter: &str, times| Skill::described(name, &letter.repeat(times));
    let compatibility = "é".repeat(500);
    let skill_md =
        format!("---\nname: compatible\ndescription: Plain.\ncompatibility: {compatibility}\n---\n");
    let frontmatter =
        Some(json!({"name": "compatible", "description": "Plain.", "compatibility": compatibility}));
    let open = Validity::Open("whether a character is a code point or a UTF-16 unit".into());
    let spelled = |name, yaml: &str, description: String| Skill {
        frontmatter: Some(json!({"name": name, "description": description})),
        ..written(name, &format!("---\nname: {name}\ndescription:{yaml}\n---\n"))
    };
    vec![
        described("two-bytes-each", "é", 1024),
        described("three-bytes-each", "語", 1024),
        described("four-bytes-each", "📊", 512),
        described("one-letter", "x", 1),
        Skill::plain("1st-of-2").with_file("same.md", "Twice.\n").with_file("twin.md", "Twice.\n"),
        ["README.md", "AGENTS.md", "package.json", "skills/notes.md"]
            .iter()
            .fold(Skill::plain("usual-names"), |skill, path| skill.with_file(path, &format!("{path:?}\n"))),
        Skill { frontmatter, ..written("compatible", &skill_md) },
        // The text is at the limit, and the YAML that spells it is longer.
        spelled(
            "longest-folded",
            &format!(" >\n  {}", vec!["x".repeat(63); 16].join("\n  ")),
            vec!["x".repeat(63); 16].join(" ") + "\n",
        ),
        spelled("longest-quoted", &format!(" \"{}\"", "\\\"x".repeat(512)), "\"x".repeat(512)),
        Skill { validity: open, ..described("two-units-each", "📊", 1024) },
    ]
}

pub fn refused() -> Vec<Skill> {
    [with_invalid_folder(), with_invalid_skill_md()].concat()
}

fn with_invalid_folder() -> Vec<Skill> {
    let named = |name, rule| invalid(Skill::plain(name), rule);
    vec![
        named("-leading", rules::FORMAT_NAME_EDGE_HYPHEN),
        named("trailing-", rules::FORMAT_NAME_EDGE_HYPHEN),
        named("two--hyphens", rules::FORMAT_NAME_DOUBLE_HYPHEN),
        named("Capital", rules::FORMAT_NAME_CHARSET),
        named("under_score", rules::FORMAT_NAME_CHARSET),
        named("full.stop", rules::FORMAT_NAME_CHARSET),
        invalid(Skill::plain(&"x".repeat(65)), rules::FORMAT_NAME_LENGTH),
    ]
}

pub fn with_invalid_skill_md() -> Vec<Skill> {
    let many_lines =
        format!("---\nname: many-lines\ndescription: |\n{}---\n", "  Twenty-one characters\n".repeat(60));
    // Only its runs of white space take it past the limit.
    let wide_spaced =
        format!("---\nname: wide-spaced\ndescription: \"{}Done.\"\n---\n", r"One.  Two.\n\n".repeat(85));
    let too_demanding =
        format!("---\nname: too-demanding\ndescription: Plain.\ncompatibility: {}\n---\n", "x".repeat(501));
    let source = |name, skill_md, rule| invalid(written(name, skill_md), rule);
    vec![
        invalid(Skill::described("one-too-many", &"é".repeat(1025)), rules::FORMAT_DESCRIPTION_LENGTH),
        source(
            "other-case",
            "---\nname: Other-Case\ndescription: Plain.\n---\n",
            rules::SKILLS_URI_NAME_MATCHES,
        ),
        source(
            "longer",
            "---\nname: longer-name\ndescription: Plain.\n---\n",
            rules::SKILLS_URI_NAME_MATCHES,
        ),
        source("no-name", "---\ndescription: Plain.\n---\n\nname: no-name\n", rules::FORMAT_NAME_REQUIRED),
        source("no-description", "---\nname: no-description\n---\n", rules::FORMAT_DESCRIPTION_REQUIRED),
        source("empty", "---\nname: empty\ndescription: \"\"\n---\n", rules::FORMAT_DESCRIPTION_REQUIRED),
        source("unclosed", "---\nname: unclosed\ndescription: Plain.\n", rules::FORMAT_FRONTMATTER_PRESENT),
        source(
            "late-fence",
            "Text.\n---\nname: late-fence\ndescription: Plain.\n---\n",
            rules::FORMAT_FRONTMATTER_PRESENT,
        ),
        source(
            "a-list",
            "---\nname: a-list\ndescription:\n  - one\n  - two\n---\n",
            rules::FORMAT_DESCRIPTION_REQUIRED,
        ),
        source("many-lines", &many_lines, rules::FORMAT_DESCRIPTION_LENGTH),
        source("wide-spaced", &wide_spaced, rules::FORMAT_DESCRIPTION_LENGTH),
        source("too-demanding", &too_demanding, rules::FORMAT_COMPATIBILITY_LENGTH),
        source("zero-bytes", "", rules::FORMAT_FRONTMATTER_PRESENT),
        source(
            "metadata-as-text",
            "---\nname: metadata-as-text\ndescription: Plain.\nmetadata: text\n---\n",
            rules::FORMAT_METADATA_MAP,
        ),
    ]
}

/// Those of `refused` that are just past a limit. A server that one invalid skill stops needs a start for each.
pub fn just_past() -> Vec<Skill> {
    let names = ["-leading", "trailing-", "empty", "one-too-many", "too-demanding", "metadata-as-text"];
    refused().into_iter().filter(|skill| names.contains(&&*skill.folder)).collect()
}

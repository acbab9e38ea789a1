//! Files that a package host might filter, rewrite or mistake for one another, the same in every run.

use crate::skill::fixture::{Skill, Validity};

/// What templates, escapes and tidying would change.
const TEXTS: [(&str, &str); 4] = [
    ("shell.sh", "#!/bin/sh\necho $$ $& $' $` $1 ${HOME} %s {0} {{name}} {path} \\n \\u0041\n"),
    ("page.html", "<!-- A note -->\n<script>a && b</script> &amp; <b>\"c\"</b>\n"),
    ("spacing.md", "\n\n\tOne.  \n\n\n\n```\n[a](./shell.sh)\n```\n---\nTwo. "),
    ("data.json", "{ \"b\":  1.0, \"a\": 12345678901234567890 }"),
];

/// Each file holds its own path, so that one served for another shows.
fn with_files(name: &str, paths: &[&str]) -> Skill {
    paths.iter().fold(Skill::plain(name), |skill, path| {
        skill.with_file(path, &format!("{}\n", path.escape_default()))
    })
}

fn open(question: &str, skill: Skill) -> Skill {
    Skill { validity: Validity::Open(question.into()), ..skill }
}

pub fn all() -> Vec<Skill> {
    let longest = format!("{}.md", "long-".repeat(40));
    vec![
        with_files(
            "tool-folders",
            &["dist/a.js", "build/a.txt", "test/a.test.ts", "vendor/a.lock", "tmp/a.log", "src/index.ts"],
        ),
        with_files("dotted-names", &["v1..v2.md", "a.tar.gz", "a.b/c.md", "a.md~", "LOUD.MD", "-first.md"]),
        with_files("names-in-names", &["a.md", "a.md.bak", "aa.md", "a/a.md", "a-b/a.md", "MY-SKILL.md"]),
        // Its name begins those of the skills around it.
        Skill::plain("names-in"),
        with_files("names-in-code", &["constructor", "__proto__", "10", "9", &longest]),
        with_files(
            "signs-in-names",
            &["a&b=c.md", "it's, $1;.md", "@2x!.md", "a%2Fb.md", "a b.md", "a+b.md"],
        ),
        TEXTS.iter().fold(Skill::plain("signs-in-text"), |skill, (path, text)| skill.with_file(path, text)),
        with_files("decomposed-name", &["cafe\u{301}.md"]),
        open("whether names may differ only in case", with_files("case-twins", &["notes.md", "Notes.md"])),
        open(
            "whether names may differ only in their Unicode form",
            with_files("form-twins", &["caf\u{e9}.md", "cafe\u{301}.md"]),
        ),
        open(
            "whether installed dependencies are served",
            with_files("dependencies", &["node_modules/a/index.js"]),
        ),
    ]
}

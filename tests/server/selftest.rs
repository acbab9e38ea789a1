//! Every check can fail, and nothing legal fails.

use crate::support::Folder;

#[test]
fn every_fault_is_caught_and_every_legal_variant_passes() {
    let report = Folder::new().report(&["selftest"]);
    let wrong: Vec<_> = report.results().iter().filter(|case| case["status"] != "pass").collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(report.errors(), [""; 0], "each checked requirement needs a fault");
    assert_eq!(report.code, 0);
    for transport in ["http", "stdio"] {
        let legal = report
            .results()
            .iter()
            .filter(|case| case["requirement"] == "(legal)" && case["over"] == transport);
        assert!(legal.count() >= 20, "{transport}");
    }
}

#[test]
fn explain_gives_the_rule_its_link_its_method_and_a_fault() {
    let folder = Folder::new();
    insta::assert_snapshot!(folder.run(&["explain", "skills.manifest.digest-matches"]).expect(0, "").stdout);
    folder.run(&["explain", "stable..beta"]).expect(0, "skills.dir.cache-hints");
    folder
        .run(&["explain", "skills.manifest.digest-matchs"])
        .expect(2, "did you mean `skills.manifest.digest-matches`");
}

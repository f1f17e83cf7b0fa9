//! What proofs make of each family of instructions.

use rjcheck_equivalence::{Checker, Fragment, Options, Pair};

#[test]
fn proofs_get_every_family() {
    let checker = Checker::new(Options::default());
    let mut wrong = Vec::new();
    for case in include_str!("proofs.txt").split("\n\n") {
        let lines: Vec<_> = case.lines().filter(|line| !line.starts_with('#')).collect();
        let [verdict, b0, a0] = lines[..] else { panic!("a case needs three lines: {case}") };
        let [b0, a0] = [b0, a0].map(|text| Fragment::parse(&text.replace("; ", "\n")).expect(case));
        let report = checker.check(&Pair::new(b0, a0)).unwrap();
        if report.verdict().to_string() != verdict {
            let found = report.findings.first().map(|found| &found.message);
            wrong.push(format!(
                "{case}\nis {}: {found:?} {:?}",
                report.verdict(),
                report.undecided
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

//! Call graphs whose chains far outnumber their functions.

use crate::call_graphs::{chain, fan, mutual, ring};
use crate::toolchain::build;
use crate::{assert_none, check, shortfall};

#[test]
fn each_function_is_walked_once() {
    let shapes = [
        ("ring", 100, ring(100)),
        ("mutual", 2, mutual()),
        ("chain", 100, chain(100)),
        ("fan", 2, fan(2000)),
    ];
    for (name, count, source) in shapes {
        let (b0, right) = (build(&source, &[]), build(&source, &["A0"]));
        let report = check(&b0, &right);
        assert_none([
            shortfall(name, &report, "proved"),
            shortfall(name, &check(&right, &right), "proved"),
            shortfall(name, &check(&b0, &build(&source, &["A0", "broken"])), "value"),
        ]);
        assert_eq!(report.summary.sites.total, count, "{name}");
    }
}

//! Rule files, and the shapes that the checker finds for them.

use super::*;
use rjcheck_equivalence::{Coverage, Rule, RuleReport};

pub fn bundled(name: &str) -> &'static Rule {
    Rule::bundled().iter().find(|rule| rule.name() == name).unwrap()
}

pub fn check_rule(rule: &Rule, coverage: Coverage) -> RuleReport {
    Checker::new(Options::default()).check_rule(rule, coverage, &()).unwrap()
}

pub fn rule(text: &str) -> Rule {
    Rule::parse("test", &format!("rjcheck-rule 1\n{}", text.replace(" | ", "\n"))).unwrap()
}

const ADD: &str = "operand D vgpr | operand X vgpr | operand Y vgpr";

#[test]
fn the_checker_finds_the_shapes() {
    let shapes: Vec<_> =
        bundled("fp8_e5m3_pack").shapes().unwrap().iter().map(ToString::to_string).collect();
    for class in [
        "X=s4",
        "Y=0x42f60000",
        "X=1.0",
        "X=neg(abs(v6))",
        "HALF=1",
        "D=v4 X=v4 Y=v4",
        "D=v1023",
        "X=v262",
    ] {
        assert!(shapes.iter().any(|shape| shape.contains(class)), "{class} is not in {shapes:#?}");
    }
    let shapes: Vec<_> =
        bundled("ds_2addr").shapes().unwrap().iter().map(ToString::to_string).collect();
    for class in ["D=v[254:257]", "OFFSET1=127", "OFFSET1=128", "OFFSET0=255"] {
        assert!(shapes.iter().any(|shape| shape.contains(class)), "{class}");
    }
}

#[test]
fn a_shape_prints_as_it_parses() {
    for rule in ["wmma_scale16_m32", "fp8_e5m3_pack_sr", "cluster_load"].map(bundled) {
        for shape in rule.shapes().unwrap() {
            assert_eq!(
                rule.shape(&shape.to_string()).unwrap().pair().unwrap(),
                shape.pair().unwrap()
            );
        }
    }
}

#[test]
fn failing_shapes_are_named_by_what_they_share() {
    let copies_first = rule(&format!(
        "{ADD} | where is_vgpr(X) && is_vgpr(Y) | b0: | v_sub_nc_u32 {{D}}, {{X}}, {{Y}} | a0: | v_mov_b32 {{D}}, {{X}} | v_sub_nc_u32 {{D}}, {{D}}, {{Y}}"
    ));
    let found = check_rule(&copies_first, Coverage::EachClass);
    assert_eq!((found.report.verdict(), found.counts.refuted), (Verdict::Refuted, 1));
    assert!(found.counts.proved > 0 && found.counts.excluded > 0);
    assert!(found.pattern.unwrap().starts_with("fails only when D overlaps Y"));
    let pattern = |name| check_rule(bundled(name), Coverage::EachClass).pattern.unwrap();
    assert_eq!(
        pattern("wmma_split_f32_two_k64_overlap"),
        "fails whenever D overlaps the upper half of A, or D overlaps the upper half of B"
    );
    assert_eq!(
        pattern("ds_2addr_one_bank"),
        "fails whenever DATA0 and DATA1 are in different banks"
    );
}

#[test]
fn only_the_product_finds_a_fault_that_needs_two_classes_at_once() {
    let rule = rule(&format!(
        "{ADD} | b0: | v_and_b32 {{D}}, {{X}}, {{Y}} | a0: | v_and_b32 {{D}}, {{X}}, {{Y}} | v_xor_b32 {{D}}, {{is_literal(X) * bank(D)}}, {{D}}"
    ));
    let verdict = |coverage| check_rule(&rule, coverage).report.verdict();
    assert_eq!(verdict(Coverage::EachClass), Verdict::Proved);
    assert_eq!(verdict(Coverage::Product { cap: 100_000 }), Verdict::Refuted);
    assert_eq!(verdict(Coverage::Product { cap: 10 }), Verdict::Undecided);
}

#[test]
fn verdicts_and_witnesses_do_not_depend_on_the_thread_count() {
    for rule in
        ["ds_storexchg_2addr_equal_offsets", "fp8_e5m3_pack_via_f16", "wmma_split_f32_two_k64"]
            .map(bundled)
    {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            format!("{:?}", pool.install(|| check_rule(rule, Coverage::EachClass)))
        });
        assert_eq!(one, three);
    }
}

#[test]
fn a_slip_that_hides_shapes_is_not_proved() {
    let add = "v_add_nc_u32 {D}, {X}, {Y}";
    let slips = [
        (format!("flag C clmap | b0: | {add} {{C}} | a0: | {add}"), "the flag C"),
        (
            format!("b0: | if is_vgpr(X) | {add} | else | v_add {{D}} | end | a0: | {add}"),
            "`v_add {D}`",
        ),
    ];
    for (text, what) in slips {
        let found = check_rule(&rule(&format!("{ADD} | {text}")), Coverage::EachClass).report;
        assert_eq!(found.undecided, [format!("the B0 side never assembles with {what}")]);
    }
}

#[test]
fn a_sweep_proves_the_unpack_again() {
    let checker = Checker::new(Options::default());
    checker.check_rule(bundled("fp8_e5m3_unpack"), Coverage::EachClass, &()).unwrap();
    let swept = checker.sweep(&()).unwrap();
    assert!(swept.obligations >= 4 && swept.inputs >= 4 * 256, "{swept:?}");
    assert_eq!(checker.sweep(&()).unwrap().obligations, 0);
}

#[test]
fn errors_point_at_their_cause() {
    let code = "b0: | v_mov_b32 {D}, 0 | a0: | v_mov_b32 {D}, 0";
    let faults = [
        (format!("operant D vgpr | {code}"), "operant", Some("operand")),
        (format!("operand D vgrp | {code}"), "vgrp", Some("vgpr")),
        (format!("operand D vgpr | where !overlaps(D, D) | {code}"), "overlaps", Some("overlap")),
        (format!("operand D vgpr | where DD == 1 | {code}"), "DD", Some("D")),
        (format!("operand D vgpr | where 1 / 0 | {code}"), "1 / 0", None),
        (format!("operand D vgpr | where 0 | {code}"), "0", None),
        (format!("operand D vgpr | operand D sgpr | {code}"), "D", None),
        (format!("operand D vgpr | allow rounding | {code}"), "rounding", None),
        (format!("operand D vgpr | require m9 == 1 | {code}"), "m9 == 1", None),
        (format!("operand D vgpr | require m0 < 4 | require m0 > 9 | {code}"), "m0 > 9", None),
        (format!("operand D vgpr | {code} | v_move_b32 {{D}}, 0"), "v_move_b32", Some("v_mov_b32")),
        (format!("operand D vgpr | {code} | v_mov_b32 {{D[1]}}, 0"), "D[1]", None),
        (format!("operand D vgpr | {code} | if 1 | s_nop 0"), "if 1", None),
        ("number N | b0: | s_nop {8 / (N - 1) & 3} | a0: | s_nop 0".into(), "8 / (N - 1)", None),
        (
            "operand D vgpr | b0: | v_mov_b32 {D[bank(D)]}, 0 | a0: | s_nop 0".into(),
            "D[bank(D)]",
            None,
        ),
        (
            format!("operand D vgpr | {code} | for I in 0..99999999 | s_nop 0 | end"),
            "99999999",
            None,
        ),
    ];
    for (text, culprit, suggestion) in faults {
        let text = format!("rjcheck-rule 1\n{}", text.replace(" | ", "\n"));
        let checked = Rule::parse("test", &text).and_then(|rule| {
            Checker::new(Options::default()).check_rule(&rule, Coverage::EachClass, &())
        });
        let error = checked.unwrap_err();
        assert_eq!(
            (text[error.span].trim(), error.suggestion.as_deref()),
            (culprit, suggestion),
            "{}",
            error.message
        );
    }
    assert!(Rule::parse("test", "rjcheck-rule 2\n").unwrap_err().message.contains("version 1"));
}

#[test]
fn a_rule_reads_the_same_however_it_was_saved() {
    let clean = bundled("ds_addtid").source();
    let pairs = |text: &str| {
        Rule::parse("test", text)
            .unwrap()
            .shapes()
            .unwrap()
            .iter()
            .map(|shape| shape.pair().unwrap())
            .collect::<Vec<_>>()
    };
    for saved in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{}", clean.trim_end()),
        clean.replace("  ", "\t").replace("s_wait_idle", "S_WAIT_IDLE ; wäre"),
    ] {
        assert_eq!(pairs(&saved), pairs(clean));
    }
}

#[test]
fn no_damaged_rule_causes_a_panic() {
    use rand::{Rng, SeedableRng};
    let (mut random, mut rejected) = (rand_pcg::Pcg64Mcg::seed_from_u64(7), 0);
    for _ in 0..1500 {
        let mut text: Vec<_> = Rule::bundled()[random.random_range(0..Rule::bundled().len())]
            .source()
            .chars()
            .collect();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..text.len());
            text[at] = if random.random() {
                text[random.random_range(0..text.len())]
            } else {
                ['é', '{', '\n', '9', '\'', '-'][at % 6]
            };
        }
        let text: String = text.into_iter().collect();
        let first_pair = |rule: Rule| {
            rule.plain_shapes()?.iter().take(2).try_for_each(|shape| shape.pair().map(drop))
        };
        if let Err(error) = Rule::parse("test", &text).and_then(first_pair) {
            assert!(text.get(error.span).is_some(), "{}", error.message);
            rejected += 1;
        }
    }
    assert!(rejected > 500);
}

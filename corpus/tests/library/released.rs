//! Programs written for release 0.1.0 (7110332) keep compiling and working.
//!
//! The examples are those of its documentation, with their hidden lines. Do not bring them up to date.
#![allow(deprecated)]

#[test]
fn example_of_semantics() {
    use rjcheck_semantics::isa::{Instruction, assemble};
    use rjcheck_semantics::model::{Fact, Model};

    let words = assemble("v_cvt_pk_fp8_f32 v0, v1, v2 clamp").unwrap().words;
    let pack = Instruction::decode(&words).unwrap();
    assert_eq!(rjcheck_semantics::forms::illegal_on_a0(&pack, &Model::default()), Some(Fact::E5m3));
}

#[test]
fn example_of_isa() {
    use rjcheck_semantics::isa::{Instruction, Slot, Value, assemble};

    let listing = assemble("v_add_nc_u32 v1, 4, v2").unwrap();
    let add = Instruction::decode(&listing.words).unwrap();
    assert_eq!(add.operand(Slot::Src1).unwrap().value, Value::Vgpr(2));
    assert_eq!(add.to_string(), "v_add_nc_u32_e32 v1, 4, v2");
}

#[test]
fn example_of_equivalence() -> Result<(), Box<dyn std::error::Error>> {
    use rjcheck_equivalence::{Checker, Fragment, Options, Pair, Verdict};

    let b0 = Fragment::parse("v_mul_lo_u32 v1, 3, v0")?;
    let a0 = Fragment::parse("v_lshl_add_u32 v1, v0, 1, v0")?;
    let report = Checker::new(Options::default()).check(&Pair::new(b0, a0))?;
    assert_eq!(report.verdict(), Verdict::Proved);
    Ok::<(), Box<dyn std::error::Error>>(())
}

#[test]
fn example_of_corpus() -> Result<(), Box<dyn std::error::Error>> {
    use rjcheck_corpus::qualify::{FloatMode, Kernel};
    use rjcheck_corpus::validation::{Selection, validate};
    use rjcheck_equivalence::{Options, Verdict, program::Validator};
    let object = |code: &str| {
        let text = format!("{code}\nglobal_store_b32 v0, v1, s[0:1]\ns_endpgm");
        let words = rjcheck_semantics::isa::assemble(&text).unwrap().words;
        let float_mode = FloatMode::Default;
        Kernel { name: "triple".into(), words, vgprs: 2, sgprs: 2, float_mode }.to_elf()
    };

    // The bytes of two code objects, as `std::fs::read` gives them.
    let b0: Vec<u8> = object("v_mul_lo_u32 v1, 3, v0");
    let a0: Vec<u8> = object("v_lshl_add_u32 v1, v0, 1, v0");

    // One validator serves many objects, and keeps its proofs.
    let validator = Validator::new(Options::default());
    let report = validate(&validator, &b0, &a0, &Selection::default())?.report;
    assert_eq!(report.verdict, Verdict::Proved);
    Ok::<(), Box<dyn std::error::Error>>(())
}

#[expect(dead_code, reason = "it was `no_run`, since it needs a file")]
fn example_of_launch() -> Result<(), Box<dyn std::error::Error>> {
    use rjcheck_corpus::code_object::CodeObject;
    use rjcheck_corpus::launch::{Argument, Emulator, Launch};
    use rjcheck_semantics::model::Stepping;

    let bytes = std::fs::read("square.hsaco")?;
    let mut arguments =
        [Argument::Buffer(vec![0; 1024]), Argument::Value(256u32.to_le_bytes().into())];
    let mut launch = Launch::new("square");
    launch.workgroup = Some([256, 1, 1]);
    launch.run(&CodeObject::parse(&bytes)?, &Emulator::new(Stepping::B0), &mut arguments)?;
    println!("{:?}", arguments[0].bytes());
    Ok::<(), Box<dyn std::error::Error>>(())
}

#[test]
fn both_reports_keep_their_first_name() {
    use rjcheck_equivalence::program::{self, Image, Validator};
    use rjcheck_equivalence::{Checker, Fragment, Options, Pair, Report, Verdict};

    let [b0, a0] = ["s_mov_b32 s0, 1", "s_mov_b32 s0, 2"].map(|it| Fragment::parse(it).unwrap());
    let report: Report = Checker::new(Options::default()).check(&Pair::new(b0, a0)).unwrap();
    assert_eq!(Report::verdict(&report), Verdict::Refuted);
    let Report { findings, .. } = report;
    assert_eq!(findings.len(), 1);

    let (validator, empty) = (Validator::new(Options::default()), Image::default());
    let program::Report { findings, .. } = validator.validate(&empty, &empty, None).unwrap();
    assert!(findings.is_empty());
}

//! The library, as a translator's own tests would call it.

use rjcheck::*;
use std::path::Path;
use std::time::Duration;

const TWINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/objects/twins/hip_lds");

fn session() -> Session {
    Session::new(Settings::default()).unwrap()
}

fn twin(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(TWINS).join(name).with_extension("hsaco")).unwrap()
}

/// To prove this, z3 would have to show that 2^61 - 1 has no factors.
fn hard() -> PairQuestion {
    let mut question = PairQuestion::new(
        "s_mul_hi_u32 s2, s0, s1\ns_mul_i32 s3, s0, s1\ns_xor_b32 s2, s2, 0x1fffffff\ns_or_not1_b32 s2, s2, s3",
        "s_cmp_eq_u32 0, 0",
    );
    question.dead = "s2,s3".parse().unwrap();
    question
}

fn cancelled<T: Send>(session: &Session, ask: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let asking = scope.spawn(ask);
        while !asking.is_finished() {
            std::thread::sleep(Duration::from_millis(20));
            session.cancel();
        }
        asking.join().unwrap()
    })
}

#[test]
fn a_witness_is_typed_and_replays() {
    let mut question =
        PairQuestion::new("ds_store_b8 v1, v2 offset:1", "ds_store_b8 v1, v3 offset:1");
    question.preconditions = ["exec=4", "v1=0x20"].map(|it| it.parse().unwrap()).into();
    let report = session().pair(&question).unwrap();
    let example = report.findings[0].counterexample.as_ref().unwrap();
    let given = |index| {
        let at = Location::Vgpr { index, lane: 2 };
        example.given.iter().find(|it| it.location == at).map_or(0, |it| it.bits & 0xff)
    };
    let [b0, a0] = [&example.b0, &example.a0].map(|it| it.clone().unwrap());
    assert_eq!(b0.location, Location::Lds { address: 0x21, epoch: 0 });
    assert_eq!([b0.bits, a0.bits], [given(2), given(3)]);
    question.replay = Some(example.state.parse().unwrap());
    assert_eq!(session().pair(&question).unwrap().verdict, Verdict::Refuted);
}

#[test]
fn reasons_have_kinds() {
    let mut settings = Settings::default();
    settings.budget = 1000;
    let kind = |report: Result<Report>| report.unwrap().reasons[0].kind;
    assert_eq!(kind(Session::new(settings.clone()).unwrap().pair(&hard())), ReasonKind::Solver);
    let unmodelled = PairQuestion::new("s_rfe_i64 s[0:1]", "v_nop");
    assert_eq!(kind(session().pair(&unmodelled)), ReasonKind::Unmodelled);
    settings.time_limit = Duration::from_nanos(1);
    let objects = ObjectQuestion::new(twin("b0"), twin("good-inline"));
    assert_eq!(kind(Session::new(settings).unwrap().object(&objects)), ReasonKind::Limit);
}

#[test]
fn dead_state_prints_as_it_parses() {
    let dead: Dead = "v3,v4,v5,v9,s104,s105,vcc,m0,exec_lo,scc,scratch".parse().unwrap();
    assert!(dead.to_string().starts_with("v3-v5,v9,s104-s105,vcc_lo,vcc_hi,"), "{dead}");
    assert_eq!(dead.to_string().parse(), Ok(dead));
}

#[test]
fn cancelling_stops_what_runs_and_nothing_later() {
    let session = session();
    let report = cancelled(&session, || session.pair(&hard())).unwrap();
    assert_eq!(
        (report.verdict, report.reasons[0].kind),
        (Verdict::Undecided, ReasonKind::Cancelled)
    );

    let mut endless = RowsRun::new("again: s_branch again", vec![[0; 4]]);
    endless.emulation.step_limit = u64::MAX;
    let error = cancelled(&session, || session.run_rows(&endless)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);

    // The answer that z3 was cut short on is not remembered.
    let rule = RuleQuestion::new("fp8_e5m3_pack").unwrap();
    assert_eq!(cancelled(&session, || session.rule(&rule)).unwrap().verdict, Verdict::Undecided);
    session.cancel();
    assert_eq!(session.rule(&rule).unwrap().verdict, Verdict::Proved);
}

#[test]
fn threads_share_a_session() {
    let (session, b0) = (session(), twin("b0"));
    std::thread::scope(|scope| {
        for (a0, verdict) in
            [("good-inline", Verdict::Proved), ("bad-ds-offset", Verdict::Refuted)].repeat(3)
        {
            let (session, question) = (&session, ObjectQuestion::new(&b0[..], twin(a0)));
            scope.spawn(move || assert_eq!(session.object(&question).unwrap().verdict, verdict));
        }
    });
}

#[test]
fn the_process_is_left_as_it_was() {
    let caught = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        // The C library keeps signals from 32 up for its threads.
        u64::from_str_radix(mask.trim(), 16).unwrap() & 0x7fff_ffff
    };
    let (before, session) = (caught(), session());
    let mut rule = RuleQuestion::new("fp8_e5m3_unpack").unwrap();
    rule.shape = Some("D=v4 X=v6 BYTE=0".into());
    assert_eq!(session.rule(&rule).unwrap().verdict, Verdict::Proved);
    assert_eq!(session.scan(&ScanQuestion::new([twin("b0")])).unwrap().verdict, Verdict::Refuted);

    // The crates underneath keep off the global pool too.
    use rjcheck_equivalence::{Checker, Coverage, Options, Rule, program};
    let (b0, a0, checker) = (twin("b0"), twin("good-inline"), Checker::new(Options::default()));
    let validator = program::Validator::new(Options::default());
    rjcheck_corpus::validation::validate(&validator, &b0, &a0, &Default::default()).unwrap();
    let object = rjcheck_corpus::code_object::CodeObject::parse(&b0).unwrap();
    program::scan(&object.image, &Default::default(), None).unwrap();
    let unpack = Rule::bundled().iter().find(|it| it.name() == "fp8_e5m3_unpack").unwrap();
    checker.check(&unpack.shape("D=v4 X=v6 BYTE=0").unwrap().pair().unwrap()).unwrap();
    assert!(checker.sweep(&()).unwrap().obligations > 0);
    checker.check_rule(unpack, Coverage::EachClass, &()).unwrap();

    assert_eq!(caught(), before);
    rayon::ThreadPoolBuilder::new().build_global().unwrap();
}

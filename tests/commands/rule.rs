use super::*;

#[test]
fn every_bundled_rule_has_the_verdict_that_it_declares() {
    let ran = rjcheck(&["rule", "--all", "--json"]);
    let (report, listed) = (ran.json(), rjcheck(&["rule", "--list"]).out);
    let rules = report["rules"].as_array().unwrap();
    let surprises: Vec<_> = rules
        .iter()
        .filter(|rule| rule["verdict"] != rule["expected"])
        .map(|rule| &rule["name"])
        .collect();
    assert!(ran.status == 0 && surprises.is_empty(), "{surprises:?}");
    assert_eq!(rules.len(), listed.lines().count());

    let rule = |name: &str| rules.iter().find(|rule| rule["name"] == name).unwrap();
    let split = rule("wmma_split_f16");
    assert!(split["assumptions"].as_array().unwrap().contains(&"wmma-shared-arithmetic".into()));
    assert_eq!(
        (&split["relaxations"][0], &split["preconditions"][0]),
        (&"nan-payload".into(), &"denorm16=3".into())
    );
    assert!(
        !rule("wmma_split_fp4")["assumptions"]
            .as_array()
            .unwrap()
            .contains(&"wmma-accumulation".into())
    );
    assert!(
        rule("wmma_split_f16_two_k64")["equal_over_reals"]["largest_ulps_seen"].as_u64() > Some(0)
    );
    assert_eq!(rule("barrier_signal_isfirst_drop_scc")["findings"][0]["message"], "scc differs");
    assert_eq!(rule("wmma_split_f16_any_mode")["holds_under"], "denorm16=3");
    assert_eq!(rule("fp8_e5m3_unpack_any_mode")["holds_under"], "denorm16=1|3");
    for command in rules.iter().filter_map(|rule| rule["findings"][0]["reproduce"].as_str()) {
        assert_eq!(shell(command).status, 1, "{command}");
    }
}

#[test]
fn a_rule_exits_with_its_own_verdict() {
    assert_eq!(rjcheck(&["rule", "barrier_signal_isfirst"]).status, 0);
    assert_eq!(
        rjcheck(&["rule", "barrier_signal_isfirst", "barrier_signal_isfirst_drop_scc"]).status,
        1
    );
    assert_eq!(
        rjcheck(&["rule", "barrier_signal_isfirst", "--model", "barrier-isfirst=every-id"]).status,
        1
    );
    assert_eq!(rjcheck(&["rule", "s_clause", "--exhaustive", "--max-shapes", "5"]).status, 3);
    let swept = rjcheck(&["rule", "fp8_e5m3_unpack", "--exhaustive", "--json"]);
    assert!(swept.status == 0 && swept.json()["sweep"]["inputs"].as_u64() >= Some(1024));
    let unknown = rjcheck(&["rule", "wmma_split_f61"]);
    assert!(unknown.status == 2 && unknown.err.contains("did you mean `wmma_split_f16`"));
}

#[test]
fn a_users_rule_loads_from_a_path_and_its_errors_have_a_place() {
    let folder = tempfile::tempdir().unwrap();
    let (path, example) = (
        folder.path().join("mine.rule"),
        blocks(include_str!("../../docs/rules.md"), "```rule\n")[0],
    );
    let check = |text: &str| {
        std::fs::write(&path, text).unwrap();
        rjcheck(&["rule", path.to_str().unwrap()])
    };
    assert!(check(example).out.starts_with("PROVED mine\n"));
    let line = example.lines().position(|line| line.contains("s_wait_dscnt")).unwrap() + 1;
    let ran = check(&example.replace("s_wait_dscnt", "s_wait_dscount"));
    assert!(ran.status == 2 && ran.err.contains(&format!("mine.rule:{line}:3")), "{}", ran.err);
}

#[test]
fn each_witness_in_the_findings_replays() {
    let page = include_str!("../../docs/findings.md");
    let script = blocks(page, "```sh\n").concat().replace("\\\n", "");
    let commands: Vec<_> = script.lines().filter(|line| !line.starts_with('#')).collect();
    assert!(commands.len() >= 10);
    for command in commands {
        let ran = shell(command);
        assert_eq!(ran.status, 1, "{command}: {}{}", ran.out, ran.err);
    }
}

#[test]
fn scan_names_a_rule_only_for_a_shape_that_it_accepts() {
    let folder = tempfile::tempdir().unwrap();
    let object = "tests/objects/twins/hip_lds/b0.hsaco";
    let named = |condition: &str| {
        let path = folder.path().join("mine.rule");
        let code = "ds_store_2addr_b32 {ADDR}, {X}, {Y} offset0:{FIRST} offset1:{SECOND}";
        let operands =
            "operand ADDR vgpr\noperand X vgpr\noperand Y vgpr\nnumber FIRST\nnumber SECOND";
        std::fs::write(
            &path,
            format!("rjcheck-rule 1\n{operands}\nwhere {condition}\nb0:\n{code}\na0:\n"),
        )
        .unwrap();
        rjcheck(&["scan", object, "--rule", path.to_str().unwrap()]).out.contains("rule mine")
    };
    assert!(named("SECOND == 33") && !named("SECOND == 33 && FIRST == 1"));
}

#[test]
fn a_shape_that_the_first_release_printed_is_still_read() {
    let shape = |rule, shape| {
        let report = rjcheck(&["rule", rule, "--shape", shape, "--json"]).json();
        assert_eq!(report["verdict"], "proved", "{report}");
        report["shape"].as_str().unwrap().to_owned()
    };
    let split = shape(
        "wmma_scale_m32",
        "SF=E8 D=v[4:19] A=v[22:37] B=v[40:47] C=v[50:65] SA=v67 SB=v69 NEG_ABS=1 ROW_A=0 ROW_B=0 REUSE=0",
    );
    assert!(split.contains("NEG=1 ABS=1") && split.contains("REUSE_A=0 REUSE_B=0"), "{split}");
    let widened =
        shape("tensor_load_to_lds", "GROUPS=2 G0=s[4:7] G1=s[12:19] G2=unused G3=unused SCOPE=0");
    assert!(widened.contains("HINT=0 NV=0"), "{widened}");
    assert_eq!(rjcheck(&["rule", "fp8_e5m3_unpack", "--shape", "D=v4 X=v6 BITE=1"]).status, 2);
}

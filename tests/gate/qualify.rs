//! `rjcheck qualify`.

use rjcheck_corpus::container::files_under;
use serde_json::Value;

use crate::world::{Output, World, assert_has, finish};

fn qualify(form: &str, fault: &str, status: i32) -> Output {
    let line = format!("qualify {form} --json --translator 'rj_dbt_translate --fault {fault}'");
    World::new().run(&line, status)
}

/// The status, first destination register and address register of each DS load.
fn loads(output: &Output) -> Vec<(Value, u16, u16)> {
    let load = |(name, object): (String, Value)| {
        let (_, operands) = name.split_once("v[").unwrap();
        let mut numbers =
            operands.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        (object["status"].clone(), numbers.next().unwrap(), numbers.nth(1).unwrap())
    };
    output.objects().into_iter().map(load).collect()
}

crate::tests! {
    fn a_translator_that_is_wrong_only_on_overlap_is_caught() {
        let loads = loads(&qualify("ds_load_2addr_b32", "overlap", 1));
        assert!(loads.iter().any(|(status, ..)| status == "proved"));
        for (status, first, address) in loads {
            assert_eq!(status, if first == address { "refuted" } else { "proved" });
        }
    }

    fn a_translator_that_is_wrong_only_across_v255_is_caught() {
        let loads = loads(&qualify("ds_load_2addr_b64", "bank", 1));
        assert!(loads.iter().any(|(status, first, _)| status == "refuted" && *first == 254));
        for (status, first, _) in loads {
            assert_eq!(status, if first % 256 == 254 { "refuted" } else { "proved" });
        }
    }

    fn a_refusal_is_safe_and_hides_no_other_shape() {
        let output = qualify("ds_load_2addr_b32", "shy", 0);
        assert_has(&output.stdout, &["refused", "sgpr_pressure", "vgpr_pressure"]);
        for (status, first, address) in loads(&output) {
            assert_eq!(status, if first == address { "refused" } else { "proved" });
        }
    }

    fn proving_nothing_is_undecided() {
        let world = World::new();
        world.write("new.rule", "rjcheck-rule 1\nb0:\n  v_mov_b32 v1, v2\na0:\n  v_mov_b32 v1, v2\n");
        for (fault, status) in [("refuse", "refused"), ("crash", "failed")] {
            let line = format!("qualify new.rule --json --translator 'rj_dbt_translate --fault {fault}'");
            let output = world.run(&line, 3);
            assert_eq!(output.json()["verdict"], "undecided");
            assert_eq!(output.json()["summary"]["statuses"][status], 5);
        }
        assert_has(world.run("qualify ds_2adr --emit out", 2).stderr, &["`ds_2addr`"]);
        let refused = "qualify new.rule --translator 'rj_dbt_translate --fault refuse' --verdicts v";
        world.run(refused, 3);
        world.run("corpus merge v", 3);
        world.write("none.rule", "rjcheck-rule 1\nwhere 0\nb0:\n  v_absent\na0:\n");
        assert_has(world.run("qualify none.rule --emit out", 2).stderr, &["in no shape"]);
    }

    fn a_mnemonic_without_a_rule_gets_its_shapes_from_the_table() {
        let world = World::new();
        let listed = |form: &str| world.run(&format!("qualify {form} --emit out"), 0).stdout;
        assert_has(listed("v_add_f16"), &[
            "_e32 v4, s4,", "_e64 v4, neg(abs(", "v1023", " clamp", " div:2", ".h,", "dpp8:",
            "row_shl:15",
        ]);
        assert_has(listed("global_atomic_add_u32"), &[", off", ", s[", "RETURN", "offset:-1", "SCOPE_SYS"]);

        for (name, object) in qualify("v_swap_b32", "swap", 1).objects() {
            let (_, operands) = name.split_once("v_swap_b32 ").unwrap();
            let (first, second) = operands.split_once(", ").unwrap();
            assert_eq!(object["status"], if first == second { "refuted" } else { "proved" }, "{name}");
        }
        let copied = world.run("qualify s_not_b32 --translator rj_dbt_translate", 0).stdout;
        assert_has(copied, &["Nothing was rewritten"]);
    }

    fn a_rule_brings_its_dpp_forms() {
        for form in ["fp8_e5m3_unpack", "fp8_e5m3_unpack_dpp", "v_cvt_f32_fp8"] {
            let listed = World::new().run(&format!("qualify {form} --emit out"), 0).stdout;
            assert_has(listed, &["clamp dpp8:", "clamp row_shl:1"]);
        }
    }

    /// The pressure must be real: what is live across the form shows in the kernel's stores.
    fn llvm_reads_the_emitted_objects() {
        let world = World::new();
        let listed = world.run("qualify ds_load_2addr_b64 --emit out", 0).stdout;
        assert_eq!(files_under(&world.path("out")).unwrap().len(), listed.lines().count());
        let file = "out/shape0001_full_pressure.hsaco";
        let elf = finish(world.command("llvm-readelf-22").args(["--all", file]), 0);
        assert_eq!(elf.stderr, "");
        assert_has(elf.stdout, &["DYN (", "0x549, gfx1250", "(HASH)", ".vgpr_count:     256"]);
        let code = finish(world.command("llvm-objdump-22").args(["-D", "-j.text", "-j.rodata", file]), 0).stdout;
        assert!(!code.contains(".long") && !code.contains("unknown"), "{code}");
        assert_has(&code, &[".amdhsa_next_free_vgpr 256", ".amdhsa_wavefront_size32 1"]);
        let (_, after) = code.split_once("ds_load_2addr_b64").unwrap();
        (0..256).for_each(|n| assert_has(after, &[&format!("global_store_addtid_b32 v{n},")]));
        (4..106).for_each(|n| assert_has(after, &[&format!(", s{n} ")]));
    }
}

//! The report formats.

use serde_json::json;

use crate::world::{LOAD, WMMA, World, assert_has, object};

/// Markup of every format, a terminal escape and a line break.
const AWKWARD: &str = "<script>x</script> ]]> & \" ``` @team | \x1b[2J\n::error::x";

crate::tests! {
    fn names_and_translator_output_stay_text() {
        let world = World::with_folder(&["good"]);
        world.write("corpus/<b>`1`.hsaco", object(&format!("offset_{AWKWARD}"), LOAD));
        world.write("corpus/2.hsaco", object(&format!("refuse_{AWKWARD}"), LOAD));
        let line = "corpus check corpus --translator rj_dbt_translate --junit x --markdown m --html h";
        let text = world.run(line, 1).stdout;
        let [xml, markdown, html] = ["x", "m", "h"].map(|name| world.read(name));
        assert!([&text, &xml, &markdown, &html].iter().all(|report| !report.contains('\x1b')));
        assert!(text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");

        assert!(!html.contains("<script") && !html.contains("<b>"));
        assert_has(&html, &["&lt;script&gt;x&lt;/script&gt;"]);

        let xml = roxmltree::Document::parse(&xml).unwrap();
        let elements = |name| xml.descendants().filter(move |node| node.has_tag_name(name));
        assert_eq!((elements("testcase").count(), elements("failure").count()), (3, 2));
        assert!(elements("failure").all(|node| node.text().unwrap().contains("</script> ]]> &")));

        use pulldown_cmark::{Event, Parser, Tag, TagEnd};
        let (mut in_block, mut quoted) = (false, 0);
        for event in Parser::new(&markdown) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_block = true,
                Event::End(TagEnd::CodeBlock) => in_block = false,
                Event::Html(_) | Event::InlineHtml(_) => panic!("{markdown}"),
                Event::Text(text) if !in_block => assert!(!text.contains("@team"), "{markdown}"),
                Event::Text(text) | Event::Code(text) => quoted += text.matches("@team").count(),
                _ => {}
            }
        }
        assert!(quoted >= 2, "{markdown}");
        assert_eq!(world.check("", "", 1).json()["findings"][0]["kernel"], format!("offset_{AWKWARD}"));
    }

    fn every_command_spells_out_control_characters() {
        let (world, name) = (World::new(), "k\x1b[2J\u{9b}\u{202e}\r");
        world.write(&format!("corpus/{name}.hsaco"), object(name, LOAD));
        world.write(&format!("{name}.s"), format!("s_nop 0 {name}"));
        let file = format!("'corpus/{name}.hsaco'");
        for line in [
            "scan corpus".to_owned(),
            "scan corpus --all".to_owned(),
            "scan corpus --list".to_owned(),
            "scan corpus --json".to_owned(),
            "scan corpus --kernel absent".to_owned(),
            "corpus check corpus --outputs corpus".to_owned(),
            "corpus check corpus --outputs corpus --json".to_owned(),
            format!("object {file} {file}"),
            format!("run {file} --kernel k --workgroup 1"),
            format!("pair '{name}.s' '{name}.s'"),
            format!("rule '{name}'"),
            format!("scan '--{name}'"),
        ] {
            let output = world.rjcheck(&line).env("CLICOLOR_FORCE", "1").output().unwrap();
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(["\x1b[2J", "\u{9b}", "\u{202e}", "\r"].iter().all(|it| !said.contains(it)), "{line:?}: {said:?}");
            assert!(said.contains("202e"), "{line:?}: {said}");
        }
    }

    fn one_cause_is_shown_once_with_its_true_count_and_values_come_first() {
        let (world, symbol) = (World::new(), format!("_ZN2ns4gemmINS_600{}EEEvPf", "a".repeat(600)));
        let b0 = format!("{}v_mul_lo_u32 v1, 3, v0\nglobal_store_b32 v2, v1, s[0:1]", "s_clause 0\ns_load_b32 s4, s[0:1]\ns_wait_kmcnt 0\n".repeat(30));
        world.write("corpus/k.hsaco", object(&symbol, &b0));
        world.write("out/k.hsaco", object(&symbol, &b0.replace("3, v0", "4, v0")));
        let object = "object corpus/k.hsaco out/k.hsaco";
        for line in [object, "corpus check corpus --outputs out", "scan out"] {
            let text = world.run(line, 1).stdout;
            assert_has(&text, &["30 times in 1 kernel of 1 object", "ns::gemm<...> #"]);
            assert!(text.lines().count() < 40 && !text.contains("aaaa"), "{text}");
            assert!(line == "scan out" || text.split("hazard").next().unwrap().contains("A0 ends"), "{text}");
            assert_eq!(world.run(&format!("{line} --json"), 1).json()["findings"][0]["kernel"], symbol);
        }
        for line in [object, "scan out"] {
            assert_eq!(world.run(&format!("{line} --all"), 1).stdout.matches("  hazard ").count(), 30);
            world.run(&format!("{line} --kernel ns::gemm"), 1);
        }
        world.write("out/other.hsaco", crate::world::object("gemm_plain", "v_nop"));
        assert_has(world.run("scan out --kernel gemm", 2).stderr, &["part of 2 kernel names"]);
        world.write("out/z.hsaco", crate::world::object("gemm", "v_nop"));
        assert_has(world.run("scan out --kernel gemm", 0).stdout, &["1 object, 1 kernel"]);
    }

    fn what_b0_does_too_is_kept_apart_and_fails_nothing() {
        let world = World::new();
        let early = "global_load_b32 v1, v0, s[0:1]\nglobal_store_b32 v2, v1, s[0:1]";
        world.write("corpus/k.hsaco", object("k", early));
        let line = "corpus check corpus --outputs corpus --cache cache";
        let text = world.run(&format!("{line} --markdown m --html h"), 0).stdout;
        let object = world.run("object corpus/k.hsaco corpus/k.hsaco", 0).stdout;
        for report in [text, object, world.read("m"), world.read("h")] {
            assert_has(report, &["Warnings: B0 does this too"]);
        }
        let report = world.run(&format!("{line} --json"), 0).json();
        assert_eq!((&report["findings"], &report["warnings"][0]["kind"]), (&json!([]), &json!("hazard")));
        assert_eq!(report["summary"]["kernels"]["proved"], 1);
        let rushed = world.run("object corpus/k.hsaco corpus/k.hsaco --time-limit 1e-9", 3).stdout;
        assert_has(rushed, &["  undecided the time limit"]);
    }

    fn errors_are_json_under_that_flag() {
        let world = World::new();
        for line in ["scan absent", "object absent absent", "pair absent absent", "run absent absent",
            "rule absent", "corpus check absent --outputs .", "corpus merge absent", "scan --absent"] {
            let report = world.run(&format!("{line} --json"), 2).json();
            assert_eq!(report["schema"], 1);
            assert_has(&report["error"], &["absent"]);
        }
    }

    fn measured_assumptions_are_shown_and_survive_a_merge() {
        let world = World::with_folder(&["good"]);
        let assumed = world.check("", "", 0).json()["assumptions"][0].as_str().unwrap().to_owned();
        let measurement = |fact: &str| json!({"fact": fact, "reading": "default", "stepping": "a0", "settled": true});
        let measurements = [measurement(&assumed), measurement("e5m3-negative")];
        let model = json!({"format": "rjcheck-model", "version": 1, "measurements": measurements});
        world.write("model.json", model.to_string());
        let report = world.check("", "--model model.json --verdicts v", 0).json();
        assert_eq!(report["measured"], json!([{"assumption": assumed, "steppings": ["a0"]}]));
        let text = world.run("corpus merge v --markdown m --html h", 0).stdout;
        for report in [text, world.read("m"), world.read("h")] {
            assert_has(report, &["Measured", &format!("{assumed} on A0")]);
        }
    }

    fn the_page_groups_causes_and_draws_lanes_and_cells() {
        let world = World::with_folder(&["offset_1", "offset_2", "offset_3"]);
        world.write("corpus/k.hsaco", object("k", WMMA));
        let output = world.check("", "--html h", 1);
        assert_has(output.stderr, &["checked 4/4, 4 failing"]);
        let html = world.read("h");
        assert_eq!(html.split("Warnings").next().unwrap().matches("<details").count(), 2, "{html}");
        assert_has(&html, &["Given", "exec_lo = ", "ends with v"]);
        assert_has(&html, &["in 3 kernels of 3 objects", "ds_load_2addr_b32", "ds_load_b32"]);
        assert_has(&html, &["of 32 lanes differ", "of 256 cells differ", r#"class="differs""#]);
        assert!(!html.contains("src=") && !html.contains("href="));
    }
}

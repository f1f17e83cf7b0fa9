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
        assert_eq!(html.matches("<details").count(), 2, "{html}");
        assert_has(&html, &["in 3 objects", "ds_load_2addr_b32", "ds_load_b32"]);
        assert_has(&html, &["of 32 lanes differ", "of 256 cells differ", r#"class="differs""#]);
        assert!(!html.contains("src=") && !html.contains("href="));
    }
}

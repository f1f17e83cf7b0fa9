//! The commands of docs/gating.md and of the example workflow, run as they are written.

use serde_json::json;

use crate::world::{LOAD, World, assert_has, digest, finish, object, pins, policy, refusal};

const PAGE: &str = include_str!("../../docs/gating.md");
const WORKFLOW: &str = include_str!("../../.github/workflows/translator-gate.yml");

/// What the page expects its reader to have.
fn checkout(names: &[&str]) -> World {
    let world = World::with_extraction(names);
    std::fs::rename(world.path("corpus"), world.path("extraction")).unwrap();
    world.link_stand_in("build/tools");
    let counts =
        json!({"schema": 1, "tests": {"demo_test": {"instructions_requiring_rewrite": 1}}});
    let failures = policy("expected_failures", json!({digest("refuse"): refusal()}));
    for (name, text) in [
        ("dbt/gfx1250_b0_a0_expected_failures.json", failures),
        ("dbt/gfx1250_b0_a0_expected_rewrites.json", pins("a", json!(1))),
        ("dbt/gfx1250_20260928_package_lock.json", "{}".to_owned()),
        ("gfx1250_b0_a0_semantic_tests.json", json!({"semantics": ["demo_test"]}).to_string()),
        ("gfx1250_b0_a0_semantic_rewrites.json", counts.to_string()),
    ] {
        world.write(&format!("emulation/rocjitsu/tests/corpus/{name}"), text);
    }
    world.write("artifacts/semantics/build/bin/demo_test", object("demo", LOAD));
    world
}

/// The script of the workflow's step with this name.
fn step(name: &str) -> String {
    let (_, rest) = WORKFLOW.split_once(&format!("- name: {name}\n")).unwrap();
    let (_, script) = rest.split_once("run: |\n").unwrap();
    script.lines().map_while(|line| line.strip_prefix("          ")).collect::<Vec<_>>().join("\n")
}

crate::tests! {
    fn the_page_runs() {
        let world = checkout(&["a", "b", "c", "d", "e", "refuse"]);
        let blocks = PAGE.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let mut bash = world.command("bash");
        bash.args(["-euc", &blocks.collect::<String>()]).env("SDK_VERSION", "7.1.0");
        bash.envs([("SOURCE_COMMIT", "a".repeat(40)), ("CORPUS_COMMIT", "b".repeat(40))]);
        assert_has(finish(&mut bash, 0).stdout, &["rjcheck qualify: passed", "5 proved, 1 excluded"]);
        assert_has(world.read("comparison.md"), &["No output changed"]);
        assert_has(world.read("report.html"), &["rjcheck corpus: passed"]);
    }

    fn the_walkthrough_shows_what_the_commands_print() {
        let blocks = PAGE.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let (commands, shown): (Vec<_>, Vec<_>) =
            blocks.flat_map(str::lines).filter(|&line| line != "...").partition(|line| line.starts_with("$ "));
        let script: Vec<_> = commands.iter().map(|line| &line[2..]).collect();
        let mend = "sed -i 's/ offset:8//' sites/site-1/a0.s";
        let script = [&script[..], &[mend, script[script.len() - 1]]].concat().join("\n");
        let world = World::new();
        let mut bash = world.command("bash");
        let printed = finish(bash.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-c", &script]), 0).stdout;
        let mut rest = printed.lines();
        for line in shown {
            assert!(rest.any(|it| it == line), "{line}\nis not in\n{printed}");
        }
    }

    /// The first run has no baseline and fails on the miscompiled object. The second ratchets.
    fn the_workflow_runs() {
        let world = checkout(&["a", "b", "c", "offset", "refuse"]);
        world.link_stand_in("tools");
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rjcheck"), world.path("tools/rjcheck")).unwrap();
        let run = |name: &str, shard: u8, status| {
            let mut bash = world.command("bash");
            bash.args(["-ec", &step(name)]).env("SHARD", shard.to_string()).env("SHARDS", "4");
            bash.env("POLICY", "emulation/rocjitsu/tests/corpus/dbt");
            finish(bash.env("GITHUB_STEP_SUMMARY", "summary.md"), status);
        };
        for status in [1, 0] {
            (1..=4).for_each(|shard| run("Check this shard", shard, 0));
            run("Merge the shards", 0, status);
        }
        assert_has(world.read("summary.md"), &["passed", "1 unproved as in the baseline"]);
    }
}

//! What a newcomer meets: help, completions, colour and the first page of the docs.

use super::*;

/// Each command, as its words, with its help.
fn helps(words: &[&str]) -> Vec<(String, String)> {
    let help = rjcheck(&[words, &["--help"]].concat()).out;
    let listed = help.split_once("Commands:\n").map_or("", |(_, rest)| rest);
    let names = listed.lines().map_while(|line| line.split_whitespace().next());
    let inner =
        names.filter(|&name| name != "help").flat_map(|name| helps(&[words, &[name]].concat()));
    inner.chain([(words.join(" "), help.clone())]).collect()
}

/// A panic may be in another thread, or in a command that is not the last of its line.
fn ends_in_order(ran: &Ran) -> bool {
    ran.status <= 3 && !ran.err.contains("panicked at")
}

#[test]
fn every_command_has_an_example_that_it_accepts() {
    let helps = helps(&[]);
    assert!(helps.len() > 15);
    for (command, help) in helps {
        let examples =
            help.split_once("\nExample").map_or("", |(_, rest)| rest).replace("\\\n", "");
        let own = format!("rjcheck {command}");
        let lines: Vec<_> = examples.lines().filter(|line| line.trim().starts_with(&own)).collect();
        assert!(!lines.is_empty(), "`{own}` has no example");
        // The files that it names are missing, but its usage is right.
        let empty = tempfile::tempdir().unwrap();
        for line in lines.into_iter().filter_map(|line| line.split(" > ").next()) {
            let ran = shell(&format!("cd '{}'; {line}", empty.path().display()));
            assert!(!ran.err.contains("For more information"), "{line}: {}", ran.err);
            assert!(ends_in_order(&ran), "{line}: status {}, {}", ran.status, ran.err);
        }
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let script = rjcheck(&["completions", "bash"]).out;
    let complete = |words: &[&str]| {
        let (line, last) = (words.join(" "), words.len() - 1);
        let ask = format!(
            "{script}\nCOMP_WORDS=({line}) COMP_CWORD={last}\n_rjcheck rjcheck {} {}\necho ${{COMPREPLY[@]}}",
            words[last],
            words[last - 1],
        );
        finish(&mut Command::new("bash"), ask.as_bytes()).out
    };
    assert_eq!(complete(&["rjcheck", "qua"]), "qualify\n");
    assert_eq!(complete(&["rjcheck", "rule", "--exh"]), "--exhaustive\n");
}

#[test]
fn colour_is_for_a_terminal_without_no_color() {
    let rule = format!("'{}' rule s_clause", env!("CARGO_BIN_EXE_rjcheck"));
    let on_terminal = |settings: &[&str]| {
        let mut env = Command::new("env");
        env.args(["-u", "NO_COLOR", "-u", "CLICOLOR", "TERM=xterm"]).args(settings);
        finish(env.args(["script", "-qec", &rule, "/dev/null"]), b"").out
    };
    assert!(on_terminal(&[]).contains("\x1b[32mPROVED"));
    assert!(on_terminal(&["NO_COLOR=1"]).contains("PROVED s_clause"));
    assert!(!rjcheck(&["rule", "s_clause"]).out.contains('\x1b'));
}

#[test]
fn getting_started_shows_what_the_commands_print() {
    let sessions = [include_str!("../../README.md"), include_str!("../../docs/getting-started.md")]
        .map(|page| blocks(page, "```console\n"))
        .concat();
    assert!(sessions.len() >= 4);
    for session in sessions {
        let commands: Vec<_> = session.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
        let ran = shell(&commands.join("\n"));
        assert!(ends_in_order(&ran), "{session}: status {}, {}", ran.status, ran.err);
        let printed = ran.out;
        let mut rest = printed.lines();
        for shown in session.lines().filter(|&line| !line.starts_with("$ ") && line != "...") {
            assert!(rest.any(|line| line == shown), "{shown}\nis not in\n{printed}");
        }
    }
}

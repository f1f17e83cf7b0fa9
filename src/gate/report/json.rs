//! `--json`: one object, whose lists are written as they are read.

use std::io::{self, Write};

use rjcheck_corpus::gate::{Kind, Record};
use serde_json::{Value, json};

use super::Run;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let summary = &run.verdicts.summary;
    let head = [
        ("verdict", json!(summary.verdict())),
        ("passed", json!(run.passed())),
        ("assumptions", json!(summary.assumptions)),
        ("measured", crate::measured::entries(run.measured())),
        ("relaxations", json!(summary.relaxations)),
        ("shard", json!(run.verdicts.shard())),
        ("summary", json!(summary)),
    ];
    write!(out, r#"{{"schema":{}"#, crate::json::SCHEMA)?;
    head.iter().try_for_each(|(key, value)| write!(out, r#","{key}":{value}"#))?;
    list(run, out, "findings", |record| findings(record, false))?;
    list(run, out, "undecided", |record| findings(record, true))?;
    list(run, out, "objects", |record| {
        vec![json!({
            "name": record.name,
            "input": record.input,
            "output": record.output,
            "status": record.status,
            "passed": record.passes(),
            "tolerated": record.tolerated,
            "note": record.note,
            "breaches": record.breaches,
            "rewrites": record.evidence.as_ref().map(|evidence| evidence.rewrites),
        })]
    })?;
    writeln!(out, "}}")
}

fn findings(record: &Record, undecided: bool) -> Vec<Value> {
    let wanted = record.findings().iter().filter(|f| (f.kind == Kind::Undecided) == undecided);
    let entry = |finding| {
        let mut entry = json!(finding);
        entry["object"] = json!(record.name);
        entry
    };
    wanted.map(entry).collect()
}

fn list(
    run: &Run,
    out: &mut dyn Write,
    key: &str,
    entries: impl Fn(&Record) -> Vec<Value>,
) -> io::Result<()> {
    write!(out, r#","{key}":["#)?;
    let mut separator = "";
    run.each(|record| {
        let mut write = |entry| write!(out, "{}{entry}", std::mem::replace(&mut separator, ","));
        entries(&record).into_iter().try_for_each(&mut write)
    })?;
    write!(out, "]")
}

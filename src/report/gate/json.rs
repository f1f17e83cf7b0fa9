//! `--json`: one object, whose lists are written as they are read.

use std::io::{self, Write};

use rjcheck_corpus::gate::{Finding, Kind, Record};
use serde_json::{Value, json};

use super::Run;
use crate::report::terminal::visible_json;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let summary = &run.verdicts.summary;
    let head = [
        ("verdict", json!(summary.verdict())),
        ("passed", json!(run.passed())),
        ("assumptions", json!(summary.assumptions)),
        ("measured", crate::report::measured::entries(run.measured())),
        ("relaxations", json!(summary.relaxations)),
        ("shard", json!(run.verdicts.shard())),
        ("summary", json!(summary)),
        ("departed", json!(run.verdicts.departed())),
    ];
    write!(out, r#"{{"schema":{}"#, crate::report::json::SCHEMA)?;
    for (key, value) in head {
        write!(out, r#","{key}":{}"#, visible_json(&value.to_string()))?;
    }
    list(run, out, "findings", |record| findings(record, false))?;
    list(run, out, "undecided", |record| findings(record, true))?;
    list(run, out, "warnings", |record| {
        record.warnings().iter().map(|it| entry(record, it)).collect()
    })?;
    list(run, out, "objects", |record| {
        vec![json!({
            "name": record.name,
            "input": record.input,
            "output": record.output,
            "status": record.status,
            "passed": record.passes(),
            "tolerated": record.tolerated,
            "proved_before": record.proved_before,
            "checker_changed": record.checker_changed,
            "kernels": record.evidence.as_ref().map(|evidence| evidence.kernels),
            "partly_compared": record.partly_compared(),
            "note": record.note,
            "breaches": record.breaches,
            "rewrites": record.evidence.as_ref().map(|evidence| evidence.rewrites),
        })]
    })?;
    writeln!(out, "}}")
}

fn findings(record: &Record, undecided: bool) -> Vec<Value> {
    let wanted = record.findings().iter().filter(|f| (f.kind == Kind::Undecided) == undecided);
    wanted.map(|finding| entry(record, finding)).collect()
}

fn entry(record: &Record, finding: &Finding) -> Value {
    let mut entry = json!(finding);
    (entry["object"], entry["id"]) = (json!(record.name), json!(finding.id(record.input)));
    (entry["known"], entry["local"]) = (json!(finding.known), json!(finding.local));
    entry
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
        let mut write = |entry: Value| {
            let entry = visible_json(&entry.to_string());
            write!(out, "{}{entry}", std::mem::replace(&mut separator, ","))
        };
        entries(&record).into_iter().try_for_each(&mut write)
    })?;
    write!(out, "]")
}

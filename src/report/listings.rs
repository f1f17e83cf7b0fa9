//! The JSON of the commands that list, write or run something, and so have no verdict.

use super::json::document;
use crate::{ObjectHeader, Ran, RowsRun, ScanDetails};
use rjcheck_corpus::probe::{Conclusion, Probe};
use rjcheck_corpus::rows::FIRST_OUTPUT;
use rjcheck_equivalence::Rule;
use rjcheck_semantics::hwreg::{DENORM_16, DENORM_32, FP16_OVFL, Field, ROUND_16, ROUND_32};
use rjcheck_semantics::word::Word;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};

fn list(key: &str, entries: impl Iterator<Item = Value>) -> String {
    document(&json!({ key: entries.collect::<Value>() }))
}

pub fn rules(rules: &[Rule]) -> String {
    let entry =
        |it: &Rule| json!({ "name": it.name(), "expected": it.expected(), "about": it.about() });
    list("rules", rules.iter().map(entry))
}

/// For `scan --list`.
pub fn objects(headers: &[ObjectHeader], details: &ScanDetails) -> String {
    let mut object = json!({ "objects": headers, "unread": details.unread });
    details.bad_input().into_iter().for_each(|message| object["error"] = message.into());
    document(&object)
}

/// For `qualify --emit`: each file, and the instruction in it.
pub fn emitted(objects: &[(PathBuf, String)]) -> String {
    let entry =
        |(path, form): &(PathBuf, _)| json!({ "path": path.to_string_lossy(), "form": form });
    list("objects", objects.iter().map(entry))
}

/// An assumption, and what its probe can tell.
#[derive(Serialize)]
pub struct Probed {
    pub name: &'static str,
    pub steppings: Vec<String>,
    pub scope: String,
    pub settles: bool,
}

pub fn probes(probes: &[Probed]) -> String {
    list("probes", probes.iter().map(|probe| json!(probe)))
}

/// Each is in a folder of its name under `out`.
pub fn written_probes(probes: &[Probe], out: &Path) -> String {
    let entry = |probe: &Probe| {
        let readings: Vec<_> = probe.predictions.iter().map(|it| &it.reading).collect();
        let folder = out.join(&probe.name);
        json!({ "name": probe.name, "folder": folder.to_string_lossy(), "readings": readings })
    };
    list("probes", probes.iter().map(entry))
}

/// For `probe read`, with an account of each reading and the files that were written.
pub fn conclusion(
    probe: &Probe,
    conclusion: &Conclusion,
    readings: &[String],
    written: &[String],
) -> String {
    document(&json!({
        "probe": probe.name,
        "follows": conclusion.followed.first(),
        "readings": readings,
        "measurement": conclusion.measurement,
        "written": written,
    }))
}

/// What a run of rows gives back as it was asked, in the JSON of the hardware harness that it mimics.
pub struct Echo<'a> {
    pub body: &'a str,
    pub outs: usize,
    pub ieee: Option<u32>,
    pub dx10_clamp: Option<u32>,
    pub is_coarse: bool,
}

/// `differences` are those from pinned rows, if there are any to compare with.
pub fn rows(run: &RowsRun, ran: &Ran, echo: &Echo, differences: Option<&[String]>) -> String {
    let field = |field: Field| field.of(Word(run.mode)).0;
    let rows = run.rows.iter().zip(&ran.rows);
    let rows = rows.map(|(input, output)| json!({ "input": input, "output": output[..echo.outs] }));
    let registers = (FIRST_OUTPUT..).take(echo.outs).map(|vgpr| format!("v{vgpr}"));
    let more = json!({
        "schema_version": 1,
        "assembly_target": "gfx1250",
        "wave_size": 32,
        "floating_point_modes": {
            "ieee": echo.ieee, "dx10_clamp": echo.dx10_clamp,
            "denorm32": field(DENORM_32), "denorm16": field(DENORM_16),
            "round32": field(ROUND_32), "round16": field(ROUND_16), "fp16_overflow": field(FP16_OVFL),
        },
        "lds_bytes": run.resources().lds_bytes,
        "memory": if echo.is_coarse { "coarse" } else { "fine" },
        "body": echo.body,
        "extra_bytes": run.extra.len(),
        "extra_sha256": hex::encode(Sha256::digest(&run.extra)),
        "output_registers": registers.collect::<Vec<_>>(),
        "rows": rows.collect::<Vec<_>>(),
        "differences": differences,
    });
    let mut object = json!(ran);
    more.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
    document(&object)
}

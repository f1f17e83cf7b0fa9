//! Rows that others worked out. `with` says whether rocjitsu's emulator gives them too, or only a
//! model-written reading of the ISA guide.

use crate::common::Folder;
use serde::Deserialize;

#[derive(Deserialize)]
struct Vector {
    body: String,
    args: Vec<String>,
    rows: Vec<String>,
    expected: Vec<String>,
}

#[test]
fn each_vector_gives_its_rows() {
    let folder = Folder::new();
    for line in include_str!("vectors.jsonl").lines() {
        let Vector { body, args, rows, expected } = serde_json::from_str(line).unwrap();
        let command = format!("run body.s rows.txt {}", args.join(" "));
        let output =
            folder.write("body.s", &body).write("rows.txt", rows.join("\n")).rjcheck(&command).ok();
        assert_eq!(output.lines().collect::<Vec<_>>(), expected, "{body}");
    }
}

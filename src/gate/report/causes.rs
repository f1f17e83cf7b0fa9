//! Findings grouped by cause, with a few examples of each.

use std::collections::BTreeMap;
use std::io;

use rjcheck_corpus::gate::{Finding, Kind, Record, Status};

use super::{Run, one_line};

const EXAMPLES: usize = 5;
/// Further causes are counted together, which bounds a report's size.
const CAUSES: usize = 100;
const TITLE_CHARS: usize = 100;

/// Causes sort with those that fail the gate first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub passes: bool,
    pub kind: String,
    pub title: String,
}

pub struct Example {
    pub object: String,
    pub message: String,
    pub finding: Option<Finding>,
}

#[derive(Default)]
pub struct Group {
    pub occurrences: usize,
    pub objects: usize,
    /// From different objects.
    pub examples: Vec<Example>,
    last_object: String,
}

/// The first line of a message, with each number and register index blanked.
fn gist(message: &str) -> String {
    let blank = |word: &str| {
        let number = word.trim_start_matches(['v', 's']);
        let rest = number.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        match number.starts_with(|c: char| c.is_ascii_digit()) {
            true => format!("{}#{rest}", &word[..word.len() - number.len()]),
            false => word.to_owned(),
        }
    };
    let line = one_line(message.lines().next().unwrap_or_default());
    let words = line.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.map(blank).collect::<String>().chars().take(TITLE_CHARS).collect()
}

fn occurrences(record: &Record) -> Vec<(String, String, &str, Option<&Finding>)> {
    let mut found = Vec::new();
    for breach in &record.breaches {
        found.push(("policy".to_owned(), gist(breach), breach.as_str(), None));
    }
    if let Some(note) = &record.note {
        // A damaged input's note starts with its path, which is no part of the cause.
        let cause = note.rsplit_once(&format!("{}: ", record.name)).map_or(&**note, |(_, c)| c);
        let title = if record.status == Status::Waived { one_line(cause) } else { gist(cause) };
        found.push((record.status.to_string(), title, note.as_str(), None));
    }
    for finding in record.findings() {
        let title = match (finding.kind, &finding.rule, &finding.fact) {
            (Kind::Value, Some(rule), _) => format!("wrong rewrite of {}", one_line(rule)),
            (Kind::Illegal | Kind::Hazard, _, Some(fact)) => format!("breaks {}", one_line(fact)),
            _ => gist(&finding.message),
        };
        found.push((finding.kind.to_string(), title, finding.message.as_str(), Some(finding)));
    }
    found
}

/// The causes, with the most widespread first among those that fail and those that pass.
pub fn of(run: &Run) -> io::Result<Vec<(Cause, Group)>> {
    let mut groups = BTreeMap::<Cause, Group>::new();
    run.each(|record| {
        for (kind, title, message, finding) in occurrences(&record) {
            let mut cause = Cause { passes: record.passes(), kind, title };
            if groups.len() >= CAUSES && !groups.contains_key(&cause) {
                cause.title = "other causes".to_owned();
            }
            let group = groups.entry(cause).or_default();
            group.occurrences += 1;
            if group.last_object != record.name {
                group.last_object.clone_from(&record.name);
                group.objects += 1;
                if group.examples.len() < EXAMPLES {
                    let (object, message) = (record.name.clone(), message.to_owned());
                    group.examples.push(Example { object, message, finding: finding.cloned() });
                }
            }
        }
        Ok(())
    })?;
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(cause, group)| (cause.passes, std::cmp::Reverse(group.objects)));
    Ok(groups)
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_do_not_split_a_cause() {
        let gist = super::gist("v12 differs at .text+0x1c after ds_load_b32 in B0\nlane 3");
        assert_eq!(gist, "v# differs at .text+# after ds_load_b32 in B0");
    }
}

//! What the records of a run have to say, grouped by cause.

use std::io;

use rjcheck_corpus::gate::{Finding, Kind, Record, Status, gist};

use super::Run;
use crate::report::causes::{Cause, Causes, Group, Section};

fn add(causes: &mut Causes, record: &Record) {
    let name = &record.name;
    let mut remark = |section, label: String, title, message: &String| {
        let finding = Finding::new(Kind::Undecided, message.clone());
        causes.add_as((section, label, title), name, &finding, None);
    };
    for breach in &record.breaches {
        remark(Section::Failing, "policy".to_owned(), gist(breach), breach);
    }
    if let Some(note) = &record.note {
        // A damaged input's note starts with its path, which is no part of the cause.
        let cause = note.rsplit_once(&format!("{name}: ")).map_or(&**note, |(_, cause)| cause);
        let (section, title) = match record.status {
            _ if record.status == Status::Waived || record.is_accepted() => {
                (Section::Waived, cause.to_owned())
            }
            _ if record.tolerated => (Section::Known, gist(cause)),
            _ if record.passes() => (Section::Declared, gist(cause)),
            _ => (Section::Failing, gist(cause)),
        };
        remark(section, record.status.to_string(), title, note);
    }
    for finding in record.findings() {
        let section = match () {
            _ if finding.waiver.is_some() => Section::Waived,
            _ if finding.known || record.tolerated => Section::Known,
            _ => Section::Failing,
        };
        causes.add(section, name, finding, Some(finding.id(record.input)));
    }
    for warning in record.warnings() {
        causes.add(Section::of_warning(warning.kind), name, warning, None);
    }
}

pub fn of(run: &Run) -> io::Result<Vec<(Cause, Group)>> {
    let mut causes = Causes::default();
    run.each(|record| {
        add(&mut causes, &record);
        Ok(())
    })?;
    Ok(causes.sorted())
}

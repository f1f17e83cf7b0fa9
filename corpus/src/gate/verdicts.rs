//! The verdicts file of a run or a shard: JSON Lines, a header and then a record for each input.
//!
//! Reports are made by reading it again, so no run holds all its records in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Digest, Error, Measured, Record, Result, Summary, Supervisor, Verdict, write_whole};
use crate::system::files::{parse_json, read_lines};

/// Part `I` of `N`, counted from 1: every Nth input, starting at the Ith.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    pub fn select<I: ExactSizeIterator>(self, all: I) -> impl ExactSizeIterator<Item = I::Item> {
        all.skip(self.index - 1).step_by(self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        let shard = parse().filter(|shard| (1..=shard.count).contains(&shard.index));
        shard.ok_or_else(|| format!("expected I/N with I from 1 to N, found {text:?}"))
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// Everything but the shard that decides a run's records, by name.
pub(crate) type Setup = BTreeMap<String, serde_json::Value>;

/// Version 1 has no warnings, witnesses or kernel counts, and gives the options as one text.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Version(u64);

impl Version {
    const LATEST: Self = Self(2);
}

impl TryFrom<serde_json::Value> for Version {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let known = value.as_u64().filter(|version| (1..=Self::LATEST.0).contains(version));
        known.map(Self).ok_or_else(|| format!("expected version 1 or 2, found {value}"))
    }
}

/// An object that the baseline has and the corpus does not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Departed {
    /// A manifest has none.
    pub name: Option<String>,
    pub input: Digest,
}

/// Tells a file by its place and its contents, and shows neither.
pub(super) fn fingerprint(path: &Path) -> Option<Digest> {
    let path = path.canonicalize().ok().filter(|path| path.is_file())?;
    let contents = Digest::of_file(&path).ok()?;
    Some(Digest::of_parts([path.as_os_str().as_encoded_bytes(), contents.as_ref()]))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(expecting = "the header of a verdicts file")]
pub(crate) struct Header {
    rjcheck_verdicts: Version,
    shard: Shard,
    /// Over all shards.
    inputs: usize,
    setup: Setup,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    measured: Measured,
    /// The fingerprint of the baseline, which only a run that passes may replace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) baseline: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) departed: Vec<Departed>,
}

/// The entry of a setup that a qualification lacks.
pub(super) const CORPUS: &str = "corpus";

impl Header {
    pub fn new(shard: Shard, inputs: usize, setup: Setup, measured: Measured) -> Self {
        let (baseline, departed) = (None, Vec::new());
        Self {
            rjcheck_verdicts: Version::LATEST,
            shard,
            inputs,
            setup,
            measured,
            baseline,
            departed,
        }
    }

    fn require(&self, records: usize) -> Result<(), String> {
        match self.shard.select(0..self.inputs).len() {
            expected if expected == records => Ok(()),
            expected => Err(format!("expected {expected} records, found {records}")),
        }
    }
}

/// A verdicts file that is known to be complete.
#[derive(Debug)]
pub struct Verdicts {
    path: PathBuf,
    header: Header,
    pub summary: Summary,
}

fn write_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

fn require_regular(path: &Path) -> Result<()> {
    match path.exists() && !path.is_file() {
        true => Err(Error::at(path)("expected a regular file, since it is read more than once")),
        false => Ok(()),
    }
}

impl Verdicts {
    /// Writes the records that `fill` gives. The file appears only if all of that succeeds. A run that
    /// fails does not replace its own baseline, and goes to `PATH.failed` instead.
    pub(crate) fn write(
        path: &Path,
        header: Header,
        supervisor: &'static dyn Supervisor,
        fill: impl FnOnce(&mut dyn FnMut(&Record) -> io::Result<()>) -> io::Result<()>,
    ) -> Result<Self> {
        require_regular(path)?;
        let is_baseline = header.baseline.is_some_and(|it| fingerprint(path) == Some(it));
        let mut written = path.to_owned();
        if is_baseline {
            written = path.canonicalize().map_err(Error::at(path))?;
            written.as_mut_os_string().push(".failed");
        }
        let mut summary = Summary::default();
        write_whole(&written, supervisor, |out| {
            write_line(out, &header)?;
            fill(&mut |record| {
                summary.add(record);
                write_line(out, record)
            })?;
            header.require(summary.objects).map_err(io::Error::other)
        })?;
        if is_baseline && summary.standing() == Verdict::Proved {
            std::fs::rename(&written, written.with_extension("")).map_err(Error::at(path))?;
            written = path.to_owned();
        }
        Ok(Self { path: written, header, summary })
    }

    /// Whether a file starts as a verdicts file of any version does.
    pub(super) fn is_at(path: &Path) -> Result<bool> {
        require_regular(path)?;
        let first = read_lines(path, |line| Ok(line.contains("\"rjcheck_verdicts\"")))?.next();
        first.unwrap_or(Ok(false))
    }

    pub fn open(path: &Path) -> Result<Self> {
        require_regular(path)?;
        let first = read_lines(path, parse_json)?.next();
        let header: Header = first.ok_or_else(|| Error::at(path)("is empty"))??;
        let mut verdicts = Self { path: path.to_owned(), header, summary: Summary::default() };
        let mut summary = Summary::default();
        for record in verdicts.records()? {
            summary.add(&record?);
        }
        verdicts.header.require(summary.objects).map_err(Error::at(path))?;
        verdicts.summary = summary;
        Ok(verdicts)
    }

    pub fn shard(&self) -> Shard {
        self.header.shard
    }

    /// Whether the records are of a corpus, and not of a form's shapes.
    pub fn is_of_corpus(&self) -> bool {
        self.header.setup.contains_key(CORPUS)
    }

    pub fn measured(&self) -> &Measured {
        &self.header.measured
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn departed(&self) -> &[Departed] {
        &self.header.departed
    }

    pub(super) fn setup(&self) -> &Setup {
        &self.header.setup
    }

    pub fn records(&self) -> Result<impl Iterator<Item = Result<Record>>> {
        let record = |line: &str| (!line.trim().is_empty()).then(|| parse_json(line)).transpose();
        Ok(read_lines(&self.path, record)?.skip(1).filter_map(Result::transpose))
    }

    /// Joins every shard of one run into the file that an unsharded run would have written.
    pub fn merge(
        paths: &[PathBuf],
        output: &Path,
        supervisor: &'static dyn Supervisor,
    ) -> Result<Self> {
        let mut shards = paths.iter().map(|path| Self::open(path)).collect::<Result<Vec<_>>>()?;
        shards.sort_by_key(|shard| shard.shard().index);
        let first = shards.first().ok_or_else(|| Error::new("expected at least one shard"))?;
        for shard in &shards {
            if let Some(what) = first.header.difference(&shard.header) {
                let cause =
                    format!("is of another run than {}: {what} differs", first.path.display());
                return Err(Error::at(&shard.path)(cause));
            }
        }
        if let Some([a, b]) = shards.windows(2).find(|pair| pair[0].shard() == pair[1].shard()) {
            let cause = format!("repeats shard {} of {}", a.shard(), a.path.display());
            return Err(Error::at(&b.path)(cause));
        }
        let count = first.shard().count;
        let missing = (1..=count).filter(|&index| shards.iter().all(|s| s.shard().index != index));
        let missing: Vec<_> = missing.take(20).map(|index| format!("{index}/{count}")).collect();
        if !missing.is_empty() {
            return Err(Error::new(format!("missing shard {}", missing.join(", "))));
        }
        let mut readers = shards.iter().map(Self::records).collect::<Result<Vec<_>>>()?;
        let header = Header { shard: Shard::WHOLE, ..first.header.clone() };
        Self::write(output, header, supervisor, |write| {
            (0..first.header.inputs).try_for_each(|position| {
                write(&readers[position % count].next().ok_or(io::ErrorKind::UnexpectedEof)??)
            })
        })
    }
}

impl Header {
    fn difference<'a>(&'a self, other: &'a Self) -> Option<&'a str> {
        let mut names = self.setup.keys().chain(other.setup.keys());
        let name = names.find(|&name| self.setup.get(name) != other.setup.get(name));
        let sizes = |header: &Self| (header.shard.count, header.inputs);
        let resized = sizes(self) != sizes(other);
        name.map(String::as_str).or(resized.then_some("the number of shards or inputs"))
    }
}

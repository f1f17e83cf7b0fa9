//! The verdicts file of a run or a shard: JSON Lines, a header and then a record for each input.
//!
//! Reports are made by reading it again, so no run holds all its records in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::files::{Version1, parse_json, write_whole};
use super::{Error, Record, Result, Summary};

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
pub(crate) type Setup = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(expecting = "the header of a verdicts file")]
pub(crate) struct Header {
    rjcheck_verdicts: Version1,
    shard: Shard,
    /// Over all shards.
    inputs: usize,
    setup: Setup,
}

impl Header {
    pub fn new(shard: Shard, inputs: usize, setup: Setup) -> Self {
        Self { rjcheck_verdicts: Version1, shard, inputs, setup }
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

/// A file's lines, each with its number.
fn lines(path: &Path) -> Result<impl Iterator<Item = (io::Result<String>, usize)> + use<>> {
    Ok(BufReader::new(File::open(path).map_err(Error::at(path))?).lines().zip(1..))
}

fn parse_line<T: serde::de::DeserializeOwned>(
    path: &Path,
    (line, number): (io::Result<String>, usize),
) -> Result<T> {
    let value = parse_json(&line.map_err(Error::at(path))?);
    value.map_err(|cause| Error::at(path)(format!("line {number}: {cause}")))
}

impl Verdicts {
    /// Writes the records that `fill` gives. The file appears only if all of that succeeds.
    pub(crate) fn write(
        path: &Path,
        header: Header,
        fill: impl FnOnce(&mut dyn FnMut(&Record) -> io::Result<()>) -> io::Result<()>,
    ) -> Result<Self> {
        if path.exists() && !path.is_file() {
            return Err(Error::at(path)("expected a regular file, since reports read it back"));
        }
        let mut summary = Summary::default();
        write_whole(path, |out| {
            write_line(out, &header)?;
            fill(&mut |record| {
                summary.add(record);
                write_line(out, record)
            })
        })?;
        Ok(Self { path: path.to_owned(), header, summary })
    }

    /// Whether a file starts as a verdicts file of any version does.
    pub(super) fn is_at(path: &Path) -> Result<bool> {
        let first = lines(path)?.next().and_then(|(line, _)| line.ok());
        Ok(first.is_some_and(|line| line.contains("\"rjcheck_verdicts\"")))
    }

    pub fn open(path: &Path) -> Result<Self> {
        let first = lines(path)?.next().ok_or_else(|| Error::at(path)("is empty"))?;
        let header: Header = parse_line(path, first)?;
        let expected = header.shard.select(0..header.inputs).len();
        let mut verdicts = Self { path: path.to_owned(), header, summary: Summary::default() };
        let mut summary = Summary::default();
        for record in verdicts.records()? {
            summary.add(&record?);
        }
        if summary.objects != expected {
            let found = summary.objects;
            return Err(Error::at(path)(format!("expected {expected} records, found {found}")));
        }
        verdicts.summary = summary;
        Ok(verdicts)
    }

    pub fn shard(&self) -> Shard {
        self.header.shard
    }

    pub fn records(&self) -> Result<impl Iterator<Item = Result<Record>>> {
        let is_blank = |line: &io::Result<String>| line.as_ref().is_ok_and(|l| l.trim().is_empty());
        let lines = lines(&self.path)?.skip(1).filter(move |(line, _)| !is_blank(line));
        Ok(lines.map(|line| parse_line(&self.path, line)))
    }

    /// Joins every shard of one run into the file that an unsharded run would have written.
    pub fn merge(paths: &[PathBuf], output: &Path) -> Result<Self> {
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
        Self::write(output, header, |write| {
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

//! Kernel names as people read and type them.

use std::collections::BTreeSet;
use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};
use rjcheck_equivalence::program::Mismatch;

use crate::system::Digest;

/// A longer name is shortened.
const MOST_SHOWN: usize = 80;
/// Substitutions let a short symbol stand for a name of any length.
const MOST_DEMANGLED: usize = 1 << 16;
const LISTED: usize = 20;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MOST_DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}

/// The C++ form of a symbol, or the symbol itself if it has none.
fn demangled(symbol: &str, options: DemangleOptions) -> String {
    let demangle = || {
        let (parsed, mut name) = (Symbol::new(symbol).ok()?, Bounded(String::new()));
        parsed.structured_demangle(&mut name, &options.no_return_type()).ok().map(|()| name.0)
    };
    // Without the prefix, a kernel named `f` would be read as the type `float`.
    symbol.starts_with("_Z").then(demangle).flatten().unwrap_or_else(|| symbol.to_owned())
}

/// `name` without the template arguments that are nested more than `most` deep.
fn folded(name: &str, most: usize) -> String {
    let (mut depth, mut kept) = (0usize, String::new());
    for character in name.chars() {
        depth = depth.saturating_sub(usize::from(character == '>'));
        if depth <= most {
            kept.push(character);
            kept.push_str(if character == '<' && depth == most { "..." } else { "" });
        }
        depth += usize::from(character == '<');
    }
    kept
}

/// A name for a report. One that leaves something out ends in `#` and a hash of the symbol, which
/// tells the instances of a template apart and which `--kernel` takes.
pub fn short(symbol: &str) -> String {
    let fits = |name: &String| name.chars().count() <= MOST_SHOWN;
    let whole = demangled(symbol, DemangleOptions::new());
    if fits(&whole) {
        return whole;
    }
    let bare = demangled(symbol, DemangleOptions::new().no_params());
    let name = [usize::MAX, 2, 1, 0].map(|most| folded(&bare, most)).into_iter().find(fits);
    // The end of a path names the function.
    let name = name.unwrap_or_else(|| {
        let name: Vec<_> = folded(&bare, 0).chars().collect();
        format!("...{}", String::from_iter(&name[name.len() - MOST_SHOWN..]))
    });
    format!("{name} #{:.8}", Digest::of(symbol.as_bytes()).to_string())
}

/// Why a name selects no one kernel.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Absent(Mismatch),
    #[error("`{part}` is part of {count} kernel names; among them: {listed}")]
    Ambiguous { part: String, count: usize, listed: String },
}

/// Finds the kernel that a user means: the one with that symbol, or else the one whose symbol, C++
/// name or short name has it as a part.
pub struct Picker {
    wanted: String,
    matching: BTreeSet<String>,
    others: BTreeSet<String>,
}

impl Picker {
    pub fn new(wanted: &str) -> Self {
        let wanted = wanted.strip_suffix(".kd").unwrap_or(wanted).to_owned();
        Self { wanted, matching: BTreeSet::new(), others: BTreeSet::new() }
    }

    /// Takes in the kernels of one more object.
    pub fn offer<'a>(&mut self, symbols: impl IntoIterator<Item = &'a str>) {
        for symbol in symbols {
            let has_part = |name: &str| name.contains(&self.wanted);
            if has_part(symbol)
                || has_part(&demangled(symbol, DemangleOptions::new()))
                || has_part(&short(symbol))
            {
                self.matching.insert(symbol.to_owned());
            } else if self.others.len() < LISTED {
                self.others.insert(symbol.to_owned());
            }
        }
    }

    /// The symbol that is meant, of those offered so far.
    pub fn pick(&self) -> Result<&str, Error> {
        let list = |symbols: &BTreeSet<String>| {
            symbols.iter().take(LISTED).map(|it| short(it)).collect::<Vec<_>>().join(", ")
        };
        let (part, count) = (self.wanted.clone(), self.matching.len());
        match self.matching.get(&part).or(self.matching.first().filter(|_| count == 1)) {
            Some(symbol) => Ok(symbol),
            None if count > 0 => {
                Err(Error::Ambiguous { part, count, listed: list(&self.matching) })
            }
            None => {
                Err(Error::Absent(Mismatch::NoSuchKernel { name: part, known: list(&self.others) }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `void ns::gemm<ns::Tile<ns::aa...a<int>>, N>(float*)`.
    fn instance(number: u32) -> String {
        format!("_ZN2ns4gemmINS_4TileINS_90{}IiEEEELi{number}EEEvPf", "a".repeat(90))
    }

    #[test]
    fn names_are_demangled_and_long_ones_stay_distinct() {
        assert_eq!(short("_ZN2ns5scaleEPfi"), "ns::scale(float*, int)");
        assert_eq!([short("f"), short("_Znot")], ["f", "_Znot"]);
        assert!(short(&instance(1)).starts_with("ns::gemm<ns::Tile<...>, 1> #"));
        let [a, b] = ["a", "b"].map(|first| short(&format!("{first}{}", "é".repeat(600))));
        assert!(a != b && a.chars().count() < 100, "{a}");
    }

    #[test]
    fn a_unique_part_of_any_form_picks_a_kernel() {
        let symbols = [instance(1), instance(2), "copy".into(), "copy_2d".into()];
        let pick = |part: &str| {
            let mut picker = Picker::new(part);
            picker.offer(symbols.iter().map(String::as_str));
            picker.pick().map(str::to_owned).unwrap_or_else(|error| error.to_string())
        };
        let shown = short(&symbols[1]);
        for part in ["Li2E", ", 2>(float*)", &shown, &shown[shown.len() - 9..]] {
            assert_eq!(pick(part), symbols[1]);
        }
        assert_eq!([pick("copy"), pick("copy.kd"), pick("2d")], ["copy", "copy", "copy_2d"]);
        assert!(pick("ns::gemm").contains("part of 2 kernel names"));
        assert!(pick("absent").contains("no kernel is named `absent`"));
    }
}

//! A piece of machine code, with the lines that it came from.

use rjcheck_semantics::isa::{Instruction, Listing, SyntaxError, assemble};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fragment {
    words: Vec<u32>,
    /// The source line of each word.
    lines: Vec<u32>,
}

impl Fragment {
    /// Assembles an instruction list, as `llvm-mc` takes or prints it.
    pub fn parse(text: &str) -> Result<Fragment, SyntaxError> {
        assemble(text).map(Fragment::from)
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The instruction that starts at `word`.
    pub(crate) fn decode(&self, word: usize) -> Option<Instruction> {
        Instruction::decode(self.words.get(word..)?).ok()
    }

    /// The instructions in order of address, with the word at which each starts.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, Instruction)> + '_ {
        let mut word = 0;
        std::iter::from_fn(move || {
            let found =
                (word..self.words.len()).find_map(|start| Some((start, self.decode(start)?)))?;
            word = found.0 + found.1.words().len();
            Some(found)
        })
    }

    pub(crate) fn line(&self, word: usize) -> u32 {
        self.lines[word]
    }
}

impl From<Listing> for Fragment {
    fn from(listing: Listing) -> Fragment {
        Fragment { words: listing.words, lines: listing.lines }
    }
}

/// Each instruction counts as one line.
impl FromIterator<Instruction> for Fragment {
    fn from_iter<I: IntoIterator<Item = Instruction>>(instructions: I) -> Fragment {
        let mut fragment = Fragment::default();
        for (line, instruction) in (1..).zip(instructions) {
            fragment.words.extend(instruction.words());
            fragment.lines.resize(fragment.words.len(), line);
        }
        fragment
    }
}

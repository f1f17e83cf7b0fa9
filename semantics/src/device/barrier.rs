//! A barrier, as the two counts of §5.6.1.

pub struct Counter {
    members: u32,
    signals: u32,
    /// How often it has completed.
    pub rounds: u64,
}

impl Counter {
    pub fn new(members: u32) -> Counter {
        Counter { members, signals: 0, rounds: 0 }
    }

    /// Returns whether this was the first signal of its round.
    pub fn signal(&mut self) -> bool {
        self.signals += 1;
        let first = self.signals == 1;
        self.settle();
        first
    }

    /// A member that ends is no longer waited for. Returns whether it was the last.
    pub fn leave(&mut self) -> bool {
        self.members -= 1;
        self.settle();
        self.members == 0
    }

    fn settle(&mut self) {
        if self.signals > 0 && self.signals >= self.members {
            (self.signals, self.rounds) = (0, self.rounds + 1);
        }
    }
}

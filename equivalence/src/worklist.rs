//! The order in which a dataflow analysis visits what has changed.

use std::collections::BTreeSet;

/// Gives its items in rising sweeps. In reverse postorder a loop then settles in a few sweeps, and a
/// sweep costs only what it visits.
pub(crate) struct Worklist<T> {
    ahead: BTreeSet<T>,
    behind: BTreeSet<T>,
    last: Option<T>,
}

impl<T: Ord + Copy> Worklist<T> {
    pub fn new(items: impl IntoIterator<Item = T>) -> Self {
        Worklist { ahead: items.into_iter().collect(), behind: BTreeSet::new(), last: None }
    }

    pub fn push(&mut self, item: T) {
        if Some(item) > self.last { &mut self.ahead } else { &mut self.behind }.insert(item);
    }

    pub fn pop(&mut self) -> Option<T> {
        if self.ahead.is_empty() {
            std::mem::swap(&mut self.ahead, &mut self.behind);
        }
        self.last = self.ahead.pop_first();
        self.last
    }
}

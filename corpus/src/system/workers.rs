//! A parallel map that gives its results in order and holds few of them at once.

use std::num::NonZeroUsize;
use std::sync::{Mutex, mpsc};
use std::thread;

/// How many results each worker may get ahead of a slow item.
const LEAD: usize = 256;
const MAX_WORKERS: usize = 1024;
/// The prover recurses over terms.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` on every item and hands the results to `take` in order. Stops at `take`'s error.
pub(crate) fn in_order<T: Send, R: Send, E>(
    items: impl Iterator<Item = T> + Send,
    workers: NonZeroUsize,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let most = items.size_hint().1.unwrap_or(usize::MAX).clamp(1, MAX_WORKERS);
    let workers = workers.get().min(most);
    let (items, work) = (&Mutex::new(items), &work);
    thread::scope(|scope| {
        let (queue, slots) = mpsc::sync_channel(workers * LEAD);
        for _ in 0..workers {
            let queue = queue.clone();
            // An item and its place in the queue are taken under one lock, which fixes the order.
            let next = move || {
                let mut items = items.lock().ok()?;
                let (item, (result, slot)) = (items.next()?, mpsc::sync_channel(1));
                queue.send(slot).ok().map(|()| (item, result))
            };
            let worker = move || {
                while let Some((item, result)) = next() {
                    let _ = result.send(work(item));
                }
            };
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            builder.spawn_scoped(scope, worker).expect("the system has room for a thread");
        }
        drop(queue);
        // A slot closes empty only if its worker panicked, and the scope passes that panic on.
        slots.into_iter().map_while(|slot| slot.recv().ok()).try_for_each(&mut take)
    })
}

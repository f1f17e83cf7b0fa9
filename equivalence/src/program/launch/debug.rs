//! Debug and unwind tables that no longer follow the code. No wave reads them, so they only warn.

use std::collections::BTreeMap;

use super::{Account, Envelope, Symbol};

pub(super) fn check([b0, a0]: [&Envelope; 2], account: &mut Account) {
    if b0.described.is_empty() {
        return;
    }
    let twins = by_name(a0);
    let (mut starts, mut ends) = (BTreeMap::new(), BTreeMap::new());
    let end = |symbol: &Symbol| symbol.address.wrapping_add(symbol.size);
    for (name, old) in by_name(b0) {
        if let (Some(old), Some(&Some(new))) = (old, twins.get(name)) {
            starts.insert(old.address, new);
            ends.extend((old.size > 0).then(|| (end(old), end(new))));
        }
    }
    for (table, olds) in &b0.described {
        let Some(news) = a0.described.get(table) else {
            account.warnings.push(format!("{table} no longer describes any code"));
            continue;
        };
        let mut stale = olds.iter().filter_map(|(start, end)| {
            let symbol = starts.get(start)?;
            let (least, most) = ends.get(end).map_or((0, u64::MAX), |&end| (end, end));
            let mut found = news.range((symbol.address, least)..=(symbol.address, most));
            found.next().is_none().then_some(&symbol.name)
        });
        if let Some(name) = stale.next() {
            let others = match stale.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            account.warnings.push(format!("{table} has stale addresses for {name}{others}"));
        }
    }
}

/// A name that local functions share identifies none.
fn by_name(envelope: &Envelope) -> BTreeMap<&str, Option<&Symbol>> {
    let mut symbols = BTreeMap::new();
    for symbol in &envelope.symbols {
        symbols.entry(&*symbol.name).and_modify(|slot| *slot = None).or_insert(Some(symbol));
    }
    symbols
}

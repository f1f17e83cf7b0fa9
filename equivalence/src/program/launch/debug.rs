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
    for (name, b0_symbol) in by_name(b0) {
        if let (Some(b0_symbol), Some(&Some(a0_symbol))) = (b0_symbol, twins.get(name)) {
            starts.insert(b0_symbol.address, a0_symbol);
            ends.extend((b0_symbol.size > 0).then(|| (end(b0_symbol), end(a0_symbol))));
        }
    }
    for (table, b0_ranges) in &b0.described {
        let Some(a0_ranges) = a0.described.get(table) else {
            account.warnings.push(format!("{table} no longer describes any code"));
            continue;
        };
        let mut stale = b0_ranges.iter().filter_map(|(start, end)| {
            let symbol = starts.get(start)?;
            let (least, most) = ends.get(end).map_or((0, u64::MAX), |&end| (end, end));
            let mut found = a0_ranges.range((symbol.address, least)..=(symbol.address, most));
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

//! Named fields of headers, notes and metadata, and what a translator may change in them.

use std::collections::BTreeMap;

use super::envelope::{Envelope, Flaw, Part};
use super::{Account, Kernel};
use crate::side::{A0, B0};

/// The most characters of a value that a message shows.
const LONGEST_VALUE: usize = 120;

#[derive(Clone, Copy)]
enum Rule {
    Same,
    /// Its absence has a rule elsewhere.
    SameIfPresent,
    /// Only informs, or has a rule elsewhere.
    Free,
    /// Either name of the processor loads on A0.
    Processor,
    /// A target feature: `on` and `off` load only on a device that is set so.
    Feature,
    /// A relocatable object may be linked.
    Linkage,
    Unknown,
}

const OBJECT: &[(Part, &str, Rule)] = &[
    (Part::Header, "OS ABI", Rule::Same),
    (Part::Header, "ABI version", Rule::Same),
    (Part::Header, "type", Rule::Linkage),
    (Part::Header, "version", Rule::Same),
    (Part::Header, "size", Rule::Same),
    (Part::Header, "processor", Rule::Processor),
    (Part::Header, "xnack", Rule::Feature),
    (Part::Header, "sramecc", Rule::Feature),
    (Part::Header, "generic version", Rule::Same),
    (Part::Note, "GNU type 3", Rule::Free),
    (Part::Metadata, "amdhsa.version", Rule::Same),
    (Part::Metadata, "amdhsa.target", Rule::Processor),
    (Part::Metadata, "amdhsa.printf", Rule::Same),
    (Part::Metadata, "amdhsa.kernels", Rule::Same),
];

const KERNEL: &[(&str, Rule)] = &[
    (".args", Rule::Same),
    (".cluster_dims", Rule::Same),
    (".device_enqueue_symbol", Rule::Same),
    (".gfx1250_revision", Rule::Free),
    (".group_segment_fixed_size", Rule::Same),
    (".kernarg_segment_align", Rule::Same),
    (".kernarg_segment_size", Rule::Same),
    (".kind", Rule::Same),
    (".language", Rule::Same),
    (".language_version", Rule::Same),
    (".max_flat_workgroup_size", Rule::Same),
    (".name", Rule::Same),
    (".reqd_workgroup_size", Rule::Same),
    (".sgpr_spill_count", Rule::Free),
    (".symbol", Rule::Same),
    (".uniform_work_group_size", Rule::Same),
    (".uses_dynamic_stack", Rule::Same),
    (".vec_type_hint", Rule::Same),
    (".vgpr_spill_count", Rule::Free),
    (".wavefront_size", Rule::Same),
    (".workgroup_processor_mode", Rule::Same),
    (".workgroup_size_hint", Rule::Same),
    // `limits` holds these to the descriptor.
    (".private_segment_fixed_size", Rule::Free),
    (".sgpr_count", Rule::Free),
    (".vgpr_count", Rule::Free),
];

pub(super) fn compare_objects([b0, a0]: [&Envelope; 2], account: &mut Account) {
    for ((part, name), values) in changes([&b0.fields, &a0.fields]) {
        let row = OBJECT.iter().find(|row| (row.0, row.1) == (*part, name));
        let (place, fallback) = match part {
            Part::Header => ("the ELF header", Rule::Unknown),
            Part::Segment => ("the segment table", Rule::Unknown),
            Part::Section => ("the section table", Rule::SameIfPresent),
            Part::Dynamic => ("the dynamic section", Rule::Unknown),
            Part::Note => ("a note", Rule::Unknown),
            Part::Metadata => ("the metadata", Rule::Unknown),
        };
        row.map_or(fallback, |row| row.2).judge(place, name, values, account);
    }
    for flaw in a0.flaws.difference(&b0.flaws) {
        match flaw {
            Flaw::Fatal(message) => account.refute(message.clone()),
            Flaw::Doubtful(message) => account.doubt(message.clone()),
        }
    }
}

pub(super) fn compare_kernels(kernels: [&Kernel; 2], account: &mut Account) {
    for (key, values) in changes(kernels.map(|kernel| &kernel.metadata)) {
        let rule = KERNEL.iter().find(|row| row.0 == key).map_or(Rule::Unknown, |row| row.1);
        rule.judge("the metadata", key, values, account);
    }
}

/// Each key whose value differs, or that one side lacks.
fn changes<K: Ord>(
    maps: [&BTreeMap<K, String>; 2],
) -> impl Iterator<Item = (&K, [Option<&str>; 2])> {
    let added = maps[A0].keys().filter(move |key| !maps[B0].contains_key(key));
    let keys = maps[B0].keys().chain(added);
    keys.map(move |key| (key, maps.map(|map| map.get(key).map(String::as_str))))
        .filter(|(_, [b0, a0])| b0 != a0)
}

impl Rule {
    /// Judges two values that differ.
    fn judge(self, place: &str, name: &str, values: [Option<&str>; 2], account: &mut Account) {
        let [b0, a0] = values.map(|value| value.unwrap_or("nothing"));
        let message = || {
            let [b0, a0] = excerpts([b0, a0]);
            format!("{place} changes {name} from {b0} to {a0}")
        };
        let plain = |target: &str| target.replacen("gfx1250-strict", "gfx1250", 1);
        match self {
            Rule::Free => {}
            Rule::SameIfPresent if values.contains(&None) => {}
            Rule::Processor if plain(b0) == plain(a0) => {}
            Rule::Linkage if a0 == "linked" => {}
            Rule::Feature if !matches!(a0, "on" | "off") => account.doubt(message()),
            Rule::Unknown => account.doubt(format!("{}, and no rule covers that", message())),
            _ => account.refute(message()),
        }
    }
}

/// Shortens long values to the part around their first difference.
fn excerpts(values: [&str; 2]) -> [String; 2] {
    let common = values[B0].chars().zip(values[A0].chars()).take_while(|(a, b)| a == b).count();
    let skipped = common.saturating_sub(LONGEST_VALUE / 2);
    values.map(|value| {
        let mut rest = value.chars().skip(skipped);
        let shown: String = rest.by_ref().take(LONGEST_VALUE).collect();
        let dots = |is_cut: bool| if is_cut { "..." } else { "" };
        format!("{}{shown}{}", dots(skipped > 0), dots(rest.next().is_some()))
    })
}

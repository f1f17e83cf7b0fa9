//! Where a witness shows a difference: the lanes of a VGPR, or the cells of a matrix result.

use super::compare::Place;
use super::emulate::{Trial, differing_bits};
use crate::{Allow, Grid};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::isa::{Register, Slot, Unit};

const MOST_GRIDS: usize = 8;
const COLUMNS: u16 = 16;

pub fn of(trial: &Trial, allow: Allow) -> Vec<Grid> {
    let products =
        trial.sides.b0.steps.iter().filter(|step| step.instruction.unit() == Unit::Matrix);
    let results: Vec<_> = products
        .filter_map(|step| {
            let d = step.instruction.operand(Slot::Dst)?;
            let first = d.vgpr(step.banks?)?.0;
            Some(first..first + u16::from(d.dwords))
        })
        .collect();
    let mut grids: Vec<Grid> = Vec::new();
    let mut mark = |label: String, rows: u16, columns: u16, cell: u16| match grids
        .iter_mut()
        .find(|grid| grid.label == label)
    {
        Some(grid) => grid.differing.push(cell),
        None => grids.push(Grid { label, rows, columns, differing: vec![cell] }),
    };
    for check in &trial.sides.checks {
        let Place::Register(Register::Vgpr(vgpr)) = check.place else { continue };
        let lanes = (0..LANES).map(|lane| (lane as u16, differing_bits(check, allow, lane)));
        for (lane, bits) in lanes.filter(|&(_, bits)| bits != 0) {
            let Some(d) = results.iter().rfind(|d| d.contains(&vgpr.0)) else {
                mark(vgpr.to_string(), 1, LANES as u16, lane);
                continue;
            };
            // §7.12.2: a lane holds eight rows of one column. Four VGPRs mean 16-bit elements.
            let masks: &[u32] = if d.len() == 4 { &[0xffff, 0xffff_0000] } else { &[u32::MAX] };
            let per_vgpr = masks.len() as u16;
            for (half, _) in (0..).zip(masks).filter(|&(_, mask)| bits & mask != 0) {
                let slot = (vgpr.0 - d.start) * per_vgpr + half;
                let row = slot % 8 + 8 * (lane / COLUMNS) + 16 * (slot / 8);
                let (label, rows) =
                    (format!("D in v[{}:{}]", d.start, d.end - 1), 2 * per_vgpr * d.len() as u16);
                mark(label, rows, COLUMNS, row * COLUMNS + lane % COLUMNS);
            }
        }
    }
    grids.truncate(MOST_GRIDS);
    grids
}

#[cfg(test)]
mod tests {
    use crate::{Checker, Fragment, Options, Pair};

    /// The grid of `b0` against itself followed by code that sets bit 30 of v3 in lane 17.
    fn grid(b0: &str) -> (String, u16, Vec<u16>) {
        let set =
            "v_readlane_b32 s0, v3, 17\ns_or_b32 s0, s0, 0x40000000\nv_writelane_b32 v3, s0, 17";
        let a0 = format!("{b0}\n{}{set}", "v_nop\n".repeat(8));
        let mut pair = Pair::new(Fragment::parse(b0).unwrap(), Fragment::parse(&a0).unwrap());
        pair.dead = "s0,scc".parse().unwrap();
        let report = Checker::new(Options::default()).check(&pair).unwrap();
        let grid = report.findings.into_iter().flat_map(|finding| finding.grids).next().unwrap();
        (grid.label, grid.rows, grid.differing)
    }

    #[test]
    fn a_wrong_lane_is_placed_in_its_register_or_matrix() {
        assert_eq!(grid("v_mov_b32 v3, v4"), ("v3".into(), 1, vec![17]));
        let wide = grid("v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]");
        assert_eq!(wide, ("D in v[0:7]".into(), 16, vec![11 * 16 + 1]));
        let packed = grid("v_wmma_f16_16x16x64_fp8_fp8 v[0:3], v[8:15], v[16:23], v[0:3]");
        assert_eq!(packed, ("D in v[0:3]".into(), 16, vec![15 * 16 + 1]));
    }
}

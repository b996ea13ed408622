//! Scans. Each warp owns one stretch of the range, which it first totals and then goes through
//! again, a lane per iteration.
//!
//! On NVIDIA's devices a stretch is one batch, and between the two passes work-groups wait for each
//! other ([`super::chain`]). Other drivers do not promise that this ends, so there each pass is a
//! kernel. The first leaves the total of each work-group, which the host also joins, and after
//! those the total of each stretch.

use granum_ir::{Accumulator, Block};

use super::batch::Batch;
use super::crew::{Crew, Group};
use super::direct::Direct;
use super::early::{Kind, Run};
use super::geometry::{Geometry, Shape};
use super::parts::{all_parts, join_words, put_row, store_words, take_row, twin};
use super::position::{self, Axes, place_type};
use super::range::run_iteration;
use super::tuning::ENOUGH_BYTES;
use super::{WARP, accumulator_locals, chain, group_size, total};
use crate::c::{Printer, emit};
use crate::parameters::Param;

pub(super) fn generate(p: &mut Printer, body: &Block) -> Geometry {
    let accumulators = p.kernel.accumulators.clone();
    let mut carried = accumulator_locals(&accumulators);
    let words = carried.len();
    carried.extend(p.kernel.final_pass);
    let run = Run { counters: &p.kernel.indices.clone(), carried: &carried, kind: Kind::Certain };
    let wanted_bytes =
        if p.target.has_ptx { 2 * ENOUGH_BYTES / words.max(1) } else { ENOUGH_BYTES / 2 };
    let batch = Batch::of(p, body, run, wanted_bytes);
    let (axes, size, copies) = (Axes::row_major(p), group_size(p.target), batch.copies as u64);
    let scan = Scan { axes: axes.clone(), accumulators, words, size, lanes: size.min(WARP) };
    // With less work between their waits, groups are better off reading everything twice.
    if p.target.has_ptx
        && size >= WARP
        && copies >= 8
        && 8 * words * scan.slots(&batch) < p.target.local_bytes * 7 / 8
    {
        chain::clear(p, size);
        let group = scan.in_one_pass(p, body, &batch);
        return Geometry::new(p, &group, Shape::ChainedScan { axes, copies });
    }
    let first = scan.totals(p, body, &batch);
    let mut second = scan.prefixes(p, body, &batch);
    second.cover(&first);
    Geometry::new(p, &second, Shape::Scan { axes, copies })
}

struct Scan {
    axes: Axes,
    accumulators: Vec<Accumulator>,
    /// The words of one total.
    words: usize,
    size: usize,
    lanes: usize,
}

impl Scan {
    /// Lanes run neighbouring iterations, as memory likes it. What those add goes through local
    /// memory, so that each lane can scan neighbouring ones by itself.
    fn in_one_pass(&self, p: &mut Printer, body: &Block, batch: &Batch) -> Group {
        let (own, copies) = (all_parts(p, &self.accumulators), batch.copies);
        emit!(p, "local ulong terms[{}];", self.words * self.slots(batch));
        let mut group = self.begin(p);
        chain::take_tile(p);
        let (ty, size) = (place_type(p), self.size);
        emit!(p, "const {ty} first = (({ty})tile * {size} + member - lane) * {copies} + lane;");
        let slot = |at: String| format!("({at} + ({at}) / 16)");
        let striped = slot(format!("(member - lane) * {copies} + copy * 32 + lane"));
        let blocked = slot(format!("member * {copies} + copy"));
        self.load(p, batch);
        self.open_batch(p, batch);
        self.accumulators.iter().for_each(|accumulator| p.reset(accumulator));
        self.pass(p, body, batch, false);
        put_row(p, &own, "terms", &striped);
        emit!(p, "}}");
        group.wait(p, Crew::Lanes);

        self.accumulators.iter().for_each(|accumulator| p.reset(accumulator));
        batch.open(p);
        join_words(p, &self.accumulators, "terms", &blocked);
        emit!(p, "}}");
        let totals: Vec<_> = self.accumulators.iter().map(|own| twin(p, own, "whole")).collect();
        for (accumulator, total) in self.accumulators.iter().zip(&totals) {
            group.scan(p, Crew::Group, accumulator, total);
        }
        let carries = chain::look_back(p, &mut group, &totals);
        emit!(p, "if (member == 0 && tile + 1 == get_num_groups(0)) {{");
        chain::join_each(p, &totals, &carries);
        total::deliver(p, &totals);
        emit!(p, "}}");
        chain::join_each(p, &carries, &self.accumulators);
        batch.open(p);
        take_row(p, &own, "terms", &blocked);
        store_words(p, &carries, "terms", &blocked);
        chain::join_each(p, &carries, &self.accumulators);
        emit!(p, "}}");
        group.wait(p, Crew::Lanes);

        self.open_batch(p, batch);
        take_row(p, &own, "terms", &striped);
        self.pass(p, body, batch, true);
        emit!(p, "}}");
        group.end(p, "scan");
        group
    }

    /// A slot for each iteration of a work-group, and gaps that spread a lane's over the banks.
    fn slots(&self, batch: &Batch) -> usize {
        self.size * batch.copies * 17 / 16
    }

    fn totals(&self, p: &mut Printer, body: &Block, batch: &Batch) -> Group {
        let mut group = self.begin(p);
        self.open_stretch(p, batch);
        self.pass(p, body, batch, false);
        emit!(p, "}}\n}}");
        self.accumulators.iter().for_each(|accumulator| group.reduce(p, Crew::Lanes, accumulator));
        emit!(p, "if (lane == 0) {{");
        store_words(p, &self.accumulators, &self.stretch_totals(), "stretch");
        emit!(p, "}} else {{");
        self.accumulators.iter().for_each(|accumulator| p.reset(accumulator));
        emit!(p, "}}");
        group.leave_partial_result(p);
        group.end(p, "totals");
        group
    }

    fn prefixes(&self, p: &mut Printer, body: &Block, batch: &Batch) -> Group {
        let mut group = self.begin(p);
        let carries: Vec<_> = self.accumulators.iter().map(|own| twin(p, own, "carry")).collect();
        emit!(p, "for (uint other = member; other < get_group_id(0); other += {}) {{", self.size);
        join_words(p, &carries, "workspace", "other");
        emit!(p, "}}");
        carries.iter().for_each(|carry| group.reduce(p, Crew::Group, carry));
        emit!(p, "for (uint other = stretch - member / lanes; other < stretch; other++) {{");
        join_words(p, &carries, &self.stretch_totals(), "other");
        emit!(p, "}}");

        self.open_stretch(p, batch);
        self.accumulators.iter().for_each(|accumulator| p.reset(accumulator));
        self.pass(p, body, batch, false);
        for (accumulator, carry) in self.accumulators.iter().zip(&carries) {
            group.scan(p, Crew::Lanes, accumulator, carry);
        }
        self.pass(p, body, batch, true);
        emit!(p, "}}\n}}");
        group.end(p, "scan");
        group
    }

    fn stretch_totals(&self) -> String {
        format!("(workspace + get_num_groups(0) * {})", self.words)
    }

    fn begin(&self, p: &mut Printer) -> Group {
        let mut group = Group::begin(p, self.size);
        group.declare_lanes(p, &self.lanes.ilog2().to_string(), false);
        emit!(p, "const uint stretch = get_global_id(0) / lanes;");
        emit!(p, "const {} size = {};", place_type(p), p.param(Param::Size));
        self.accumulators.iter().for_each(|accumulator| p.reset(accumulator));
        p.kernel.final_pass.into_iter().for_each(|flag| p.set(flag, "false"));
        group
    }

    /// Opens two loops that give `place` each value of this lane, and some beyond the range.
    fn open_stretch(&self, p: &mut Printer, batch: &Batch) {
        let (ty, length, step) =
            (place_type(p), p.param(Param::Stretch), self.lanes * batch.copies);
        emit!(p, "for ({ty} done = 0; done < ({ty}){length}; done += {step}) {{");
        emit!(p, "const {ty} first = stretch * ({ty}){length} + done + lane;");
        self.load(p, batch);
        self.open_batch(p, batch);
    }

    fn load(&self, p: &mut Printer, batch: &Batch) {
        batch
            .prepare(p, "first < size", |p, _| position::set_indices(p, &self.axes.order, "first"));
        batch.load(p, Some("first + copy * lanes < size"), |p| match self.axes.order[..] {
            [_] => position::set_indices(p, &[0], "first + (long)copy * lanes"),
            _ => {
                emit!(p, "const {} place = first + copy * lanes;", place_type(p));
                position::set_indices(p, &self.axes.order, "place");
            }
        });
    }

    fn open_batch(&self, p: &mut Printer, batch: &Batch) {
        let ty = place_type(p);
        batch.open(p);
        emit!(p, "const {ty} place = first + copy * lanes;");
    }

    fn pass(&self, p: &mut Printer, body: &Block, batch: &Batch, is_final: bool) {
        emit!(p, "if (place < size) {{");
        p.kernel.final_pass.into_iter().for_each(|flag| p.set(flag, &is_final.to_string()));
        position::set_indices(p, &self.axes.order, "place");
        // The passes may fail differently, and the final one is what Python would run.
        let rank = if is_final { "2 * iteration" } else { "2 * iteration + 1" };
        run_iteration(p, batch, body, &mut Direct, rank);
        emit!(p, "}}");
    }
}

//! Scans, as two kernels. Each warp owns one stretch of the range in both.
//!
//! The first leaves the total of each work-group, which the host also joins, and after those the
//! total of each stretch. In the second a warp joins the totals before its own and goes through
//! its stretch, a lane per iteration. A single pass that looks back would read less, but the order
//! of its float sums would change from run to run.

use granum_ir::{Accumulator, Block};

use super::batch::{Batch, ENOUGH_BYTES};
use super::crew::{Crew, Group};
use super::direct::Direct;
use super::geometry::{Geometry, Shape};
use super::parts::{join_words, store_words, twin};
use super::position::{self, Axes, place_type};
use super::range::run_iteration;
use super::{WARP, accumulator_locals, group_size};
use crate::c::{Printer, emit};

pub(super) fn generate(p: &mut Printer, body: &Block) -> Geometry {
    let accumulators = p.kernel.accumulators.clone();
    let mut carried = accumulator_locals(&accumulators);
    let words = carried.len();
    carried.extend(p.kernel.final_pass);
    let size = group_size(p.target);
    let scan = Scan { axes: Axes::row_major(p), accumulators, words, size, lanes: size.min(WARP) };
    let batch = Batch::of(p, body, &carried, ENOUGH_BYTES / 2).without_checks();
    let first = scan.totals(p, body, &batch);
    let mut second = scan.prefixes(p, body, &batch);
    second.cover(&first);
    Geometry::new(p, &second, Shape::Scan { axes: scan.axes, copies: batch.copies as u64 })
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
    fn totals(&self, p: &mut Printer, body: &Block, batch: &Batch) -> Group {
        let mut group = self.begin(p);
        self.open_stretch(p, batch);
        self.pass(p, body, batch, false);
        emit!(p, "}}\n}}");
        self.accumulators.iter().for_each(|accumulator| group.reduce(p, Crew::Lanes, accumulator));
        emit!(p, "if (lane == 0) {{");
        store_words(p, &self.accumulators, "stretch_totals", "stretch");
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
        join_words(p, &carries, "stretch_totals", "other");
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

    fn begin(&self, p: &mut Printer) -> Group {
        let mut group = Group::begin(p, self.size);
        group.declare_lanes(p, &self.lanes.ilog2().to_string(), false);
        emit!(p, "const uint stretch = get_global_id(0) / lanes;");
        emit!(
            p,
            "__global ulong *stretch_totals = workspace + get_num_groups(0) * {};",
            self.words
        );
        self.accumulators.iter().for_each(|accumulator| p.reset(accumulator));
        p.kernel.final_pass.into_iter().for_each(|flag| p.set(flag, "false"));
        group
    }

    /// Opens two loops that give `place` each value of this lane, and some beyond the range.
    fn open_stretch(&self, p: &mut Printer, batch: &Batch) {
        let (ty, length, step) = (place_type(p), p.named("stretch"), self.lanes * batch.copies);
        emit!(p, "const {ty} size = {};", p.named("size"));
        emit!(p, "for ({ty} done = 0; done < ({ty}){length}; done += {step}) {{");
        emit!(p, "const {ty} first = stretch * ({ty}){length} + done + lane;");
        batch.load(p, "first < size", |p| {
            emit!(
                p,
                "const {ty} place = first + copy * lanes < size ? first + copy * lanes : first;"
            );
            position::set_indices(p, &self.axes.order, "place");
        });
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

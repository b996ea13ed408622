//! For, reduce and scan inside an iteration. Neighbouring work-items take neighbouring indices.

use granum_ir::{Accumulator, Level, Nested, Reducer, Scalar};

use super::batch::Batch;
use super::crew::Crew;
use super::early::{Kind, Run};
use super::lockstep::{FAILED, Lockstep, has_team_work};
use super::loops::MOST_TRIPS;
use super::parts::{parts, twin};
use super::shared::Sharing;
use super::tuning::ENOUGH_BYTES;
use super::{accumulator_locals, can_fail};
use crate::c::{Lowering, Printer, emit};

/// How a pattern's iterations are dealt out. Each field is C.
struct Deal {
    /// The first index and the length of each axis.
    axes: Vec<(String, String)>,
    /// The number of iterations, which is 0 for a work-item that skips the pattern.
    size: String,
    /// Whether the whole group has the same `size`, masked or not.
    is_uniform: bool,
    /// How many iterations run at once, and which of them is this work-item's.
    count: String,
    rank: String,
    /// Whether this work-item runs a body that has no patterns of its own.
    works: &'static str,
    /// The variable that numbers the running iteration.
    place: String,
}

impl Lockstep<'_> {
    pub fn pattern(&mut self, p: &mut Printer, nested: &Nested, is_last: bool) {
        let is_for_threads = self.has_threads() && nested.level == Level::Thread;
        let among = if is_for_threads { Crew::Group } else { self.crew };
        let is_deep = has_team_work(&nested.body);
        emit!(p, "{{");
        let deal = self.deal(p, nested, among, is_for_threads || is_deep);
        nested.accumulators.iter().for_each(|accumulator| p.reset(accumulator));
        let outer = self.open.len();
        self.open.extend(accumulator_locals(&nested.accumulators));
        if nested.final_pass.is_some() {
            self.scan(p, nested, &deal, among);
        } else {
            if is_deep {
                self.by_lanes(p, nested, &deal)
            } else {
                self.by_work_items(p, nested, &deal)
            }
            for accumulator in &nested.accumulators {
                self.group.reduce(p, among, accumulator);
            }
        }
        self.open.truncate(outer);
        if can_fail(&nested.body) {
            self.keep_first_failure(p, &deal, among);
        }
        if !is_last && self.touches_memory(&nested.body) {
            self.group.wait(p, self.crew);
        }
        emit!(p, "}}");
    }

    /// `by_thread` gives each iteration all the lanes of a thread.
    fn deal(&mut self, p: &mut Printer, nested: &Nested, among: Crew, by_thread: bool) -> Deal {
        let uniform = nested
            .axes
            .iter()
            .map(|axis| Some([self.uniform(p, axis.begin)?, self.uniform(p, axis.end)?]));
        let uniform: Option<Vec<_>> = uniform.collect();
        let is_uniform = uniform.is_some();
        let bounds = uniform.unwrap_or_else(|| {
            nested
                .axes
                .iter()
                .map(|axis| [self.agreed(p, axis.begin), self.agreed(p, axis.end)])
                .collect()
        });
        let mut axes = Vec::new();
        for [begin, end] in bounds {
            let length = p.fresh("length");
            emit!(p, "const ulong {length} = {begin} < {end} ? (ulong){end} - {begin} : 0;");
            axes.push((begin, length));
        }
        let (size, place) = (p.fresh("size"), p.fresh("place"));
        let product = axes.iter().map(|axis| axis.1.as_str()).collect::<Vec<_>>().join(" * ");
        emit!(p, "const ulong {size} = {}{product};", if is_uniform { "" } else { "skip ? 0 : " });
        emit!(p, "ulong {place} = 0;");
        let (count, rank) = self.group.count_and_rank(among);
        let (count, rank, works) = match by_thread {
            true => (
                format!("({count} >> lane_bits)"),
                format!("({rank} >> lane_bits)"),
                "!skip && lane == 0",
            ),
            false => (count, rank.to_owned(), "!skip"),
        };
        Deal { axes, size, is_uniform, count, rank, works, place }
    }

    /// A body without meeting points: each work-item goes its own way.
    fn by_work_items(&mut self, p: &mut Printer, nested: &Nested, deal: &Deal) {
        let mut carried = self.mentions.escaping(&p.kernel, &nested.body, &[]);
        carried.extend(&self.open);
        let is_column = self.sharing == Sharing::Columns;
        let counters: Vec<_> = nested.axes.iter().map(|axis| axis.index).collect();
        let run = Run { counters: &counters, carried: &carried, kind: Kind::Concurrent };
        let is_ragged = nested.axes.iter().any(|axis| self.comes_from_data(p, axis.end));
        // A sparse row is best done in one batch.
        let bytes = if is_ragged { 3 * ENOUGH_BYTES / 2 } else { ENOUGH_BYTES / 2 };
        let batch = Batch::of(p, &nested.body, run, bytes);
        // Lanes that lie far apart take neighbouring trips each, which share an address.
        let (piece, gap) = if is_column { (batch.copies, "1") } else { (1, &*deal.count) };
        let share = Share { deal, nested, batch, piece, gap, is_ragged };
        let print = |p: &mut Printer, lowering: &mut dyn Lowering| share.print(p, lowering);
        self.plainly(p, deal.works, print, can_fail(&nested.body));
    }

    /// A body with patterns of its own, which the lanes of a thread run together.
    fn by_lanes(&mut self, p: &mut Printer, nested: &Nested, deal: &Deal) {
        let outer = self.crew;
        let code = self.open_rounds(p, nested, deal, self.attendance(&nested.body));
        self.crew = outer.min(Crew::Lanes);
        self.depth += 1;
        self.block(p, &nested.body, false);
        self.depth -= 1;
        self.crew = outer;
        self.resume(p, code);
        emit!(p, "}}");
    }

    /// Each round finds what its iterations add, scans that, and then runs their final passes.
    fn scan(&mut self, p: &mut Printer, nested: &Nested, deal: &Deal, among: Crew) {
        let carries: Vec<_> = nested.accumulators.iter().map(|own| twin(p, own, "carry")).collect();
        let code = self.open_rounds(p, nested, deal, self.group.attendance(among));
        nested.accumulators.iter().for_each(|accumulator| p.reset(accumulator));
        for is_final in [false, true] {
            nested.final_pass.into_iter().for_each(|flag| p.set(flag, &is_final.to_string()));
            let print =
                |p: &mut Printer, lowering: &mut dyn Lowering| p.block(&nested.body, lowering);
            self.plainly(p, deal.works, print, can_fail(&nested.body));
            for (accumulator, carry) in
                nested.accumulators.iter().zip(&carries).filter(|_| !is_final)
            {
                self.group.scan(p, among, accumulator, carry);
            }
        }
        self.resume(p, code);
        emit!(p, "}}");
        for (accumulator, carry) in nested.accumulators.iter().zip(&carries) {
            for (local, (total, _)) in accumulator.locals().into_iter().zip(parts(p, carry)) {
                p.set(local, &total);
            }
        }
    }

    /// Opens a loop that all who attend go round together, with an iteration each or else masked.
    fn open_rounds(
        &mut self,
        p: &mut Printer,
        nested: &Nested,
        deal: &Deal,
        attendance: Crew,
    ) -> u32 {
        let (Deal { size, count, rank, place, .. }, done) = (deal, p.fresh("dealt"));
        emit!(p, "for (ulong {done} = 0;; {done} += {count}) {{");
        self.break_unless(
            p,
            &format!("{done} < {size}"),
            if deal.is_uniform { Crew::Alone } else { attendance },
        );
        let code = self.mask_unless(p, &format!("{done} + {rank} < {size}"));
        emit!(p, "if (!skip) {{\n{place} = {done} + {rank};");
        deal.set_indices(p, nested);
        emit!(p, "}}");
        code
    }

    /// If an iteration failed, ends everyone who shared the pattern and forgets the later failures.
    fn keep_first_failure(&mut self, p: &mut Printer, deal: &Deal, among: Crew) {
        let has_failed = self.group.any_in_warp(p, among, "failure.message");
        emit!(p, "if ({}) {{", has_failed.as_deref().unwrap_or("true"));
        let value = p.kernel.add_local("first_failed", Scalar::U64);
        let (first, place) = (p.local_name(value), &deal.place);
        p.set(value, &format!("failure.message ? {place} : ULONG_MAX"));
        self.group.reduce(p, among, &Accumulator { reducer: Reducer::Min, value, location: None });
        emit!(p, "if (RARE({first} != ULONG_MAX)) {{\nskip = {FAILED};");
        emit!(p, "if ({place} != {first}) failure.message = 0;\n}}\n}}");
    }
}

impl Deal {
    fn set_indices(&self, p: &mut Printer, nested: &Nested) {
        let mut rest = self.place.clone();
        for (number, (axis, (begin, length))) in
            nested.axes.iter().zip(&self.axes).enumerate().rev()
        {
            let offset = if number == 0 { rest.clone() } else { format!("{rest} % {length}") };
            p.set(axis.index, &format!("{begin} + {offset}"));
            rest = format!("{rest} / {length}");
        }
    }
}

/// The iterations of a pattern that fall to one work-item.
struct Share<'a> {
    deal: &'a Deal,
    nested: &'a Nested,
    batch: Batch,
    /// How many neighbouring iterations it takes at a time.
    piece: usize,
    /// C for the distance between the copies of a batch.
    gap: &'a str,
    /// Whether the length of the pattern comes from data.
    is_ragged: bool,
}

impl Share<'_> {
    /// Prints batches for as long as they are usual, and then the rest one by one.
    fn print(&self, p: &mut Printer, lowering: &mut dyn Lowering) {
        let (Deal { size, count, rank, place, .. }, piece) = (self.deal, self.piece);
        emit!(p, "uint first = {rank} * {piece};");
        if self.batch.copies > 1 {
            self.print_batches(p, lowering);
            emit!(p, "#pragma unroll 1");
        }
        let step = match piece {
            1 => count.clone(),
            _ => format!("({place} + 1) % {piece} ? 1 : ({count} - 1) * {piece} + 1"),
        };
        emit!(p, "for ({place} = first; {place} < {size}; {place} += {step}) {{");
        self.deal.set_indices(p, self.nested);
        p.block(&self.nested.body, lowering);
        emit!(p, "}}");
    }

    fn print_batches(&self, p: &mut Printer, lowering: &mut dyn Lowering) {
        let (Deal { size, count, .. }, Self { batch, gap, .. }) = (self.deal, self);
        let any_exists = format!("(max(first, 1u) < {size}) & ({size} < {MOST_TRIPS})");
        let (last, copy) = (format!("{size} - 1"), format!("(ulong)first + copy * {gap}"));
        batch.prepare(p, &any_exists, |p, is_last| {
            self.locate(p, if is_last { &last } else { "first" })
        });
        let mut rounds = |last: usize, exists: Option<&str>| {
            emit!(p, "#pragma unroll 1");
            emit!(p, "while (is_usual && first + {gap} * {last} < (uint){size}) {{");
            batch.round(p, &self.nested.body, lowering, exists, |p| self.locate(p, &copy));
            emit!(p, "first += {count} * {};\n}}", batch.copies);
        };
        // Neighbours would wait for each other's whole batches, and then for the rest.
        if !self.is_ragged {
            rounds(batch.copies - 1, None);
        }
        if self.is_ragged || batch.copies > 2 {
            rounds(0, Some(&format!("first + copy * {gap} < (uint){size}")));
        }
    }

    fn locate(&self, p: &mut Printer, at: &str) {
        emit!(p, "{} = {at};", self.deal.place);
        self.deal.set_indices(p, self.nested);
    }
}

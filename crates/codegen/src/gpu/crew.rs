//! What the work-items of a group do together: wait, vote, broadcast, reduce and scan.
//!
//! On NVIDIA's devices a warp does these with shuffles, and the other warps need not take part.
//! Each has a portable twin that goes through local memory, and that the whole group must reach.
//! The twins have two barriers and none in a loop: one member does the work, which also suits the
//! drivers that run a group as a loop on a CPU.

use granum_ir::{Accumulator, Reducer};

use super::parts::{Part, names, parts, put_row, row, store_words, take_row, twin};
use super::warps::{Warps, fills_warps};
use super::{WARP, address};
use crate::c::{CType, Printer, emit};
use crate::parameters::Param;

pub(super) const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE);";
const FULL_BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";
/// Local memory starts with the flags of votes. The words that members exchange follow.
const FLAG_WORDS: usize = 2;
/// The words that each member, or each warp, passes at a time.
const USUAL_WORDS: usize = 2;

/// Work-items that act as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Crew {
    Alone,
    /// `lanes` neighbours, a power of two.
    Lanes,
    Group,
}

/// The work-group of one kernel function. `member` is a work-item's number in it.
pub(super) struct Group {
    pub size: usize,
    has_ptx: bool,
    /// Whether `lanes` may be more than a warp.
    has_wide_lanes: bool,
    exchange_words: Option<usize>,
}

impl Group {
    /// Starts a kernel function.
    pub fn begin(p: &mut Printer, size: usize) -> Self {
        emit!(p, "const uint member = get_local_id(0);");
        address::fix_starts(p);
        p.declare_arrays(1);
        Self { size, has_ptx: p.target.has_ptx, has_wide_lanes: false, exchange_words: None }
    }

    /// As [`Self::begin`], with the lanes of a crew far apart, where shuffles do not reach.
    pub fn begin_interleaved(p: &mut Printer, size: usize) -> Self {
        let (bits, id) = (p.param(Param::LaneBits), "(uint)get_local_id(0)");
        emit!(p, "const uint member = ({id} << {bits}) % {size} + ({id} << {bits}) / {size};");
        address::fix_starts(p);
        p.declare_arrays(1);
        Self { size, has_ptx: false, has_wide_lanes: false, exchange_words: None }
    }

    pub fn end(&self, p: &mut Printer, role: &str) {
        p.uses_local_memory |= self.exchange_words.is_some();
        p.end_entry(role, &format!("__attribute__((reqd_work_group_size({}, 1, 1)))", self.size));
    }

    /// Declares `lanes`, which is 2 to the power of `bits`, and `lane`.
    pub fn declare_lanes(&mut self, p: &mut Printer, bits: &str, are_rows: bool) {
        self.has_wide_lanes = are_rows && self.size > WARP;
        emit!(
            p,
            "const uint lane_bits = {bits}, lanes = 1u << lane_bits, lane = member & (lanes - 1);"
        );
        if self.has_ptx && self.has_wide_lanes {
            // The whole group attends each meeting of such lanes, and a full mask is far cheaper.
            emit!(p, "const uint lane_mask = ~0u;");
        } else if self.has_ptx {
            emit!(
                p,
                "const uint lane_mask = lanes >= 32 ? ~0u : ~(~0u << lanes) << ((member - lane) & 31);"
            );
        }
    }

    pub fn local_words(&self) -> usize {
        self.exchange_words.map_or(0, |words| FLAG_WORDS + words)
    }

    /// The local memory that a group of this size needs, unless it scans with a location.
    pub fn usual_local_bytes(size: usize, has_ptx: bool) -> usize {
        let rows = if has_ptx && fills_warps(size) { WARP } else { size };
        8 * (FLAG_WORDS + USUAL_WORDS * rows)
    }

    /// Makes room for what another kernel function of the module exchanges.
    pub fn cover(&mut self, other: &Self) {
        self.exchange_words = self.exchange_words.max(other.exchange_words);
    }

    /// The C for the number of a crew's members, and for a work-item's number among them.
    pub fn count_and_rank(&self, crew: Crew) -> (String, &'static str) {
        match crew {
            Crew::Alone => ("1".to_owned(), "0"),
            Crew::Lanes => ("lanes".to_owned(), "lane"),
            Crew::Group => (self.size.to_string(), "member"),
        }
    }

    /// Who must reach an operation of `crew`.
    pub fn attendance(&self, crew: Crew) -> Crew {
        let needs_group = !self.has_ptx || self.has_wide_lanes;
        if crew == Crew::Lanes && needs_group { Crew::Group } else { crew }
    }

    fn exchange(&mut self, words: usize) -> String {
        self.exchange_words = self.exchange_words.max(Some(words));
        format!("(local_memory + {FLAG_WORDS})")
    }

    /// How a crew uses shuffles, if it can.
    fn warps(&self, crew: Crew) -> Option<Warps> {
        let (count, rank) = self.count_and_rank(crew);
        let (mask, is_wide) = match crew {
            _ if !self.has_ptx => return None,
            Crew::Group if !fills_warps(self.size) => return None,
            Crew::Group => {
                let mask = format!("{:#x}u", u32::MAX >> WARP.saturating_sub(self.size));
                (mask, (self.size > WARP).then_some("true"))
            }
            _ => ("lane_mask".to_owned(), self.has_wide_lanes.then_some("lanes > 32")),
        };
        Some(Warps { count, rank, mask, is_wide })
    }

    /// Makes what each member has written visible to the others.
    pub fn wait(&mut self, p: &mut Printer, crew: Crew) {
        match self.warps(crew) {
            _ if crew == Crew::Alone => {}
            Some(Warps { mask, is_wide, .. }) if crew == Crew::Lanes => {
                emit!(p, "asm volatile(\"bar.warp.sync %0;\" :: \"r\"({mask}) : \"memory\");");
                is_wide.into_iter().for_each(|is_wide| emit!(p, "if ({is_wide}) {FULL_BARRIER}"));
            }
            _ => emit!(p, "{FULL_BARRIER}"),
        }
    }

    /// Must come before the first [`Self::vote`].
    pub fn prepare_votes(&mut self, p: &mut Printer) {
        self.exchange(0);
        emit!(p, "__local uint *flags = (__local uint *)local_memory;\nuint ballot = 0;");
        emit!(p, "if (member == 0) flags[0] = flags[1] = flags[2] = flags[3] = 0;\n{BARRIER}");
    }

    /// Waits for the group, and gives for each of at most two questions whether it holds anywhere.
    /// Votes alternate between two sets of flags, so one barrier is enough.
    pub fn vote<const N: usize>(&mut self, p: &mut Printer, questions: [&str; N]) -> [String; N] {
        let flag = |question: usize| format!("flags[{} + (ballot & 1)]", 2 * question);
        emit!(p, "ballot++;");
        for (position, question) in questions.iter().enumerate() {
            emit!(p, "if ({question}) {} = ballot;", flag(position));
        }
        emit!(p, "{FULL_BARRIER}");
        std::array::from_fn(|position| format!("{} == ballot", flag(position)))
    }

    /// C for whether a number may be other than zero in any member, where a warp can tell at once.
    pub fn any_in_warp(&self, p: &mut Printer, crew: Crew, number: &str) -> Option<String> {
        self.warps(crew).map(|warps| warps.any(p, number))
    }

    /// Gives every member for which `wanted` holds the first member's values.
    pub fn broadcast(&mut self, p: &mut Printer, crew: Crew, values: &[Part], wanted: &str) {
        if crew == Crew::Alone {
            return;
        }
        let (count, rank) = self.count_and_rank(crew);
        for values in values.chunks(USUAL_WORDS) {
            let Some(warps) = self.warps(crew) else {
                let memory = self.exchange(self.size * values.len());
                emit!(p, "{BARRIER}\nif ({rank} == 0) {{");
                emit!(p, "for (uint other = member; other < member + {count}; other++) {{");
                // PoCL 3.1 loses these stores where it can make them a `memset`.
                self.put(p, values, &format!("((volatile __local ulong *){memory})"), "other");
                emit!(p, "}}\n}}\n{BARRIER}\nif ({wanted}) {{");
                self.take(p, values, &memory, "member");
                emit!(p, "}}");
                continue;
            };
            for value in values {
                let first = warps.shuffle(p, "idx", value, &format!("member - {rank}"));
                emit!(p, "{{\nconst {} sent = {first};", CType::of(value.1));
                emit!(p, "if ({wanted}) {} = sent;\n}}", value.0);
            }
            if let Some(is_wide) = warps.is_wide {
                let (memory, first) =
                    (self.exchange(self.size / WARP * values.len()), warps.first());
                emit!(p, "if ({is_wide}) {{\n{BARRIER}\nif ({rank} == 0) {{");
                put_row(p, values, &memory, &first);
                emit!(p, "}}\n{BARRIER}\nif ({wanted}) {{");
                take_row(p, values, &memory, &first);
                emit!(p, "}}\n}}");
            }
        }
    }

    /// Joins the members' accumulators, and leaves the same bits in each.
    pub fn reduce(&mut self, p: &mut Printer, crew: Crew, accumulator: &Accumulator) {
        if crew == Crew::Alone {
            return;
        }
        let own = parts(p, accumulator);
        let Some(warps) = self.warps(crew) else {
            return self.reduce_portably(p, crew, accumulator);
        };
        emit!(
            p,
            "#pragma unroll\nfor (uint gap = 16; gap; gap /= 2) {{\nif (gap < {}) {{",
            warps.count
        );
        let others: Vec<_> = own.iter().map(|part| warps.shuffle(p, "bfly", part, "gap")).collect();
        p.join(accumulator, &others);
        emit!(p, "}}\n}}");
        // Zeros of either sign tie, and each lane would keep its own.
        if own[0].1.is_float() && matches!(accumulator.reducer, Reducer::Min | Reducer::Max) {
            let first = warps.shuffle(p, "idx", &own[0], &format!("member - {}", warps.rank));
            emit!(p, "{} = {first};", own[0].0);
        }
        if let Some(is_wide) = warps.is_wide {
            let memory = self.open_warp_totals(p, is_wide, &own);
            take_row(p, &own, &memory, &warps.first());
            emit!(p, "for (uint other = 1; other < {} / {WARP}; other++) {{", warps.count);
            p.join(accumulator, &row(&own, &memory, &format!("({} + other)", warps.first())));
            emit!(p, "}}\n}}");
        }
    }

    /// Replaces each member's accumulator by `carry` joined with those of the members before it,
    /// and then joins them all into `carry`.
    pub fn scan(
        &mut self,
        p: &mut Printer,
        crew: Crew,
        accumulator: &Accumulator,
        carry: &Accumulator,
    ) {
        let (own, carried) = (parts(p, accumulator), parts(p, carry));
        let Some(warps) = self.warps(crew) else {
            return self.scan_portably(p, crew, &own, carry);
        };
        let Warps { count, rank, .. } = &warps;
        emit!(p, "{{");
        let total = twin(p, accumulator, "total");
        let totals = parts(p, &total);
        emit!(
            p,
            "#pragma unroll\nfor (uint gap = 1; gap < 32; gap *= 2) {{\nif (gap < {count}) {{"
        );
        for (part, other) in own.iter().zip(&totals) {
            emit!(p, "{} = {};", other.0, warps.shuffle(p, "up", part, "gap"));
        }
        emit!(p, "if ({rank} % 32 >= gap) {{");
        p.join(accumulator, &names(&totals));
        emit!(p, "}}\n}}\n}}");
        for (part, total) in own.iter().zip(&totals) {
            emit!(
                p,
                "{} = {};",
                total.0,
                warps.shuffle(p, "idx", part, &format!("member | ({count} - 1) "))
            );
            emit!(p, "{} = {};", part.0, warps.shuffle(p, "up", part, "1"));
        }
        emit!(p, "if ({rank} % 32 == 0) {{");
        p.reset(accumulator);
        emit!(p, "}}");
        if let Some(is_wide) = warps.is_wide {
            let memory = self.open_warp_totals(p, is_wide, &totals);
            p.reset(&total);
            emit!(p, "for (uint other = 0; other < {}; other++) {{", self.size / WARP);
            emit!(p, "if (other == member / 32) {{");
            p.join(accumulator, &names(&totals));
            emit!(p, "}}");
            p.join(&total, &row(&totals, &memory, "other"));
            emit!(p, "}}\n}}");
        }
        p.join(accumulator, &names(&carried));
        p.join(carry, &names(&totals));
        emit!(p, "}}");
    }

    fn reduce_portably(&mut self, p: &mut Printer, crew: Crew, accumulator: &Accumulator) {
        let own = parts(p, accumulator);
        let (count, rank) = self.count_and_rank(crew);
        let memory = self.exchange(self.size * own.len());
        self.put(p, &own, &memory, "member");
        emit!(p, "{BARRIER}\nif ({rank} == 0) {{");
        emit!(p, "for (uint other = member + 1; other < member + {count}; other++) {{");
        p.join(accumulator, &self.column(&own, &memory, "other"));
        emit!(p, "}}\nfor (uint other = member; other < member + {count}; other++) {{");
        self.put(p, &own, &memory, "other");
        emit!(p, "}}\n}}\n{BARRIER}");
        self.take(p, &own, &memory, "member");
    }

    fn scan_portably(&mut self, p: &mut Printer, crew: Crew, own: &[Part], carry: &Accumulator) {
        let carried = parts(p, carry);
        let (count, rank) = self.count_and_rank(crew);
        let memory = self.exchange(2 * self.size * own.len());
        let totals = format!("({memory} + {})", self.size * own.len());
        self.put(p, own, &memory, "member");
        emit!(p, "{BARRIER}\nif ({rank} == 0) {{");
        emit!(p, "for (uint other = member; other < member + {count}; other++) {{");
        self.take(p, own, &memory, "other");
        self.put(p, &carried, &memory, "other");
        p.join(carry, &names(own));
        emit!(p, "}}\nfor (uint other = member; other < member + {count}; other++) {{");
        self.put(p, &carried, &totals, "other");
        emit!(p, "}}\n}}\n{BARRIER}");
        self.take(p, own, &memory, "member");
        self.take(p, &carried, &totals, "member");
    }

    /// Joins the group's accumulators and stores them for the host.
    pub fn leave_partial_result(&mut self, p: &mut Printer) {
        let accumulators = p.kernel.accumulators.clone();
        accumulators.iter().for_each(|accumulator| self.reduce(p, Crew::Group, accumulator));
        if !accumulators.is_empty() {
            emit!(p, "if (member == 0) {{");
            store_words(p, &accumulators, "workspace", "get_group_id(0)");
            emit!(p, "}}");
        }
    }

    /// Opens a branch in which local memory has a row of `values` from each warp.
    fn open_warp_totals(&mut self, p: &mut Printer, is_wide: &str, values: &[Part]) -> String {
        let memory = self.exchange(self.size / WARP * values.len());
        emit!(p, "if ({is_wide}) {{\n{BARRIER}\nif (member % 32 == 0) {{");
        put_row(p, values, &memory, "member / 32");
        emit!(p, "}}\n{BARRIER}");
        memory
    }

    /// The values in a member's own words, which are the same whatever is exchanged. Nobody else
    /// touches them outside a pair of barriers.
    fn column(&self, values: &[Part], memory: &str, member: &str) -> Vec<String> {
        let word = |(at, (_, ty)): (usize, &Part)| {
            Printer::from_word(&format!("{memory}[{} + {member}]", at * self.size), *ty)
        };
        values.iter().enumerate().map(word).collect()
    }

    fn put(&self, p: &mut Printer, values: &[Part], memory: &str, member: &str) {
        for (at, (name, ty)) in values.iter().enumerate() {
            emit!(p, "{memory}[{} + {member}] = {};", at * self.size, Printer::to_word(name, *ty));
        }
    }

    fn take(&self, p: &mut Printer, values: &[Part], memory: &str, member: &str) {
        for ((name, _), word) in values.iter().zip(self.column(values, memory, member)) {
            emit!(p, "{name} = {word};");
        }
    }
}

//! The device's side of `status`: recording failures and output.
//!
//! The schedule declares `failure` with [`Printer::declare_failure`], and `iteration`, the
//! row-major number of the running iteration, wherever it reports or prints.

use granum_ir::{
    ExprId, Kernel, LocalId, MAX_FAILURE_VALUES, Message, MessageId, MessageKind, Piece, Scalar,
    StmtKind,
};

use super::{CType, Printer, emit};
use crate::Schedule;
use crate::status::{FAILURE, HAS_NARROW_KEYS, OUTPUT_LENGTH, OUTPUT_WORDS};

const SCRATCH_FAILURE: MessageKind = MessageKind::Implied("ValueError");

/// Adds a message for each `Scratch` statement. How much room there is depends on the schedule.
pub(crate) fn add_scratch_failures(kernel: &mut Kernel) {
    granum_ir::walk(&kernel.body, &mut |stmt| {
        if let StmtKind::Scratch { .. } = stmt.kind {
            let pieces = vec![
                Piece::Text("there is no room left for ".to_owned()),
                Piece::Value { position: 0, ty: Scalar::U64 },
                Piece::Text(
                    " bytes of scratch memory; ask for more with `set_scratch_size`".to_owned(),
                ),
            ];
            kernel.messages.push(Message {
                kind: SCRATCH_FAILURE,
                pieces,
                span: stmt.span,
                callers: Vec::new(),
            });
        }
    });
}

/// The C that writes 32 `bits` to two `words`, and the C that declares their `key`. Pieces of 16
/// bits leave 48 for the iteration.
fn wide_keys() -> (&'static str, String) {
    let begin = format!(
        "const ulong key = ~min(iteration, 0xfffffffffffeUL) << 16;\n\
         if (atom_max(status + {FAILURE}, 0) >> 16 > key >> 16) return;"
    );
    ("atom_max(words, key | (bits & 0xffff));\natom_max(words + 1, key | bits >> 16);", begin)
}

/// The same with 32-bit atomics, where pieces of 8 bits leave 24. Later iterations would share one
/// key and mix their pieces, so of those only the first to arrive reports.
fn narrow_keys() -> (&'static str, String) {
    let write_half = "volatile __global uint *halves = (volatile __global uint *)words;\n\
         atomic_max(halves, (uint)key | (bits & 0xff));\n\
         atomic_max(halves + 1, (uint)key | (bits >> 8 & 0xff));\n\
         atomic_max(halves + 2, (uint)key | (bits >> 16 & 0xff));\n\
         atomic_max(halves + 3, (uint)key | bits >> 24);";
    let begin = format!(
        "const uint key = ~(uint)min(iteration, 0xfffffeUL) << 8;\n\
         const uint is_late = atomic_xchg((volatile __global uint *)(status + {HAS_NARROW_KEYS}), 1);\n\
         if (is_late && iteration >= 0xfffffe) return;\n\
         if (atomic_max((volatile __global uint *)(status + {FAILURE}), 0u) >> 8 > key >> 8) return;"
    );
    (write_half, begin)
}

impl Printer<'_> {
    /// The representation of a scalar in the low bytes of a `ulong`.
    pub fn to_word(value: &str, ty: Scalar) -> String {
        match ty {
            Scalar::F32 => format!("(ulong)as_uint({value})"),
            Scalar::F64 => format!("as_ulong({value})"),
            _ => format!("(ulong){value}"),
        }
    }

    /// The inverse of [`Self::to_word`].
    pub fn from_word(word: &str, ty: Scalar) -> String {
        match ty {
            Scalar::F32 => format!("as_float((uint){word})"),
            Scalar::F64 => format!("as_double({word})"),
            _ => format!("(({}){word})", CType::of(ty)),
        }
    }

    fn words_of(&mut self, values: &[ExprId]) -> Vec<String> {
        let word = |&value| Self::to_word(&self.expr(value), self.kernel.exprs.ty(value));
        values.iter().map(word).collect()
    }

    /// Declares `failure`, whose `message` is not zero once the iteration has failed.
    pub fn declare_failure(&mut self) {
        // One copy keeps the CPU's hot code small; a call would cost a GPU registers.
        let linkage = match self.variant.schedule {
            Schedule::Cpu => "static __attribute__((noinline))",
            Schedule::Gpu => "HELPER",
        };
        let (write_half, begin) = match self.target.has_int64_atomics {
            true => wide_keys(),
            false => narrow_keys(),
        };
        // There is no loop, because one here crashed Intel's optimiser.
        self.define("Failure", || {
            let value = |k| {
                let word = FAILURE + 2 + 4 * k;
                format!(
                    "report_half(status + {word}, key, failure.values[{k}]);\n\
                     report_half(status + {}, key, failure.values[{k}] >> 32);\n",
                    word + 2
                )
            };
            format!(
                "typedef struct {{\nuint message;\nulong values[{MAX_FAILURE_VALUES}];\n}} Failure;\n\n\
                 HELPER void report_half(volatile __global ulong *words, ulong key, uint bits) {{\n\
                 {write_half}\n}}\n\n\
                 {linkage} void report(__global ulong *status, ulong iteration, Failure failure) {{\n\
                 {begin}\n\
                 report_half(status + {FAILURE}, key, failure.message - 1);\n{values}}}",
                values = (0..MAX_FAILURE_VALUES).map(value).collect::<String>(),
            )
        });
        emit!(self, "Failure failure = {{0, {{0}}}};");
    }

    /// The statements that report `failure` under `rank`, with the indices of its iteration.
    /// `in_lane` is the index that runs along the lanes, if the variable `lane` says which one failed.
    pub fn report(&mut self, rank: &str, in_lane: Option<LocalId>) -> String {
        let mut code = String::new();
        for (position, index) in self.kernel.reported_indices() {
            let lane = if in_lane == Some(index) { " + lane" } else { "" };
            code +=
                &format!("failure.values[{position}] = (long){}{lane};\n", self.local_name(index));
        }
        code + &format!("report(status, {rank}, failure);")
    }

    /// Fills in `failure` from C expressions of type `ulong`.
    pub fn set_failure(&mut self, message: MessageId, words: &[String]) {
        emit!(self, "failure.message = {};", message.index() + 1);
        for (position, word) in words.iter().enumerate() {
            emit!(self, "failure.values[{position}] = {word};");
        }
    }

    /// What the `Scratch` statement being printed reports if it does not fit. It takes one value,
    /// the bytes asked for.
    pub fn scratch_failure(&self) -> MessageId {
        let is_here = |(_, message): &(_, &Message)| {
            Some(message.span) == self.out.span && message.kind == SCRATCH_FAILURE
        };
        self.kernel.messages.iter().filter(is_here).last().map_or(MessageId::new(0), |(id, _)| id)
    }

    /// Ends the iteration with a failure.
    pub fn fail(&mut self, message: MessageId, values: &[ExprId]) {
        let words = self.words_of(values);
        self.set_failure(message, &words);
        emit!(self, "goto {};", self.failure_exit);
    }

    pub(super) fn print(&mut self, message: MessageId, values: &[ExprId]) {
        let length = values.len() + 2;
        let counter = format!("(volatile __global uint *)(status + {OUTPUT_LENGTH})");
        // The first test keeps the counter from wrapping.
        emit!(self, "if (atomic_or({counter}, 0) <= {OUTPUT_WORDS}) {{");
        emit!(self, "const uint entry = atomic_add({counter}, {length});");
        emit!(
            self,
            "if (entry < {OUTPUT_WORDS}) output[entry] = {length}UL << 32 | {};",
            message.index()
        );
        emit!(self, "if (entry + {length} <= {OUTPUT_WORDS}) {{\noutput[entry + 1] = iteration;");
        for (position, word) in self.words_of(values).into_iter().enumerate() {
            emit!(self, "output[entry + {}] = {word};", position + 2);
        }
        emit!(self, "}}\n}}");
    }
}

//! The device's side of `status`: recording failures and output.
//!
//! The schedule declares `failure` with [`Printer::declare_failure`], and `iteration`, the
//! row-major number of the running iteration, wherever it reports or prints.

use granum_ir::{ExprId, MAX_FAILURE_VALUES, MessageId, Scalar};

use super::{CType, Printer, emit};
use crate::status::{FAILURE, OUTPUT_LENGTH, OUTPUT_WORDS};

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
        // Pieces of 16 bits leave 48 for the iteration. Without 64-bit atomics the first failure
        // to arrive is kept.
        self.define("Failure", || {
            format!(
                "typedef struct {{\nuint message;\nulong values[{MAX_FAILURE_VALUES}];\n}} Failure;\n\n\
                 HELPER void report_piece(volatile __global ulong *word, ulong key, ulong piece) {{\n\
                 #ifdef cl_khr_int64_extended_atomics\n\
                 atom_max(word, key | (piece & 0xffff));\n\
                 #else\n\
                 *word = key | (piece & 0xffff);\n\
                 #endif\n}}\n\n\
                 HELPER void report(__global ulong *status, ulong iteration, Failure failure) {{\n\
                 #ifndef cl_khr_int64_extended_atomics\n\
                 if (atomic_xchg((volatile __global uint *)(status + {claim}), 1)) return;\n\
                 #endif\n\
                 const ulong key = ~min(iteration, 0xfffffffffffeUL) << 16;\n\
                 ulong piece = failure.message - 1;\n\
                 #pragma unroll 1\n\
                 for (int k = 0; k < {words}; k++, piece >>= 16) {{\n\
                 if (k % 4 == 2) piece = {value};\n\
                 report_piece(status + {FAILURE} + k, key, piece);\n}}\n}}",
                claim = FAILURE - 1,
                words = 2 + 4 * MAX_FAILURE_VALUES,
                // Constant indices keep `failure` in registers.
                value = (0..MAX_FAILURE_VALUES)
                    .map(|k| format!("k == {} ? failure.values[{k}] : ", 2 + 4 * k))
                    .chain(["0".to_owned()])
                    .collect::<String>(),
            )
        });
        emit!(self, "Failure failure = {{0, {{0}}}};");
    }

    /// Fills in `failure` from C expressions of type `ulong`.
    pub fn set_failure(&mut self, message: MessageId, words: &[String]) {
        emit!(self, "failure.message = {};", message.index() + 1);
        for (position, word) in words.iter().enumerate() {
            emit!(self, "failure.values[{position}] = {word};");
        }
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

//! The function that records a failure in the status words, as `granum_launch::status` reads them.
//!
//! The record is cut into pieces. Each is written by atomic maximum under a key that falls as the
//! failure's rank rises, so all pieces come from the lowest rank, with no lock.

use granum_launch::status::{FAILURE, FAILURE_VALUES, HAS_NARROW_KEYS};

use super::Library;

/// The C that writes 32 `bits` to two `words`, and the C that declares their `key`. Pieces of 16
/// bits leave 48 for the rank.
fn wide_keys() -> (&'static str, String) {
    let begin = format!(
        "const ulong key = ~min(rank, 0xfffffffffffeUL) << 16;\n\
         if (atom_max(status + {FAILURE}, 0) >> 16 > key >> 16) return;"
    );
    ("atom_max(words, key | (bits & 0xffff));\natom_max(words + 1, key | bits >> 16);", begin)
}

/// The same with 32-bit atomics, where pieces of 8 bits leave 24. Higher ranks would share one key
/// and mix their pieces, so of those only the first to arrive reports.
fn narrow_keys() -> (&'static str, String) {
    let write_half = "volatile __global uint *halves = (volatile __global uint *)words;\n\
         atomic_max(halves, (uint)key | (bits & 0xff));\n\
         atomic_max(halves + 1, (uint)key | (bits >> 8 & 0xff));\n\
         atomic_max(halves + 2, (uint)key | (bits >> 16 & 0xff));\n\
         atomic_max(halves + 3, (uint)key | bits >> 24);";
    let begin = format!(
        "const uint key = ~(uint)min(rank, 0xfffffeUL) << 8;\n\
         const uint is_late = atomic_xchg((volatile __global uint *)(status + {HAS_NARROW_KEYS}), 1);\n\
         if (is_late && rank >= 0xfffffe) return;\n\
         if (atomic_max((volatile __global uint *)(status + {FAILURE}), 0u) >> 8 > key >> 8) return;"
    );
    (write_half, begin)
}

impl Library<'_> {
    pub fn report(&mut self) -> &'static str {
        // One copy keeps the CPU's hot code small; a call would cost a GPU registers.
        let linkage =
            if self.options.has_workers { "static __attribute__((noinline))" } else { "HELPER" };
        let (write_half, begin) =
            if self.target.has_int64_atomics { wide_keys() } else { narrow_keys() };
        // There is no loop, because one here crashed Intel's optimiser.
        self.define("report", || {
            let (mut parameters, mut writes) = (String::new(), String::new());
            for position in 0..FAILURE_VALUES {
                let (value, word) = (format!("value{position}"), FAILURE + 2 + 4 * position);
                parameters += &format!(", ulong {value}");
                writes += &format!("report_half(status + {word}, key, {value});\n");
                writes += &format!("report_half(status + {}, key, {value} >> 32);\n", word + 2);
            }
            format!(
                "HELPER void report_half(volatile __global ulong *words, ulong key, uint bits) {{\n\
                 {write_half}\n}}\n\n\
                 {linkage} void report(__global ulong *status, ulong rank, uint message{parameters}) {{\n\
                 {begin}\nreport_half(status + {FAILURE}, key, message);\n{writes}}}"
            )
        });
        "report"
    }
}

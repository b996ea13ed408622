//! The status words through which workers hand memory to each other.
//!
//! OpenCL 1.2 orders nothing between work-groups, and PoCL's `mem_fence` is empty. That goes unseen
//! on x86, but Arm reorders loads and stores. So where kernels run on the process's own threads,
//! these use clang's atomics with acquire and release ordering.

use crate::c::{Printer, emit};

const FENCE: &str = "mem_fence(CLK_GLOBAL_MEM_FENCE);";

/// The first 32 bits of a status word, for atomics.
pub(super) fn status_word(word: usize) -> String {
    format!("(volatile __global uint *)(status + {word})")
}

/// Reads a word that other workers write. A simulator takes a plain read for a race.
pub(super) fn peek(p: &Printer, word: usize) -> String {
    let address = status_word(word);
    if p.target.shares_memory { format!("*{address}") } else { format!("atomic_or({address}, 0)") }
}

/// Waits for `value`, and then sees all that was written before [`publish`] stored it.
pub(super) fn await_value(p: &mut Printer, word: usize, value: &str) {
    let address = status_word(word);
    if p.target.shares_memory {
        emit!(p, "while (__atomic_load_n({address}, __ATOMIC_ACQUIRE) != {value}) {{}}");
    } else {
        emit!(p, "while (atomic_or({address}, 0) != {value}) {{}}\n{FENCE}");
    }
}

pub(super) fn publish(p: &mut Printer, word: usize, value: &str) {
    let address = status_word(word);
    if p.target.shares_memory {
        emit!(p, "__atomic_store_n({address}, {value}, __ATOMIC_RELEASE);");
    } else {
        emit!(p, "{FENCE}\natomic_xchg({address}, {value});");
    }
}

/// Sets the lowest clear bit of a word, and declares its number as `bit`.
pub(super) fn lock_first_bit(p: &mut Printer, word: usize, bit: &str) {
    let (half, mask) = half_and_mask(word, bit);
    emit!(p, "uint {bit} = 0;");
    if p.target.shares_memory {
        emit!(p, "while (__atomic_fetch_or({half}, {mask}, __ATOMIC_ACQUIRE) & {mask}) {bit}++;");
    } else {
        emit!(p, "while (atomic_or({half}, {mask}) & {mask}) {bit}++;\n{FENCE}");
    }
}

pub(super) fn unlock_bit(p: &mut Printer, word: usize, bit: &str) {
    let (half, mask) = half_and_mask(word, bit);
    if p.target.shares_memory {
        emit!(p, "__atomic_fetch_and({half}, ~{mask}, __ATOMIC_RELEASE);");
    } else {
        emit!(p, "{FENCE}\natomic_and({half}, ~{mask});");
    }
}

/// Not every device has 64-bit atomics, so a bit is reached through the half that holds it.
fn half_and_mask(word: usize, bit: &str) -> (String, String) {
    (format!("{} + {bit} / 32", status_word(word)), format!("(1u << {bit} % 32)"))
}

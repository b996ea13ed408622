//! The functions that compiled kernels may call.
//!
//! Kernels follow the calling convention of ELF systems, even on Windows, so each function here is
//! a wrapper with that convention. Being part of the extension, none can be missing at run time.

use super::groups::{self, ITEM};

/// Kernels that have a barrier import this.
pub(super) const BARRIER: &str = "granum_barrier";

/// What the serial code of a whole function calls. Its first word of exchange is the address of this.
pub(crate) struct Services<'a> {
    pub serve: &'a mut dyn FnMut(usize, &mut [u64]) -> bool,
    /// How many words follow that one.
    pub words: usize,
}

/// # Safety
/// `exchange` is as [`Services`] says.
unsafe fn serve(exchange: *mut u64, site: usize) -> bool {
    // SAFETY: as required above.
    unsafe {
        let services = &mut *(*exchange as usize as *mut Services);
        (services.serve)(site, std::slice::from_raw_parts_mut(exchange.add(1), services.words))
    }
}

mod c {
    // SAFETY: C99 fixes these signatures, and every argument is allowed.
    unsafe extern "C" {
        pub safe fn acosh(x: f64) -> f64;
        pub safe fn asinh(x: f64) -> f64;
        pub safe fn atanh(x: f64) -> f64;
        pub safe fn erf(x: f64) -> f64;
        pub safe fn erfc(x: f64) -> f64;
        pub safe fn lgamma(x: f64) -> f64;
        pub safe fn tgamma(x: f64) -> f64;
        pub safe fn nextafter(x: f64, y: f64) -> f64;
        pub safe fn nextafterf(x: f32, y: f32) -> f32;
        pub safe fn remainder(x: f64, y: f64) -> f64;
    }
}

/// Defines `address` for a calling convention, which must be that of [`groups::Entry`].
macro_rules! with_convention {
    ($abi:literal) => {
        pub(super) fn address(name: &str) -> Option<usize> {
            table!($abi, name)
        }
    };
}

macro_rules! wrap {
    ($abi:literal, fn($($name:ident: $ty:ty),*) -> $result:ty $body:block) => {{
        extern $abi fn wrapper($($name: $ty),*) -> $result $body
        wrapper as *const () as usize
    }};
    ($abi:literal, $ty:ty, $function:path, $($name:ident),*) => {
        wrap!($abi, fn($($name: $ty),*) -> $ty { $function($($name),*) })
    };
}

macro_rules! table {
    ($abi:literal, $name:expr) => {
        Some(match $name {
            // What the prelude declares.
            BARRIER => wrap!($abi, fn() -> () { groups::barrier() }),
            "granum_call" => wrap!($abi, fn(exchange: *mut u64, site: usize) -> u64 {
                // SAFETY: only a routine's code calls this, with the words that it was given.
                unsafe { serve(exchange, site) }.into()
            }),
            "granum_local_id" => wrap!($abi, fn() -> usize { ITEM.get().local_id }),
            "granum_group_id" => wrap!($abi, fn() -> usize { ITEM.get().group_id }),
            "granum_local_size" => wrap!($abi, fn() -> usize { ITEM.get().group_size }),
            "granum_num_groups" => wrap!($abi, fn() -> usize { ITEM.get().groups }),
            "granum_acos" => wrap!($abi, f64, f64::acos, x),
            "granum_acosh" => wrap!($abi, f64, c::acosh, x),
            "granum_asin" => wrap!($abi, f64, f64::asin, x),
            "granum_asinh" => wrap!($abi, f64, c::asinh, x),
            "granum_atan" => wrap!($abi, f64, f64::atan, x),
            "granum_atan2" => wrap!($abi, f64, f64::atan2, y, x),
            "granum_atanh" => wrap!($abi, f64, c::atanh, x),
            "granum_cbrt" => wrap!($abi, f64, f64::cbrt, x),
            "granum_cos" => wrap!($abi, f64, f64::cos, x),
            "granum_cosh" => wrap!($abi, f64, f64::cosh, x),
            "granum_erf" => wrap!($abi, f64, c::erf, x),
            "granum_erfc" => wrap!($abi, f64, c::erfc, x),
            "granum_exp" => wrap!($abi, f64, f64::exp, x),
            "granum_exp2" => wrap!($abi, f64, f64::exp2, x),
            "granum_expm1" => wrap!($abi, f64, f64::exp_m1, x),
            "granum_fmod" => wrap!($abi, f64, std::ops::Rem::rem, x, y),
            "granum_hypot" => wrap!($abi, f64, f64::hypot, x, y),
            "granum_lgamma" => wrap!($abi, f64, c::lgamma, x),
            "granum_log" => wrap!($abi, f64, f64::ln, x),
            "granum_log10" => wrap!($abi, f64, f64::log10, x),
            "granum_log1p" => wrap!($abi, f64, f64::ln_1p, x),
            "granum_log2" => wrap!($abi, f64, f64::log2, x),
            "granum_nextafter" => wrap!($abi, f64, c::nextafter, x, y),
            "granum_nextafterf" => wrap!($abi, f32, c::nextafterf, x, y),
            "granum_pow" => wrap!($abi, f64, f64::powf, x, y),
            "granum_remainder" => wrap!($abi, f64, c::remainder, x, y),
            "granum_sin" => wrap!($abi, f64, f64::sin, x),
            "granum_sinh" => wrap!($abi, f64, f64::sinh, x),
            "granum_tan" => wrap!($abi, f64, f64::tan, x),
            "granum_tanh" => wrap!($abi, f64, f64::tanh, x),
            "granum_tgamma" => wrap!($abi, f64, c::tgamma, x),
            // What clang calls where the CPU has no instruction.
            "ceil" => wrap!($abi, f64, f64::ceil, x),
            "ceilf" => wrap!($abi, f32, f32::ceil, x),
            "floor" => wrap!($abi, f64, f64::floor, x),
            "floorf" => wrap!($abi, f32, f32::floor, x),
            "fma" => wrap!($abi, f64, f64::mul_add, a, b, c),
            "fmaf" => wrap!($abi, f32, f32::mul_add, a, b, c),
            "fmax" => wrap!($abi, f64, f64::max, a, b),
            "fmaxf" => wrap!($abi, f32, f32::max, a, b),
            "fmin" => wrap!($abi, f64, f64::min, a, b),
            "fminf" => wrap!($abi, f32, f32::min, a, b),
            "rint" | "nearbyint" | "roundeven" => wrap!($abi, f64, f64::round_ties_even, x),
            "rintf" | "nearbyintf" | "roundevenf" => wrap!($abi, f32, f32::round_ties_even, x),
            "round" => wrap!($abi, f64, f64::round, x),
            "roundf" => wrap!($abi, f32, f32::round, x),
            "trunc" => wrap!($abi, f64, f64::trunc, x),
            "truncf" => wrap!($abi, f32, f32::trunc, x),
            "memcpy" | "memmove" => {
                wrap!($abi, fn(to: *mut u8, from: *const u8, bytes: usize) -> *mut u8 {
                    // SAFETY: only compiled kernels call this, with C's meaning.
                    unsafe { to.copy_from(from, bytes) };
                    to
                })
            }
            "memset" => wrap!($abi, fn(to: *mut u8, byte: i32, bytes: usize) -> *mut u8 {
                // SAFETY: only compiled kernels call this, with C's meaning.
                unsafe { to.write_bytes(byte as u8, bytes) };
                to
            }),
            _ => return None,
        })
    };
}

#[cfg(target_arch = "x86_64")]
with_convention!("sysv64");
#[cfg(not(target_arch = "x86_64"))]
with_convention!("C");

//! NVIDIA's instructions for the lanes of a warp, as inline PTX.

use super::WARP;
use super::parts::Part;
use crate::c::Printer;

/// Whether every warp of a group is whole, or the only one is a power of two.
pub(super) fn fills_warps(size: usize) -> bool {
    size.is_multiple_of(WARP) || size.is_power_of_two()
}

/// A crew as its warps see it. Each field is C.
pub(super) struct Warps {
    pub count: String,
    pub rank: &'static str,
    /// The crew's members within a warp.
    pub mask: String,
    /// The condition on which the crew has several warps.
    pub is_wide: Option<&'static str>,
}

impl Warps {
    /// C for the number of the crew's first warp.
    pub fn first(&self) -> String {
        match self.rank {
            "member" => "0".to_owned(),
            rank => format!("(member - {rank}) / {WARP}"),
        }
    }

    pub fn any(&self, p: &mut Printer, number: &str) -> String {
        p.define("warp_any", || {
            "HELPER uint warp_any(uint value, uint mask) {\n\
         asm volatile(\"{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, %1; \
         selp.u32 %0, 1, 0, p; }\" : \"+r\"(value) : \"r\"(mask));\nreturn value;\n}"
                .to_owned()
        });
        format!("RARE({} || warp_any({number}, {}))", self.is_wide.unwrap_or("false"), self.mask)
    }

    /// The value that another lane has. `mode` is PTX's name for how `which` selects it.
    pub fn shuffle(&self, p: &mut Printer, mode: &str, (value, ty): &Part, which: &str) -> String {
        let name = format!("shuffle_{mode}");
        let limit = if mode == "up" { 0 } else { 31 };
        p.define(&name, || {
            format!(
                "HELPER uint {name}(uint value, uint which, uint mask) {{\n\
                 asm volatile(\"shfl.sync.{mode}.b32 %0, %0, %1, {limit}, %2;\" \
                 : \"+r\"(value) : \"r\"(which), \"r\"(mask));\nreturn value;\n}}\n\n\
                 HELPER ulong {name}_wide(ulong value, uint which, uint mask) {{\n\
                 const uint low = {name}(value, which, mask), high = {name}(value >> 32, which, mask);\n\
                 return (ulong)high << 32 | low;\n}}"
            )
        });
        let (suffix, word) =
            (if ty.bytes() == 8 { "_wide" } else { "" }, Printer::to_word(value, *ty));
        Printer::from_word(&format!("{name}{suffix}({word}, {which}, {})", self.mask), *ty)
    }
}

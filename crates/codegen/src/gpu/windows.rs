//! Loads neighbouring narrow elements as the aligned words that hold them, and cuts them out again.

use granum_ir::{Element, ExprId, LocalId, Scalar};
use granum_passes::Affine;

use super::address;
use super::tuning::WIDEST_WINDOW;
use crate::c::{CType, Printer, emit};

/// Neighbouring elements of an array that are loaded together.
pub(super) struct Window {
    name: String,
    /// Its first element.
    element: Element,
    /// That element's indices, without the constant along the contiguous axis.
    lines: Vec<Affine>,
    low: i64,
    high: i64,
}

/// Finds or makes a window for an element. Gives its number, and the element's constant.
pub(super) fn include(
    p: &mut Printer,
    windows: &mut Vec<Window>,
    element: &Element,
) -> (usize, i64) {
    let line = |&index: &ExprId| Affine::of(&p.kernel.exprs, index);
    let mut lines: Vec<_> = element.indices.iter().map(line).collect();
    let axis = p.variant.unit_axis(&p.kernel, element.array).unwrap_or(0);
    let at = std::mem::take(&mut lines[axis].constant);
    let known = windows.iter().position(|window| {
        (window.element.array, &window.lines) == (element.array, &lines)
            && at.max(window.high).abs_diff(at.min(window.low)) <= WIDEST_WINDOW as u64
    });
    let Some(number) = known else {
        windows.push(Window {
            name: p.fresh("window"),
            element: element.clone(),
            lines,
            low: at,
            high: at,
        });
        return (windows.len() - 1, at);
    };
    let window = &mut windows[number];
    if at < window.low {
        (window.low, window.element) = (at, element.clone());
    }
    window.high = window.high.max(at);
    (number, at)
}

/// Each word that is read holds a byte of the window, and buffers consist of whole words.
pub(super) fn load_windows(p: &mut Printer, windows: &[Window]) {
    for window in windows {
        let (name, bytes) = (&window.name, window.bytes(p, window.high + 1));
        let place = address::place(p, &window.element, &|_| false);
        emit!(p, "const size_t {name} = (size_t)&{place};\nconst uint {name}_skew = {name} & 3;");
        let first = address::pointer(p, &format!("{name} & ~3UL"));
        for word in 0..=bytes.div_ceil(4) {
            let mut value = format!("((__global const uint *){first})[{word}]");
            if 4 * word >= bytes {
                value = format!("{name}_skew > {} ? {value} : 0", 4 * word - bytes);
            }
            emit!(p, "const uint {name}_{word} = {value};");
        }
    }
}

impl Window {
    /// How far into the window the element with this constant lies.
    fn bytes(&self, p: &Printer, at: i64) -> usize {
        (at - self.low) as usize * p.kernel.arrays[self.element.array].element.bytes()
    }

    /// Sets `local` to the element with this constant.
    pub fn extract(&self, p: &mut Printer, at: i64, local: LocalId) {
        let (name, bytes, ty) = (&self.name, self.bytes(p, at), p.kernel.locals[local].ty);
        let has_ptx = p.target.has_ptx;
        p.define("straddle", || {
            let body = match has_ptx {
                true => "asm(\"shf.r.wrap.b32 %0, %0, %1, %2;\" : \"+r\"(low) : \"r\"(high), \"r\"(bits));\nreturn low;",
                false => "return ((ulong)high << 32 | low) >> bits;",
            };
            format!("HELPER uint straddle(uint low, uint high, uint bits) {{\n{body}\n}}")
        });
        let word =
            format!("straddle({name}_{}, {name}_{}, 8 * {name}_skew)", bytes / 4, bytes / 4 + 1);
        let test = if ty == Scalar::Bool { " != 0" } else { "" };
        p.set(local, &format!("({})({word} >> {}){test}", CType::stored(ty), 8 * (bytes % 4)));
    }
}

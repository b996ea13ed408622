//! Small kernels, and the text that shows what a pass does to one.

use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{Block, Kernel, Layout};
use granum_passes::analysis::Proof;

const ARGUMENTS: &[(&str, &str)] = &[
    ("a", "float64[:, :]"),
    ("b", "float64[:, :]"),
    ("c", "float64[:, :]"),
    ("x", "float64[:]"),
    ("y", "float64[:]"),
    ("at", "int64[:]"),
    ("small", "uint8[:]"),
    ("n", "int"),
];

/// A kernel over `i` and `j`, on row-major arrays that share no memory. It has only the checks that
/// no proof could remove.
pub fn kernel(body: &str) -> Kernel {
    let text = format!(
        "def kernel(i, j, a, b, c, x, y, at, small, n):\n    {}\n",
        body.replace('\n', "\n    ")
    );
    let request = Request { rank: 2, ..Request::new(Pattern::For, ARGUMENTS) };
    let mut kernel = request.translate(&text).expect("a valid kernel").kernel;
    granum_passes::run(&mut kernel, "simplify", granum_passes::simplify::simplify);
    Proof::prepare(&kernel).apply(&mut kernel);
    granum_passes::run(&mut kernel, "simplify", granum_passes::simplify::simplify);
    let unit_axes = kernel.input_arrays().map(|(id, _)| Some(kernel.arrays[id].rank as u8 - 1));
    kernel.layout = Layout { is_disjoint: true, is_narrow: false, unit_axes: unit_axes.collect() };
    kernel
}

/// The body before a pass, and the named blocks that the pass makes of it.
pub fn before_and_parts(
    text: &str,
    pass: impl FnOnce(&mut Kernel, Block) -> Vec<(&'static str, Block)>,
) -> String {
    show(text, kernel(text), pass)
}

fn show(
    text: &str,
    mut kernel: Kernel,
    pass: impl FnOnce(&mut Kernel, Block) -> Vec<(&'static str, Block)>,
) -> String {
    let body = std::mem::take(&mut kernel.body);
    let mut parts = vec![("before", body.clone())];
    parts.extend(pass(&mut kernel, body));
    let show = |(name, block): &(_, Block)| format!("\n# {name}\n{}", kernel.show_block(block));
    format!("{text}\n{}", parts.iter().map(show).collect::<String>())
}

pub fn before_and_after<T>(text: &str, pass: impl FnOnce(&mut Kernel, &mut Block) -> T) -> String {
    before_and_parts(text, |kernel, mut body| {
        pass(kernel, &mut body);
        vec![("after", body)]
    })
}

/// The same for a whole function, as the front end leaves it.
#[allow(dead_code, reason = "not every file of tests uses it")]
pub fn rewritten(request: Request, text: &str, pass: fn(&mut Kernel, &mut Block)) -> String {
    let kernel = request.translate(text).expect("a valid kernel").kernel;
    show(text, kernel, |kernel, mut body| {
        pass(kernel, &mut body);
        vec![("after", body)]
    })
}

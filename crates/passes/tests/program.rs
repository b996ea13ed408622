//! Each pass over a whole function, on a few lines.

use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{Block, Kernel, Options};
use granum_passes::program::{self, Independent};
use granum_passes::simplify;
use insta::assert_snapshot;

const ARGUMENTS: &[(&str, &str)] = &[("x", "float64[:]"), ("y", "float64[:]"), ("n", "int")];

fn function(body: &str, check_bounds: bool) -> Kernel {
    let text = format!("def kernel(x, y, n):\n    {}\n", body.replace('\n', "\n    "));
    let options = Options { check_bounds, ..Options::default() };
    let request = Request { options, ..Request::new(Pattern::For, ARGUMENTS) };
    let mut kernel = request.translate_function(&text, false).expect("a valid function").kernel;
    granum_passes::run(&mut kernel, "simplify", simplify::simplify);
    kernel
}

fn before_and_after<T>(text: &str, pass: impl FnOnce(&mut Kernel, &mut Block) -> T) -> String {
    let mut kernel = function(text, false);
    let before = kernel.show_block(&kernel.body);
    granum_passes::run(&mut kernel, "tested", pass);
    format!("{text}\n\n# before\n{before}\n# after\n{}", kernel.show_block(&kernel.body))
}

fn outline(kernel: &mut Kernel, body: &mut Block) -> Vec<program::Outlined> {
    program::outline(kernel, body, true).0
}

const ALLOCATING: &str = "for i in range(n):\n    t = np.empty(n)\n    t[0] = i\n    print(t[0])";

#[test]
fn an_invariant_leaves_its_loop() {
    let text = "for i in range(n):\n    c = n * 0.5\n    x[i] = c * (i + c)";
    assert_snapshot!(before_and_after(text, program::hoist));
}

#[test]
fn a_parallel_loop_is_launched_if_it_has_enough_work() {
    assert_snapshot!(before_and_after("for i in pk.prange(n):\n    x[i] = i", outline));
}

#[test]
fn a_plain_loop_runs_in_place_if_its_launch_is_declined() {
    assert_snapshot!(before_and_after("for i in range(n):\n    x[i] = -y[i]", outline));
}

#[test]
fn a_plain_loop_whose_trips_clearly_depend_on_each_other_is_not_outlined() {
    for text in [
        "s = 1.0\nfor i in range(n):\n    s = s * 2 + x[i]\nreturn s",
        "for i in range(n):\n    x[0] = y[i]",
        "for i in range(n):\n    if y[i] < 0:\n        break\n    x[i] = 1",
        "for i in range(n):\n    print(i)",
    ] {
        assert!(granum_passes::run(&mut function(text, true), "tested", outline).is_empty());
    }
}

#[test]
fn a_loop_spends_fuel() {
    let poll =
        |kernel: &mut _, body: &mut _| program::add_polls(kernel, body, &Independent::default());
    assert_snapshot!(before_and_after("while n > 1:\n    n >>= 1\nreturn n", poll));
}

#[test]
fn a_loop_gets_a_version_for_separate_arrays() {
    let version =
        |kernel: &mut _, body: &mut _| program::version(kernel, body, &mut Independent::default());
    assert_snapshot!(before_and_after("for i in range(n):\n    x[i] += y[0]", version));
}

#[test]
fn an_allocation_takes_an_earlier_block() {
    assert_snapshot!(before_and_after(ALLOCATING, program::reuse_blocks));
}

#[test]
fn memory_in_use_is_named_before_an_allocation() {
    let text = "a = np.empty(n)\na[0] = 1\nb = np.empty(n)\nb[0] = a[0]\nreturn b";
    assert_snapshot!(before_and_after(text, program::free_unused));
}

#[test]
fn an_allocation_in_a_kernel_becomes_a_work_array() {
    assert_snapshot!(before_and_after(ALLOCATING, program::place_work_arrays));
}

#[test]
fn a_single_access_is_launched_on_a_gpu() {
    assert_snapshot!(before_and_after("x[0] = 1", program::launch_single_accesses));
}

#[test]
fn a_serial_loop_fetches_its_arrays_from_a_gpu() {
    assert_snapshot!(before_and_after(
        "for i in range(n):\n    x[0] += y[i]",
        program::fetch_for_loops
    ));
}

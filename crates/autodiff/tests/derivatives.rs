//! The form of some derivatives. The Python tests check their values.

use granum_autodiff::Request;
use granum_front::testing::Launch;
use granum_front::{ElementType, HostId, Pattern, Refusal, Structure, Translation};
use granum_ir::{Kernel, Launching, Level, Options, Scalar, Stmt, statements};
use insta::assert_snapshot;

type Mode = fn(Translation, &Request) -> Result<Translation, Refusal>;

/// A derivative with respect to `x`.
fn derive(mode: Mode, body: &str, is_on_gpu: bool) -> Kernel {
    let text = format!("def kernel(x, at, n):\n    {}\n", body.replace('\n', "\n    "));
    let options = Options { check_bounds: false, ..Options::default() };
    let arguments = &[("x", "float64[:]"), ("at", "int64[:]"), ("n", "int")];
    let launch = Launch { options, ..Launch::new(Pattern::For, arguments) };
    let function = launch.translate_function(&text, is_on_gpu).expect("a valid function");
    let x = Structure::Array { element: ElementType::Scalar(Scalar::F64), rank: 1 };
    let arguments = vec![(function.interface.arrays[0].object, x)];
    let request = Request { arguments, first_extra: HostId(1000), is_on_gpu };
    mode(function, &request).expect("a derivative").kernel
}

fn gradient(body: &str, is_on_gpu: bool) -> Kernel {
    derive(granum_autodiff::gradient, body, is_on_gpu)
}

fn sum_of(term: &str) -> String {
    format!("s = 0.0\nfor i in pk.prange(1, n):\n    {term}\nreturn s")
}

/// The statements of the launches that run unless an array is broadcast or an index negative.
fn usual(kernel: &Kernel) -> impl Iterator<Item = &Stmt> {
    let launches = statements(&kernel.body).filter_map(Stmt::as_nested);
    let usual = launches.filter(|it| it.level != Level::Launch(Launching::RareStatement));
    usual.flat_map(|launch| statements(&launch.body))
}

fn has_atomics(kernel: &Kernel) -> bool {
    usual(kernel).any(Stmt::is_atomic)
}

fn tapes(kernel: &Kernel) -> usize {
    let stores = usual(kernel).filter_map(Stmt::written);
    stores.filter(|element| kernel.arrays[element.array].name == "tape").count()
}

#[test]
fn a_tangent_follows_each_statement() {
    assert_snapshot!(derive(granum_autodiff::tangent, &sum_of("s += math.sin(x[i])"), false));
}

#[test]
fn the_reverse_of_a_launch_is_a_launch() {
    assert_snapshot!(gradient(&sum_of("s += math.sin(x[i]) * x[0]"), true));
}

#[test]
fn the_adjoint_of_a_stencil_is_a_gather() {
    assert_snapshot!(gradient(&sum_of("s += x[i - 1] * x[i]"), true));
}

#[test]
fn on_a_gpu_only_subscripts_from_data_need_atomics() {
    let all_pairs = sum_of("for j in range(n):\n        s += math.exp(x[i] * x[j])");
    assert!(!has_atomics(&gradient(&all_pairs, true)));
    assert!(has_atomics(&gradient(&sum_of("s += x[at[i]] ** 2"), true)));
    assert!(!has_atomics(&gradient(&sum_of("s += x[at[i]] ** 2"), false)));
}

#[test]
fn only_what_is_overwritten_and_needed_goes_on_the_tape() {
    let inner = |update: &str| {
        gradient(
            &sum_of(&format!("y = x[i]\n    for j in range(n):\n        {update}\n    s += y")),
            false,
        )
    };
    assert_eq!(tapes(&inner("y += math.exp(x[j])")), 0);
    assert_eq!(tapes(&inner("y = y / 2 + x[j]")), 0);
    assert_eq!(tapes(&inner("y = math.sin(y * x[j]) * math.cos(y)")), 1);
}

//! The dependence test, on ranges and on inner loops.

use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{Const, Kernel, NestedAxis, Scalar, Space, StmtKind};
use granum_passes::analysis::dependence::Dependence::{self, Dependent, Independent, Unknown};
use granum_passes::analysis::dependence::{Accesses, Arguments, Doubt, Memory, Test};

const ARGUMENTS: &[(&str, &str)] =
    &[("a", "float64[:]"), ("m", "float64[:, :]"), ("b", "int64[:]"), ("n", "int")];
/// Of every axis of every array.
const EXTENT: i64 = 24;

fn optimised(body: &str) -> Kernel {
    let text = format!("def kernel(i, a, m, b, n):\n    {}\n", body.replace('\n', "\n    "));
    let translation = Request::new(Pattern::For, ARGUMENTS).translate(&text);
    let mut kernel = translation.expect("a valid kernel").kernel;
    granum_passes::optimise(&mut kernel);
    kernel
}

/// The strongest dependence of any store.
fn strongest(accesses: &Accesses, mut test: Test) -> Dependence {
    let mut all = Vec::new();
    for store in accesses.list.iter().filter(|access| access.is_write()) {
        all.extend(accesses.list.iter().map(|other| test.between(store, other)));
    }
    all.retain(|&it| it != Independent);
    if all.contains(&Dependent) { Dependent } else { all.pop().unwrap_or(Independent) }
}

fn in_any_launch(body: &str) -> Dependence {
    let accesses = Accesses::of_range(&optimised(body));
    strongest(&accesses, Test::new(&accesses, None))
}

fn in_launch(body: &str, bounds: (i64, i64), n: i64) -> Dependence {
    let kernel = optimised(body);
    let space = Space { bounds: [bounds][..].into(), serial: false, team: None };
    let inputs = vec![Const::int(Scalar::I64, n.into()); kernel.inputs.len()];
    let memory = Memory { address: 0, element_bytes: 8, extents: &[EXTENT; 2], strides: &[] };
    let arguments =
        Arguments { space: &space, inputs: &inputs, arrays: &[memory; 3], overlaps: &[] };
    let accesses = Accesses::of_range(&kernel);
    strongest(&accesses, Test::new(&accesses, Some(arguments)))
}

fn in_first_loop(body: &str, keeps_signs: bool) -> Dependence {
    let kernel = optimised(body);
    let accesses = kernel.body.iter().find_map(|stmt| match stmt.kind {
        StmtKind::For { counter, start, stop, ref body, .. } => {
            let axis = NestedAxis { index: counter, begin: start, end: stop };
            Some(Accesses::of_loop(&kernel, axis, body, &[]))
        }
        _ => None,
    });
    let accesses = accesses.expect("a loop");
    strongest(&accesses, Test::new(&accesses, None).keeping_signs(keeps_signs))
}

#[test]
fn some_answers_need_no_arguments() {
    let cases = [
        ("a[i] += 1", Independent),
        ("a[2 * i] = a[2 * i + 1]", Independent),
        ("a[3 * i + 1] = a[6 * i]", Independent),
        ("if i == 0:\n    a[0] += 1", Independent),
        ("if i != n:\n    return\na[0] += 1", Independent),
        ("for k in range(n):\n    m[i, k] = m[i, k - 1]", Independent),
        ("if i % 2 == n % 2 and i > 0:\n    a[i] = a[i - 1] + a[i + 1]", Independent),
        ("k = 2 * i\nif b[i] > 0:\n    k += 1\na[k] = 1", Independent),
        ("a[0] = i", Dependent),
        ("a[i // 2] = i", Dependent),
        ("a[i] = a[i + 1]", Dependent),
        ("for k in range(i + 1, n):\n    a[k] -= 1", Dependent),
        ("if b[i] > 0:\n    a[i] = a[i + 1]", Unknown(Doubt::Guard)),
        ("a[b[i]] += 1", Unknown(Doubt::Subscript)),
        ("a[i * i] = 1", Unknown(Doubt::Subscript)),
        ("a[i * n] = 1", Unknown(Doubt::Subscript)),
        ("for k in range(b[i], b[i + 1]):\n    a[k] = i", Unknown(Doubt::Subscript)),
    ];
    for (body, expected) in cases {
        assert_eq!(in_any_launch(body), expected, "{body}");
    }
}

#[test]
fn a_launch_decides_the_rest() {
    // Each with a value of `n` that keeps eight iterations apart, and one that does not.
    let cases = [
        ("a[i] += a[i + n]", 8, 7),
        ("a[i] += a[i - n]", 16, 17),
        ("a[i * n] = 1", 1, 0),
        ("a[i % n] = i", 8, 7),
        ("a[i] = a[n - i]", 15, 13),
        ("a[min(i, n)] = i", 7, 6),
        ("for k in range(n):\n    a[2 * i + k] = i", 2, 3),
        ("for k in range(i, 24, n):\n    a[k] = i", 8, 5),
        ("k = i * n\nwhile k < i * n + 1:\n    m[i * n, 0] = k\n    k += 1", 1, 0),
    ];
    for (body, apart, meeting) in cases {
        assert_eq!(in_launch(body, (0, 8), apart), Independent, "{body}");
        assert_eq!(in_launch(body, (0, 8), meeting), Dependent, "{body}");
    }
}

#[test]
fn a_range_from_minus_one_meets_its_own_end() {
    assert_eq!(in_launch("a[i] += 1", (-1, EXTENT - 1), 0), Independent);
    assert_eq!(in_launch("a[i] += 1", (-1, EXTENT), 0), Dependent);
}

#[test]
fn a_loop_that_may_end_early_is_certain_only_of_its_first_trip() {
    let body =
        |index| format!("for k in range(n):\n    a[{index}] = i\n    if b[k]:\n        break");
    assert_eq!(in_launch(&body("k"), (0, 8), 9), Dependent);
    assert_eq!(in_launch(&body("2 * i + k"), (0, 8), 9), Unknown(Doubt::Subscript));
}

#[test]
fn an_inner_loop_allows_for_negative_indices() {
    // With the answers for any trips, and for those between which no index changes its sign.
    let cases = [
        ("for j in range(n):\n    m[i, j] += 1", Independent, Independent),
        ("for j in range(-1, n):\n    m[i, j] += 1", Dependent, Independent),
        ("for j in range(n):\n    a[i * n + j] = 0", Unknown(Doubt::Subscript), Independent),
        ("for j in range(n):\n    a[2 * j] = a[2 * j + 1]", Independent, Independent),
        ("for j in range(n):\n    a[2 * j] = a[2 * j - 9]", Dependent, Dependent),
        ("for j in range(1, n):\n    m[i, j] += m[i, j - 1]", Dependent, Dependent),
        ("for j in range(n):\n    m[0, j] = m[1, j + 1]", Independent, Independent),
        ("for j in range(n):\n    m[0, j] = m[-1, j + 1]", Dependent, Dependent),
        ("for j in range(n):\n    a[i] += j", Dependent, Dependent),
    ];
    for (body, anywhere, with_one_sign) in cases {
        assert_eq!(in_first_loop(body, false), anywhere, "{body}");
        assert_eq!(in_first_loop(body, true), with_one_sign, "{body}");
    }
}

/// Python text for a subscript, and its value.
type Subscript = (&'static str, fn(i64, i64) -> i64);

#[test]
fn the_answers_agree_with_running_every_pair_of_iterations() {
    let subscripts: [Subscript; 10] = [
        ("i", |i, _| i),
        ("i - n", |i, n| i - n),
        ("2 * i + n", |i, n| 2 * i + n),
        ("n - 3 * i", |i, n| n - 3 * i),
        ("(i + n) // 2", |i, n| (i + n).div_euclid(2)),
        ("(5 * i) % (n + 4)", |i, n| (5 * i).rem_euclid(n + 4)),
        ("2 * i + ((i + n) & 1)", |i, n| 2 * i + ((i + n) & 1)),
        ("max(i, n) + 7", |i, n| i.max(n) + 7),
        ("abs(i - n) + 12", |i, n| (i - n).abs() + 12),
        ("i + 9 if i < n else -i - 1", |i, n| if i < n { i + 9 } else { -i - 1 }),
    ];
    let mut counts = [0; 2];
    for (stored, loaded) in subscripts.iter().flat_map(|a| subscripts.map(|b| (a, b))) {
        for n in [1, 6] {
            let body = format!("if i % 3 != 1:\n    a[{}] = a[{}] + 1", stored.0, loaded.0);
            let active = || (-1..7_i64).filter(|i| i.rem_euclid(3) != 1);
            let at = |subscript: &Subscript, i| subscript.1(i, n).rem_euclid(EXTENT);
            let meet = |i, j| i != j && [at(stored, j), at(&loaded, j)].contains(&at(stored, i));
            let expected = active().any(|i| active().any(|j| meet(i, j)));
            let found = in_launch(&body, (-1, 7), n);
            assert_eq!(found, if expected { Dependent } else { Independent }, "{body}\nn = {n}");
            counts[usize::from(expected)] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 40), "{counts:?}");
}

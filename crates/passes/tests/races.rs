//! Which kernels get a race warning. Each runs over `1..9` on each axis, with `n = 3`.

use granum_front::Pattern;
use granum_front::testing::Launch as Request;
use granum_ir::{Const, Scalar, Space};
use granum_passes::Races;
use granum_passes::analysis::dependence::{Arguments, Memory};

const ARGUMENTS: &[(&str, &str)] = &[
    ("a", "float64[:]"),
    ("x", "float64[:]"),
    ("m", "float64[:, :]"),
    ("b", "int64[:]"),
    ("n", "int"),
];

/// A body that starts with `# i, j` has two axes.
fn codes(body: &str) -> Vec<&'static str> {
    let (indices, rank) = if body.starts_with("# i, j") { ("i, j", 2) } else { ("i", 1) };
    let text =
        format!("def kernel({indices}, a, x, m, b, n):\n    {}\n", body.replace('\n', "\n    "));
    let translation = Request { rank, ..Request::new(Pattern::For, ARGUMENTS) }.translate(&text);
    let mut kernel = translation.expect("a valid kernel").kernel;
    granum_passes::optimise(&mut kernel);
    let space = Space { bounds: vec![(1, 9); rank].into(), serial: false, team: None };
    let inputs = vec![Const::int(Scalar::I64, 3); kernel.inputs.len()];
    let memory = Memory { address: 0, element_bytes: 8, extents: &[100; 2], strides: &[] };
    let arguments =
        Arguments { space: &space, inputs: &inputs, arrays: &[memory; 4], overlaps: &[] };
    Races::of(&kernel).find(arguments).0.iter().map(|warning| warning.code).collect()
}

fn assert_codes(bodies: &[&str], expected: &[&str]) {
    let found = bodies.iter().map(|body| (body, codes(body)));
    assert_eq!(found.filter(|found| found.1 != expected).collect::<Vec<_>>(), []);
}

#[test]
fn lost_updates_are_reported() {
    let bodies = [
        "a[0] += 1",
        "a[b[i]] += 1",
        "a[i % 4] += x[i]",
        "a[i // 2] += x[i]",
        "a[int(x[i] * 10)] += 1",
        "a[i] += 1\na[i + 1] += 1",
        "if b[i] > 0:\n    a[0] = a[0] + 1",
        "if b[i] == n:\n    a[0] += x[i]",
        "if i != 4:\n    a[0] += x[i]",
        "for k in range(n):\n    a[k] += b[i]",
        "for k in range(b[i]):\n    a[k] += 1",
        "for k in range(b[i], b[i + 1]):\n    a[b[k]] += x[k]",
        "k = 0\nwhile k < n:\n    a[k] += x[i]\n    k += 1",
        "for j in range(i + 1, 9):\n    d = x[i] - x[j]\n    a[i] += d\n    a[j] -= d",
        "for j in range(i):\n    if abs(x[i] - x[j]) < 1:\n        m[i, 0] += 1\n        m[j, 0] -= 1",
        "if x[i] > a[0]:\n    a[0] = x[i]",
        "if x[i] < a[b[i]]:\n    a[b[i]] = x[i]",
        "a[0] = max(a[0], x[i])",
        "s = a[0]\nfor k in range(n):\n    s += m[i, k]\na[0] = s",
        "s = 0.0\nfor k in range(n):\n    s += m[i, k]\nif s > a[0]:\n    a[0] = s",
        "best, low = 0, 9.0\nfor k in range(n):\n    if m[i, k] < low:\n        best, low = k, m[i, k]\na[best] += 1",
        "# i, j\na[i] += m[i, j]",
        "# i, j\na[i + j] += m[i, j]",
    ];
    assert_codes(&bodies, &["unsynchronised-update"]);
}

#[test]
fn shared_work_arrays_are_reported() {
    let bodies = [
        "a[0] = 2 * x[i]\nm[i, 0] = a[0]",
        "for k in range(n):\n    a[k] = m[i, k] ** 2\nfor k in range(n):\n    x[i] += a[k]",
        "for k in range(b[i]):\n    a[k] = m[i, k]\nx[i] = a[0]",
        "a[0] = 0\nfor k in range(n):\n    a[0] += m[i, k]\nx[i] = a[0]",
        "if x[i] > 0:\n    a[0] = x[i]\n    x[i] = a[0] + 1",
        "a[:] = m[i]\nx[i] = a[1] + a[2]",
        "for k in range(n):\n    a[k] = m[i, k]\nx[i] = a[b[i]]",
        "# i, j\na[j] = m[i, j]\nm[i, j] = a[j] + 1",
    ];
    assert_codes(&bodies, &["shared-work-array"]);
}

#[test]
fn reads_of_what_others_write_are_reported() {
    let bodies = [
        "a[i] = a[i - 1] + a[i + 1]",
        "if 0 < i < 8:\n    a[i] = a[i + 1]",
        "a[i] += a[i - n]",
        "a[i] += a[i - 1]",
        "a[i] = a[(i + 1) % 9]",
        "a[i] = a[9 - i]",
        "a[i] /= a[1]",
        "a[i] = 0\nx[i] = a[i + 1]",
        "a[i] = min(a[i], a[i - 1] + 1)",
        "if not b[i]:\n    a[i] = a[i - 1] + a[i + 1]",
        "for k in range(i):\n    a[i] -= m[i, k] * a[k]",
        "# i, j\nm[i, j] = m[j, i]",
        "# i, j\nif i * i + j * j < 50:\n    m[i, j] = m[i - 1, j] + m[i, j + 1]",
        "# i, j\nk = 1 + 2 * j + n % 2\nm[i, k] = m[i - 1, k] + m[i, k + 1]",
    ];
    assert_codes(&bodies, &["neighbour-race"]);
}

#[test]
fn stores_of_different_values_are_reported() {
    assert_codes(&["a[0] = x[i]", "# i, j\na[i] = m[i, j]"], &["conflicting-stores"]);
}

#[test]
fn correct_kernels_get_no_warning() {
    let bodies = [
        "a[i] += 1",
        "a[i] += a[i + 8]",
        "a[i] += a[i + 3 * n]",
        "a[i] = a[1]",
        "a[2 * i] = a[2 * i + 1]",
        "if i == 1:\n    a[0] += 1",
        "if i < 2:\n    a[0] += 1",
        "if i != n:\n    return\na[0] += 1",
        "pk.atomic_add(a, [0], 1)",
        "a[pk.atomic_fetch_add(b, [0], 1)] += x[i]",
        "if pk.atomic_fetch_add(b, [0], 1) == 7:\n    a[0] += 1",
        "while pk.atomic_compare_exchange(b, [0], 0, 1):\n    pass\na[0] += 1",
        "a[b[i]] = x[i]",
        "if x[i] < 0:\n    b[0] = 1",
        "if b[0] == 0 and x[i] < 0:\n    b[0] = 1",
        "if x[i] == 5:\n    b[0] = i",
        "a[0] = 2 * x[0]\nm[i, 0] = a[0]",
        "if b[i] == n:\n    a[i] = a[i - 1] + a[i + 1]",
        "if b[i] == n:\n    a[int(x[i])] += 1",
        "if b[i] == n and b[i + 1] < 0:\n    b[i + 1] = n + 1",
        "for k in range(n):\n    if b[k] == i:\n        a[k] += 1",
        "if i % 2 == n % 2:\n    a[i] = a[i - 1] + a[i + 1]",
        "k = 2 * i + n % 2\nif a[k] > a[k + 1]:\n    a[k], a[k + 1] = a[k + 1], a[k]",
        "k = i ^ n\nif k > i and a[i] > a[k]:\n    a[i], a[k] = a[k], a[i]",
        "k = i // n * 2 * n + i % n\na[k], a[k + n] = a[k] + a[k + n], a[k] - a[k + n]",
        "for k in range(b[i], b[i + 1]):\n    a[k] *= 2",
        "for k in range(b[i]):\n    a[i * n + k] += 1",
        "for k in range(1, n):\n    a[i * n + k] += a[i * n + k - 1]",
        "k = i * n\nfor _ in range(n):\n    a[k] += 1\n    k += 1",
        "for k in range(i):\n    m[i, k], m[k, i] = m[k, i], m[i, k]",
        "for k in range(n):\n    m[i, k] = x[k]\na[i] = m[i, 0]",
        "if i != n:\n    for k in range(9):\n        m[i, k] -= x[i] * m[n, k]",
        "# i, j\nk = 1 + 2 * j + (i + n) % 2\nm[i, k] = m[i - 1, k] + m[i + 1, k] + m[i, k - 1]",
        "# i, j\nif (i + j + n) & 1:\n    m[i, j] = m[i - 1, j] + m[i, j + 1]",
        "# i, j\nm[i, j] = min(m[i, j], m[i, n] + m[n, j])",
        "# i, j\nif m[i, n] + m[n, j] < m[i, j]:\n    m[i, j] = m[i, n] + m[n, j]",
        "# i, j\nm[i, j] = m[j, i] = abs(x[i] - x[j])",
        "# i, j\nif j < i:\n    m[i, j] = m[j, i]",
        "# i, j\na[i] = 2 * x[i]\nm[i, j] = a[i]",
        "# i, j\nif j == 1:\n    a[i] += 1",
    ];
    assert_codes(&bodies, &[]);
}

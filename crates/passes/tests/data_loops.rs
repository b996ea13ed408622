//! The passes for loops whose course depends on their data.

mod common;

use common::{before_and_after, before_and_parts, kernel};
use granum_ir::{Block, Kernel, NestedAxis, Scalar, Stmt, StmtKind};
use granum_passes::analysis::Mentions;
use granum_passes::loops::{self, UsualTrip, VectorLoop};
use insta::assert_snapshot;

fn first_loop(body: &[Stmt]) -> (NestedAxis, &Block) {
    let as_loop = |stmt| match stmt {
        &Stmt { kind: StmtKind::For { counter, start, stop, ref body, .. }, .. } => {
            Some((NestedAxis { index: counter, begin: start, end: stop }, body))
        }
        _ => None,
    };
    granum_ir::statements(body).find_map(as_loop).expect("a loop")
}

fn usual_trip(kernel: &mut Kernel, body: &[Stmt]) -> Option<UsualTrip> {
    let ((axis, trip), mentions) = (first_loop(body), Mentions::of(kernel, body));
    UsualTrip::of(kernel, axis, trip, &mentions)
}

/// The tests before each run of 8 lanes, if there are any that make it safe.
fn distance_tests(kernel: &mut Kernel, body: &[Stmt]) -> Option<Block> {
    let (axis, trip) = first_loop(body);
    let mut vector = VectorLoop::new(kernel, trip, axis.index, (&[], &[]), (8, Scalar::I64));
    loops::check_distances(kernel, &mut vector).then_some(vector.edges)
}

#[test]
fn a_while_loop_over_an_array_becomes_a_for_loop() {
    let text = "k = 0\nwhile k < n and x[k] < 1:\n    k += 1\nat[i] = k";
    assert_snapshot!(before_and_after(text, loops::count_while_loops));
}

#[test]
fn bounds_from_data_are_checked_once() {
    let text = "for k in range(at[i], at[j]):\n    y[k] = 0";
    assert_snapshot!(before_and_after(text, |kernel, body| loops::version_ranges(
        kernel, body, 99
    )));
}

#[test]
fn a_new_record_becomes_a_check() {
    let text = "best, m = 0.0, 0\nfor k in range(n):\n    if x[k] > best:\n        \
                best, m = x[k], k\nat[i] = m";
    assert_snapshot!(before_and_parts(text, |kernel, body| {
        vec![("usual trip", usual_trip(kernel, &body).expect("a search").body)]
    }));
}

#[test]
fn a_sum_that_a_rare_branch_needs_keeps_its_order() {
    for arm in ["break", "best = s"] {
        let text = format!(
            "s = best = 0.0\nfor k in range(n):\n    s += x[k]\n    if x[k] > best:\n        \
             {arm}\ny[i] = s + best"
        );
        let mut kernel = kernel(&text);
        let body = kernel.body.clone();
        assert!(usual_trip(&mut kernel, &body).is_none(), "{text}");
    }
}

#[test]
fn a_distance_is_tested_before_each_run() {
    let text = "for k in range(n):\n    a[i, k] += a[i, k - j]";
    assert_snapshot!(before_and_parts(text, |kernel, body| {
        vec![("edges", distance_tests(kernel, &body).expect("a known distance"))]
    }));
}

#[test]
fn only_a_short_distance_backwards_is_harmful() {
    for (shift, is_safe) in [("- 1", false), ("- 7", false), ("- 8", true), ("+ 1", true)] {
        let mut kernel = kernel(&format!("for k in range(n):\n    a[i, k] = a[i, k {shift}]"));
        let body = kernel.body.clone();
        assert_eq!(distance_tests(&mut kernel, &body).is_some(), is_safe, "{shift}");
    }
}

#[test]
fn an_iteration_stores_its_own_element_in_any_case() {
    assert_snapshot!(before_and_after("if a[i, j] < 0:\n    a[i, j] = 0", loops::convert_stores));
}

#[test]
fn an_element_that_other_iterations_may_set_is_not_stored_back() {
    for text in ["if y[i] < x[j]:\n    y[i] = 1", "if a[i, j] < 0:\n    a[i, j] = 0\na[j, i] = 1"] {
        assert!(!granum_passes::run(&mut kernel(text), "tested", loops::convert_stores), "{text}");
    }
}

#[test]
fn a_product_leaves_the_chain_of_a_recurrence() {
    let text = "s = 0.0\nfor k in range(n):\n    s = y[j] * x[k] + 0.5 * s\n    a[i, k] = s";
    assert_snapshot!(before_and_after(text, loops::shorten_recurrences));
}

#[test]
fn the_last_trip_to_set_a_local_becomes_a_maximum() {
    let text = "m = -1\nfor k in range(j, n):\n    if x[k] > 0:\n        m = 2 * k\nat[i] = m";
    assert_snapshot!(before_and_after(text, loops::reduce_last_values));
}

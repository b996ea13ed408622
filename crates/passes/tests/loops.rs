//! Each loop pass on a few lines, and the loops that each must leave alone.

mod common;

use common::{before_and_after, before_and_parts, kernel};
use granum_ir::{Block, Kernel, Scalar, Stmt, StmtKind};
use granum_passes::loops::{
    self, Batch, FastPath, Interchange, Iteration, Jam, Relation, Run, SharedLoad, Timing,
    VectorLoop,
};
use insta::assert_snapshot;

const PRODUCT: &str = "s = 0.0\nfor k in range(n):\n    s += a[i, k] * b[k, j]\nc[i, j] = s";

/// Whether a pass that reports a change makes one.
fn changes(text: &str, pass: fn(&mut Kernel, &mut Block) -> bool) -> bool {
    granum_passes::run(&mut kernel(text), "tested", pass)
}

#[test]
fn a_while_loop_that_counts_becomes_a_for_loop() {
    let text = "k = 0\nwhile k <= n:\n    y[i] += k\n    k += 1";
    assert_snapshot!(before_and_after(text, loops::count_while_loops));
}

#[test]
fn a_count_that_may_stall_or_a_limit_that_moves_keeps_its_while_loop() {
    for text in [
        "k = 0\nwhile k < n:\n    if x[0] > k:\n        k += 1",
        "k, m = 0, n\nwhile k < m:\n    m -= at[0]\n    k += 1\ny[i] = k",
        "k = 0\nwhile k < at[i]:\n    at[i] -= 1\n    k += 1",
    ] {
        assert!(!changes(text, loops::count_while_loops), "{text}");
    }
}

#[test]
fn every_loop_steps_by_one() {
    let text = "for k in range(n, 0, -2):\n    y[i] = k";
    assert_snapshot!(before_and_after(text, loops::use_unit_steps));
}

#[test]
fn a_short_loop_is_unrolled() {
    assert_snapshot!(before_and_after("for k in range(2):\n    a[i, k] = k", loops::unroll));
}

#[test]
fn a_subscript_that_no_trip_changes_is_hoisted() {
    let text = "for k in range(n):\n    y[at[i]] += x[k]";
    assert_snapshot!(before_and_after(text, loops::hoist_subscripts));
}

#[test]
fn a_stored_value_is_forwarded_and_compared_last() {
    let text = "for k in range(1, n):\n    a[i, k] = min(b[i, k], a[i, k - 1], x[k])";
    assert_snapshot!(before_and_after(text, loops::forward_stores));
}

#[test]
fn a_value_that_another_store_may_change_is_not_forwarded() {
    for text in [
        "for k in range(1, n):\n    y[k] = y[k - 1]\n    y[j] = 0",
        "for k in range(1, n):\n    t = y[k - 1]\n    if x[k] > 0:\n        y[k] = t",
        "for k in range(2, n):\n    y[k] = y[k - 2]",
    ] {
        assert!(!changes(text, loops::forward_stores), "{text}");
    }
}

#[test]
fn an_element_that_a_loop_updates_is_promoted_to_a_local() {
    let text = "for k in range(n):\n    y[j] += a[k, j]";
    assert_snapshot!(before_and_after(text, loops::promote_updates));
}

#[test]
fn an_element_that_another_subscript_may_reach_stays_in_memory() {
    assert!(!changes("for k in range(n):\n    y[j] += y[k]", loops::promote_updates));
    let mut overlapping = kernel("for k in range(n):\n    y[j] += x[k]");
    overlapping.layout.is_disjoint = false;
    assert!(!granum_passes::run(&mut overlapping, "promote", loops::promote_updates));
}

#[test]
fn jammed_rows_share_a_loop_and_its_common_load() {
    assert_snapshot!(before_and_after(PRODUCT, |kernel, body| {
        let row = kernel.indices[0];
        let jam = Jam::of(kernel, body, &[row]).expect("a loop of fixed length");
        let (first, exists) = (kernel.read(row), kernel.exprs.bool(true));
        let rows = [0, 1]
            .map(|it| Iteration { indices: vec![(row, kernel.exprs.plus(first, it))], exists });
        *body = jam.apply(kernel, body, &rows);
        granum_passes::simplify::simplify(kernel, body);
    }));
}

#[test]
fn loops_of_different_lengths_are_not_jammed() {
    let mut kernel = kernel("s = 0.0\nfor k in range(i):\n    s += x[k]\ny[i] = s");
    let (body, row) = (kernel.body.clone(), kernel.indices[0]);
    let jam = Jam::of(&mut kernel, &body, &[row]).expect("no obstacle");
    assert!(!body.iter().any(|stmt| jam.is_common(stmt)));
}

#[test]
fn a_tile_reads_what_its_rows_and_columns_share() {
    assert_snapshot!(before_and_after(PRODUCT, |kernel, body| {
        let sides = [kernel.indices[0], kernel.indices[1]];
        for load in SharedLoad::find(kernel, body, sides) {
            let position = kernel.exprs.int(load.side as i64);
            load.redirect(kernel, body, position, 2);
        }
    }));
}

#[test]
fn interchange_keeps_what_an_iteration_carries_in_an_array() {
    let text = "s = 0.0\nfor k in range(n):\n    s += a[k, j]\ny[j] = s";
    assert_snapshot!(before_and_parts(text, |kernel, body| {
        let position = body.iter().position(Stmt::is_loop).expect("a loop");
        let interchange = Interchange::of(kernel, (&body, position), kernel.indices[1], (64, 4));
        ["start", "trips", "end"].into_iter().zip(interchange.expect("legal").parts).collect()
    }));
}

#[test]
fn a_histogram_is_privatised() {
    assert_snapshot!(before_and_parts("pk.atomic_add(y, [at[i]], 1)", |kernel, mut body| {
        let (array, merge) = loops::atomic_updates(kernel, &body).remove(0);
        let copy = loops::privatise(kernel, &mut body, (array, merge.expect("only sums")), 16);
        vec![("clear", copy.clear), ("body", body), ("merge", copy.merge)]
    }));
}

#[test]
fn an_array_whose_old_values_matter_is_not_privatised() {
    let kernel = kernel("x[i] = pk.atomic_fetch_add(y, [at[i]], 1)");
    assert!(matches!(loops::atomic_updates(&kernel, &kernel.body)[..], [(_, Err(_))]));
}

#[test]
fn a_sum_becomes_a_nested_reduction() {
    let text = "s = 0.0\nfor k in range(n):\n    s += a[i, k]\ny[i] = s";
    assert_snapshot!(before_and_after(text, |kernel, body| {
        *body = loops::parallelise(kernel, body).expect("independent trips");
    }));
}

#[test]
fn an_element_that_a_nested_reduction_adds_to_is_loaded_after_it() {
    let text = "s = y[i]\nm = at[i]\nfor k in range(m):\n    s += k\ny[i] = s";
    assert_snapshot!(before_and_after(text, |kernel, body| {
        *body = loops::parallelise(kernel, body).expect("independent trips");
    }));
}

#[test]
fn a_recurrence_is_not_parallelised() {
    for text in [
        "for k in range(1, n):\n    a[i, k] += a[i, k - 1]",
        "s = 0.0\nfor k in range(n):\n    s = s / 2 + x[k]\ny[i] = s",
    ] {
        let mut kernel = kernel(text);
        let body = kernel.body.clone();
        assert!(loops::parallelise(&mut kernel, &body).is_err(), "{text}");
    }
}

#[test]
fn accesses_along_a_row_are_coalesced() {
    assert_snapshot!(before_and_after("b[i, j] = a[i, j + 1] + a[j, i]", |kernel, body| {
        let position = kernel.exprs.int(0);
        loops::coalesce(kernel, body, kernel.indices[1], (position, 4)).expect("legal")
    }));
}

#[test]
fn a_gather_is_batched_in_stages() {
    assert_snapshot!(before_and_parts("y[i] = x[at[i]]", |kernel, body| {
        let run = Run { counters: &[kernel.indices[0]], carried: &[], relation: Relation::Spaced };
        let timing = Timing::of(kernel, &body, run);
        let batch = Batch::new(kernel, &body, &[], timing, 4);
        let stages = batch.stages.into_iter().map(|stage| ("stage", stage.block));
        stages.chain([("rest", batch.rest)]).collect()
    }));
}

#[test]
fn a_guard_becomes_a_premise() {
    assert_snapshot!(before_and_after("if i > 0:\n    y[i] = x[i - 1]", |kernel, body| {
        let path = FastPath::of_range(&mut kernel.exprs, body, &[]);
        let premise = kernel.exprs.all(path.premises);
        *body = vec![StmtKind::when(premise, Block::new()).at(kernel.span)];
        body.extend(path.body);
    }));
}

#[test]
fn a_count_is_tested_once_in_two_trips() {
    let text = "k, z = 0, x[i]\nwhile k <= n and z < 4:\n    z *= z\n    k += 1\nat[i] = k";
    assert_snapshot!(before_and_after(text, |kernel, body| {
        loops::version_counted(kernel, body, 2, &|_, _| true)
    }));
}

#[test]
fn checks_come_first_and_then_only_clear_a_flag() {
    assert_snapshot!(before_and_after("x[i] = 0\ny[at[i]] += 1", |kernel, body| {
        *body = loops::sink_stores(kernel, body).expect("a store that can wait");
        let flag = kernel.add_local("is_usual", Scalar::Bool);
        loops::predicate_checks(kernel, body, flag);
    }));
}

#[test]
fn a_store_does_not_sink_past_a_load_of_its_array() {
    let kernel = kernel("at[i] = 0\ny[at[j]] = 1");
    assert!(loops::sink_stores(&kernel, &kernel.body).is_err());
}

fn vectorised(text: &str) -> String {
    before_and_parts(text, |kernel, body| {
        let vector =
            VectorLoop::new(kernel, &body, kernel.indices[1], (&[], &[]), (8, Scalar::I32));
        vec![("invariants", vector.invariants), ("edges", vector.edges), ("body", vector.body)]
    })
}

#[test]
fn lanes_test_a_wrapping_index_at_the_ends_of_a_run() {
    assert_snapshot!(vectorised("y[j] = x[(j + 1) % n] * a[i, 0]"));
}

#[test]
fn lanes_count_in_32_bits() {
    assert_snapshot!(vectorised("k, z = 0, x[j]\nwhile z < 4:\n    z *= z\n    k += 1\nat[j] = k"));
}

"""Statements. Most kernels here must do what the same function does in a plain Python loop."""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk

SIZE = 67


def check_against_python(kernel, width=1, **arguments):
    """Runs `kernel(i, out, ...)` both ways, on a table with a row per index."""
    out, expected = np.full((2, SIZE, width), -1)
    pk.parallel_for(SIZE, kernel, out=out, **arguments)
    for i in range(SIZE):
        kernel(i, out=expected, **arguments)
    assert_array_equal(out, expected)


@pytest.mark.oclgrind
def test_a_guard_protects_the_access_after_it():
    @pk.workunit
    def guarded(i, out, a, n):
        if i + 1 < n and a[i + 1] > 0:
            out[i, 0] = 1
        if i + 1 >= n or a[i + 1] > 0:
            out[i, 1] = 1
        out[i, 2] = a[i + 1] if i + 1 < n else 0
        out[i, 3] = i + 1 < n > a[i + 1]
        out[i, 4] = 100 // a[i] if a[i] else 0

    check_against_python(guarded, 5, a=np.arange(SIZE) % 5 - 2, n=SIZE)


def test_the_sign_of_a_step_is_known_only_at_run_time():
    @pk.workunit
    def count_down(i, acc, step):
        for k in range(9, 0, step):
            acc += k

    assert pk.parallel_reduce(1, count_down, step=-2) == 25
    assert pk.parallel_reduce(1, count_down, step=2) == 0


def test_ranges_are_pythons():
    @pk.workunit
    def loops(i, out):
        total = 0
        for k in range(i % 7, 3 * (i % 5), i % 3 + 1):
            total += k
        for k in range(i, -4, -1 - i % 4):
            total = total * 3 % 1001 + k
        out[i, 0] = total
        end = i % 6
        for k in range(end):
            end += 1
            k += 10
        out[i, 1] = end
        out[i, 2] = k
        trips = 0
        for k in range(3):
            for k in range(i % 4):
                trips += 1
        out[i, 3] = trips * 10 + k
        for k in range(2**63 - 3, 2**63 - 1, 5):
            out[i, 4] = k

    check_against_python(loops, 5)


@pytest.mark.oclgrind
def test_uneven_loops_and_early_exits():
    @pk.workunit
    def collatz(i, out):
        n, steps = i + 1, 0
        while n != 1:
            steps += 1
            if n % 2 == 0:
                n //= 2
                continue
            if steps > 40:
                break
            n = 3 * n + 1
        out[i, 0] = steps
        for a in range(2, 9):
            for b in range(a, 9):
                if b == 7:
                    break
                if a * b == i:
                    out[i, 1] = a
                    return
        out[i, 2] = n

    check_against_python(collatz, 3)


def test_else_of_a_loop_runs_unless_it_broke():
    @pk.workunit
    def search(i, out):
        for k in range(2, i):
            if i % k == 0:
                out[i, 0] = k
                break
        else:
            out[i, 0] = 0
        n = i
        while n > 10:
            n -= 7
            if n % 5 == 0:
                break
        else:
            n = -n
        out[i, 1] = n

    check_against_python(search, 2)


def test_logic_gives_its_operands():
    @pk.workunit
    def logic(i, out):
        a, b = i % 3, i % 4
        out[i, 0] = a and b
        out[i, 1] = a or b or 9
        out[i, 2] = not a
        out[i, 3] = 0 < a <= b != 3
        if a == 0:
            out[i, 4] = 10
        elif b:
            out[i, 4] = 20 if a > b else 30 if a == b else 40
        else:
            pass

    check_against_python(logic, 5)


@pytest.mark.once
def test_assignments_happen_in_pythons_order():
    @pk.workunit
    def assign(i, out):
        a, b = 0, 1
        for _ in range(i % 20):
            a, b = b, a + b
        out[i, 0] = c = a
        k = 1
        k, out[i, k] = 3, c + 1
        (a, b), c = (b, c), a
        out[i, 1] = a - b + 2 * c
        out[i, 0], out[i, 1] = out[i, 1], out[i, 0]
        if (half := i // 2) > 5:
            out[i, 2] = half

    check_against_python(assign, 4)


def test_every_augmented_assignment():
    @pk.workunit
    def update(i, out):
        n = i
        n += 5
        n *= 7
        n -= 50
        n //= 3
        n **= 2
        n %= 1000
        n <<= 3
        n >>= 1
        n |= 5
        n &= 0xFF7
        n ^= i
        out[i, 0] *= n
        out[i][0] -= 3
        n /= 4
        out[i, 1] = n * 8

    check_against_python(update, 2)


def test_the_index_is_a_private_variable():
    @pk.workunit
    def shift(i, out, n):
        row = i
        i -= 1
        n += i
        out[row, 0] = i * n

    check_against_python(shift, n=3)


def test_local_lists():
    @pk.workunit
    def sort_digits(i, out):
        digits = [0] * 4
        n = i * 7919
        for k in range(len(digits)):
            digits[k] = n % 10
            n //= 10
        for k in range(1, 4):
            while k > 0 and digits[k - 1] > digits[k]:
                digits[k - 1], digits[k] = digits[k], digits[k - 1]
                k -= 1
        weights = [1, i, -2]
        weights[i % 3] += digits[-1]
        for k in range(4):
            out[i, k] = digits[k] * weights[k % 3]

    check_against_python(sort_digits, 4)


def test_rows_slices_and_extents():
    @pk.workunit
    def read(i, out, table):
        row, column = table[i], table[:, i % 5]
        part = row[1:4]
        out[i, 0] = row[-1] + column[-i - 1] + part[i % 3]
        out[i, 1] = len(table) * 100 + table.shape[1] * 10 + len(part)
        mine = out[i, :]
        mine[2] = table[i][2] - table[i - 3, -2]

    check_against_python(read, 3, table=np.arange(SIZE * 5).reshape(SIZE, 5) ** 2)


@pytest.mark.once
def test_annotations_fix_a_locals_type():
    @pk.workunit
    def declare(i, x, out):
        n: int = x * 10
        out[0] = n
        n = n / 2
        out[1] = n
        n: float = 7
        out[2] = n / 2
        byte: pk.uint8
        byte = 300
        byte += 250
        out[3] = byte
        single: pk.float32 = x
        out[4] = single
        whole: list[int] = [x, x * 2]
        whole[0] = x * 3
        out[5] = whole[0] * 10 + whole[1]

    out = np.zeros(6)
    pk.parallel_for(1, declare, x=2.71, out=out)
    assert out.tolist() == [27, 13, 3.5, (300 + 250) % 256, float(np.float32(2.71)), 85]


@pytest.mark.once
def test_a_local_takes_the_type_of_each_assignment():
    @pk.workunit
    def retype(i, x, out):
        s = 0
        for k in range(3):
            s += x[k]
        out[0] = s
        s = 2**60 + 1
        out[1] = s % 10
        s = s > 0
        out[2] = s
        wide: float = 0
        for k in range(3):
            wide += x[k]
        out[3] = wide

    x, out = np.float32([0.1, 0.7, 0.0]), np.zeros(4)
    pk.parallel_for(1, retype, x=x, out=out)
    assert out.tolist() == [float(x.sum()), (2**60 + 1) % 10, 1, x.sum(dtype=np.float64)]


def test_print(capfd):
    @pk.workunit
    def report(i, x):
        if i % 2 == 0:
            print("100% of", i, x[i], i > 0)

    pk.parallel_for(4, report, x=np.array([0.1, 0, -2.0, 0]))
    pk.fence()
    assert capfd.readouterr().out == "100% of 0 0.1 False\n100% of 2 -2.0 True\n"


@pytest.mark.skipif(
    os.environ.get("GRANUM_DEVICE") == "debug", reason="the interpreter sees only the path taken"
)
@pytest.mark.once
def test_types_are_promoted_where_paths_join():
    @pk.workunit
    def join(i, n, x, out):
        out[0] = n if i == 0 else 0.5
        held = n
        if i > 0:
            held = 0.5
        out[1] = held
        items = [n, 0.5]
        out[2] = items[0]
        out[3] = (0.1 if i == 0 else x[0]) * 2**40

    out = np.zeros(4, np.int64)
    pk.parallel_for(1, join, n=2**53 + 1, x=np.float32([1]), out=out)
    assert out.tolist() == [2**53] * 3 + [int(np.float32(0.1) * 2**40)]


def test_the_counter_of_an_empty_loop_is_read_after_it():
    """Intel's optimiser crashes on such a loop unless it is told to leave it alone."""

    @pk.workunit
    def last(i, out, n):
        for k in range(n):
            pass
        out[i] = k

    out = np.zeros(40)
    pk.parallel_for(len(out), last, out=out, n=7)
    assert out.tolist() == [6] * 40


def test_an_element_is_updated_around_an_inner_loop_that_makes_no_trips():
    @pk.workunit
    def nested(i, out, a, n):
        m = i % 3
        for _ in range(n):
            for k in range(m):
                out[i, 0] += k
            out[i, 0] *= 2
        for k in range(n):
            if k == 1:
                out[i, 1] = 40
            for _ in range(m):
                out[i, 1] += 1
        total = 0
        for _ in range(n):
            for _ in range(m):
                total = total // 2 + a[i] + out[i, 2]
            total = total // 2 + a[i]
            out[i, 2] += 1
        out[i, 3] = total

    check_against_python(nested, 4, a=np.arange(SIZE) + 5, n=3)


def test_a_loop_may_count_towards_a_limit_at_the_far_end_of_int64():
    @pk.workunit
    def search(i, out, low):
        k = i
        while k > low:
            if k % 7 == 0:
                break
            out[i, 0] += k
            k -= 1
        for j in range(i, low, -1):
            if j % 5 == 0:
                break
            out[i, 1] += j

    check_against_python(search, 2, low=-(2**63))

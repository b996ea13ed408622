"""Python's built-ins and `math`, where they are made of simpler things."""

import math

import native
import numpy as np

import granum as pk


def builtins_sum(iterable, start=0):
    total = start
    for item in iterable:
        total = total + item
    return total


def builtins_all(iterable):
    for item in iterable:
        if not item:
            return False
    return True


def builtins_any(iterable):
    for item in iterable:
        if item:
            return True
    return False


def builtins_min(*values, key=None):
    if len(values) > 1 or key is not None:
        return select(values if len(values) > 1 else values[0], key, lambda a, b: a < b)
    return fold(values[0], min)


def builtins_max(*values, key=None):
    if len(values) > 1 or key is not None:
        return select(values if len(values) > 1 else values[0], key, lambda a, b: a > b)
    return fold(values[0], max)


def fold(items, combine):
    if isinstance(items, (list, np.ndarray)):
        if len(items) == 0:
            raise ValueError("an empty sequence has no least or greatest item")
        best = items[0]
        for k in range(1, len(items)):
            best = combine(best, items[k])
        return best
    best = None
    for item in items:
        best = item if best is None else combine(best, item)
    if best is None:
        raise ValueError("an empty sequence has no least or greatest item")
    return best


def select(items, key, beats):
    best, best_rank = None, None
    for item in items:
        rank = item if key is None else key(item)
        if best is None or beats(rank, best_rank):
            best, best_rank = item, rank
    if best is None:
        raise ValueError("an empty sequence has no least or greatest item")
    return best


def builtins_divmod(x, y):
    return x // y, x % y


def builtins_round(number, ndigits=None):
    if ndigits is None:
        return round(number)
    if isinstance(number, np.floating):
        return np.round(number, ndigits)
    if isinstance(number, float):
        return rounded_float(number, int(ndigits))
    return rounded_integer(number, int(ndigits))


def rounded_integer(number, digits):
    if digits >= 0:
        return number
    if digits == -19 and not -5 * 10**18 <= number <= 5 * 10**18:
        raise OverflowError("the rounded number does not fit in 64 bits")
    unit = 10 ** min(-digits, 18)
    units, rest = divmod(number, unit)
    return (units + (2 * rest + units % 2 > unit)) * (unit if digits > -19 else 0)


def rounded_float(number, digits):
    scale = power_of_ten(abs(digits))
    scaled = number / scale if digits < 0 else number * scale
    if not abs(scaled) < 2.0**53:
        return number
    nearest = native.rint(scaled)
    # A number that only became a tie by being scaled goes the way of its exact value.
    error = math.fma(-scaled, scale, number) if digits < 0 else math.fma(number, scale, -scaled)
    if abs(scaled - nearest) == 0.5 and error != 0:
        nearest = math.copysign(scaled + math.copysign(0.5, error), number)
    if digits < 0:
        return nearest if nearest == 0 else nearest * scale
    return nearest / scale


def power_of_ten(n):
    """Exact as far as an integer can be, which a device's `pow` need not be."""
    exact = min(n, 18)
    return 10**exact * 10.0 ** (n - exact)


def python_int(n):
    """An integer of any type as `math` sees it. Only a uint64 does not fit an `int`."""
    return n if isinstance(n, np.uint64) else int(n | 0)


def inexact(a):
    """A number or an array, with floats in place of integers and booleans."""
    if not holds_integers(a):
        return a
    return np.multiply(a, 1.0) if np.ndim(a) else a * 1.0


def holds_integers(a):
    return isinstance(a.dtype.type(0), (np.integer, np.bool_))


def narrowed(result, *operands):
    """Arithmetic on numbers widens narrow integers. A whole function's arrays stay narrow."""
    return np.asarray(result, np.result_type(*operands)) if native.is_whole() else result


def modular_power(base, exponent, modulus):
    if exponent < 0:
        raise ValueError("a kernel's pow() takes no negative exponent with a modulus")
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    if not -3037000499 <= modulus <= 3037000499:
        raise OverflowError("the square of pow()'s modulus does not fit in 64 bits")
    modulus = int(modulus | 0)
    result, base = 1 % modulus, int(python_int(base) % abs(modulus))
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent >> 1
    return result


def nothing():
    """`object.__init__`."""


def contains(container, wanted):
    if isinstance(container, np.ndarray) and container.ndim > 1:
        return bool(np.any(container == wanted))
    found = False
    for item in container:
        found |= bool(item == wanted)
    return found


def in_range(item, start, stop, step):
    inside = start <= item < stop if step > 0 else stop < item <= start
    return inside and item == int(item) and (int(item) - start) % step == 0


def precedes(low, high, or_equal):
    for a, b in zip(low, high):
        if a != b:
            return a < b
    return len(low) < len(high) or (or_equal and len(low) == len(high))


def zipped(a, b, strict):
    if strict and len(a) != len(b):
        raise ValueError("zip() arguments have different lengths")


def enumerated(generator, start):
    counter = pk.Counter(start)
    return ((counter.advance(), item) for item in generator)


class Counter:
    def __init__(self, start):
        self.count = int(start)

    def advance(self):
        self.count += 1
        return self.count - 1


def itertools_product(*iterables, repeat=1):
    factors = iterables * repeat
    if len(factors) == 1:
        return ((item,) for item in factors[0])
    return ((item, *rest) for item in factors[0] for rest in itertools_product(*factors[1:]))


def method_count(items, wanted):
    return sum(int(item == wanted) for item in items)


def method_index(items, wanted):
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError("the value is not in the sequence")


def method_item(x):
    if np.ndim(x):
        if x.size != 1:
            raise ValueError("only an array of one element can become a number")
        return method_item(native.at(x, (0,) * x.ndim))
    if isinstance(x, complex):
        return complex(x)
    if isinstance(x, (float, np.floating)):
        return float(x)
    return bool(x) if isinstance(x, (bool, np.bool_)) else python_int(x)


def method_is_integer(x):
    return bool(math.isfinite(x) and x == native.floor(x))


def method_bit_length(x):
    bits = np.uint64(abs(python_int(x)))
    for shift in (1, 2, 4, 8, 16, 32):
        bits |= bits >> shift
    return int(native.bit_count(bits))


def math_log(x, base):
    return math.log(x) / math.log(base)


def math_hypot(*coordinates):
    length = 0.0
    for x in coordinates:
        length = math.hypot(length, x)
    return length


def math_dist(p, q):
    total, count = 0.0, native.common_length(p, q)
    for k in range(count):
        total += (inexact(p[k]) - inexact(q[k])) ** 2
    length = math.sqrt(total)
    # The squares may have overflowed or vanished, which the slower `hypot` avoids.
    if not 1e-30 < total < math.inf:
        length = 0.0
        for k in range(count):
            length = math.hypot(length, inexact(p[k]) - inexact(q[k]))
    return length


def math_gcd(*integers):
    divisor = 0
    for n in integers:
        divisor = native.gcd(divisor, abs(python_int(n)))
    return divisor


def math_lcm(*integers):
    multiple = 1
    for n in integers:
        multiple = multiple // max(math.gcd(multiple, n), 1) * abs(python_int(n))
    return multiple


def math_isqrt(n):
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n | 0))
    # A step of Newton's method, for the devices that take that root in float32.
    root = (root + int(n // root)) // 2 if root else 0
    return root - bool(root > 0 and root > n // root)


def math_factorial(n):
    return math_perm(n, n)


def math_perm(n, k=None):
    n, k = counts(n, n if k is None else k)
    ways = int(k <= n)
    for j in range(k if k <= n else 0):
        ways = checked_product(ways, n - j)
    return ways


def math_comb(n, k):
    n, k = counts(n, k)
    ways = int(k <= n)
    for j in range(min(k, n - k)):
        common = math.gcd(ways, j + 1)
        ways = checked_product(ways // common, (n - j) // ((j + 1) // common))
    return ways


def counts(n, k):
    if n < 0 or k < 0:
        raise ValueError("the arguments must be non-negative integers")
    if n >= 2**63 or k >= 2**63:
        raise OverflowError("the arguments must be less than 2**63")
    return int(n | 0), int(k | 0)


def checked_product(a, b):
    if native.mul_hi(a, b) != 0 or a * b < 0:
        raise OverflowError("the result does not fit in 64 bits; math.gamma gives it as a float")
    return a * b


def math_prod(iterable, start=1):
    product = start
    for item in iterable:
        product = product * item
    return product


def math_modf(x):
    whole = native.trunc(x * 1.0)
    return math.copysign(0.0 if math.isinf(x) else x - whole, x), whole


def math_ldexp(x, i):
    limit = 126 if isinstance(x, np.float32) else 1022
    total = int(max(min(i | 0, 3 * limit), -3 * limit))
    # Each factor is a normal float. The most extreme comes last, so a tiny result is rounded once.
    last = max(min(total, limit), -limit)
    middle = max(min(total - last, limit), -limit)
    return x * math.exp2(total - last - middle) * math.exp2(middle) * math.exp2(last)


def math_frexp(x):
    if x == 0 or not math.isfinite(x):
        return x * 1.0, 0
    exponent = math.floor(math.log2(abs(float(x)))) + 1
    fraction = abs(math_ldexp(x, -exponent))
    exponent += int(fraction >= 1) - int(fraction < 0.5)
    return math_ldexp(x, -exponent), exponent


def math_isclose(a, b, rel_tol=1e-9, abs_tol=0.0):
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = inexact(a), inexact(b)
    gap, allowed = abs(a - b), max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return bool(a == b or (gap < math.inf and gap <= allowed))

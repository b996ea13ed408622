"""Python's built-ins and `math`, where they are made of simpler things."""

import math

import native
import numpy as np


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


def builtins_sorted(iterable, key=None, reverse=False):
    rank = (lambda item: item) if key is None else key
    return sort(list(iterable), lambda a, b: rank(a) > rank(b) if reverse else rank(a) < rank(b))


def sort(items, belongs_before):
    """Stable, and with the same steps whatever the values, so that it suits vector lanes."""
    for last in range(1, len(items)):
        for k in range(last, 0, -1):
            a, b = items[k - 1], items[k]
            swaps = belongs_before(b, a)
            items[k - 1], items[k] = b if swaps else a, a if swaps else b
    return items


def builtins_divmod(x, y):
    return x // y, x % y


def builtins_round(number, ndigits=None):
    if ndigits is None:
        return round(number)
    if isinstance(number, (int, np.integer)):
        if ndigits >= 0:
            return number
        unit = 10**-ndigits
        whole, rest = divmod(number, unit)
        return (whole + (2 * rest + whole % 2 > unit)) * unit
    scale = 10.0 ** abs(ndigits)
    if ndigits < 0:
        return native.rint(number / scale) * scale
    scaled = number * scale
    if not abs(scaled) < 2.0**52:
        return number
    nearest = native.rint(scaled)
    # A product that only became a tie by rounding goes the way of its exact value.
    error = math.fma(number, scale, -scaled)
    if abs(scaled - nearest) == 0.5 and error != 0:
        nearest = scaled + math.copysign(0.5, error)
    return nearest / scale


def modular_power(base, exponent, modulus):
    if exponent < 0:
        raise ValueError("a kernel's pow() takes no negative exponent with a modulus")
    if abs(modulus) > 3037000499:
        raise OverflowError("the square of pow()'s modulus does not fit in 64 bits")
    result, base = 1 % modulus, base % modulus
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent >> 1
    return result


def nothing():
    """`object.__init__`."""


def contains(container, wanted):
    found = False
    for item in container:
        found |= bool(item == wanted)
    return found


def in_range(item, start, stop, step):
    inside = start <= item < stop if step > 0 else stop < item <= start
    return inside and (item - start) % step == 0


def precedes(low, high, or_equal):
    for a, b in zip(low, high):
        if a != b:
            return a < b
    return len(low) < len(high) or (or_equal and len(low) == len(high))


def zipped(a, b, strict):
    if strict and len(a) != len(b):
        raise ValueError("zip() arguments have different lengths")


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
    if isinstance(x, (float, np.floating)):
        return float(x)
    return bool(x) if isinstance(x, (bool, np.bool_)) else int(x)


def method_is_integer(x):
    return math.isfinite(x) and x == native.floor(x)


def method_bit_length(x):
    bits = np.uint64(abs(x) | 0)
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
    total = 0.0
    for k in range(native.common_length(p, q)):
        total += (p[k] - q[k]) ** 2
    return math.sqrt(total)


def math_gcd(*integers):
    divisor = 0
    for n in integers:
        divisor = math.gcd(divisor, n)
    return divisor


def math_lcm(*integers):
    multiple = 1
    for n in integers:
        multiple = abs(multiple // max(math.gcd(multiple, n), 1) * n)
    return multiple


def math_isqrt(n):
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n | 0))
    return root - (root > 0 and root > n // root)


def math_factorial(n):
    return math_perm(n, n)


def math_perm(n, k=None):
    if k is None:
        k = n
    if n < 0 or k < 0:
        raise ValueError("the arguments must be non-negative integers")
    product = 1
    for factor in range(max(n - k + 1, 0), n + 1):
        product *= factor
    return product


def math_comb(n, k):
    if n < 0 or k < 0:
        raise ValueError("the arguments must be non-negative integers")
    ways = int(k <= n)
    for j in range(1, min(k, n - k) + 1):
        common = math.gcd(ways, j)
        ways = ways // common * ((n - j + 1) // (j // common))
    return ways


def math_prod(iterable, start=1):
    product = start
    for item in iterable:
        product = product * item
    return product


def math_modf(x):
    whole = native.trunc(x * 1.0)
    return math.copysign(0.0 if math.isinf(x) else x - whole, x), whole


def math_ldexp(x, i):
    half = i >> 1
    return x * math.exp2(half) * math.exp2(i - half)


def math_frexp(x):
    if x == 0 or not math.isfinite(x):
        return x * 1.0, 0
    exponent = math.floor(math.log2(abs(float(x)))) + 1
    fraction = abs(math_ldexp(x, -exponent))
    exponent += int(fraction >= 1) - int(fraction < 0.5)
    return math_ldexp(x, -exponent), exponent


def math_isclose(a, b, rel_tol=1e-9, abs_tol=0.0):
    gap = abs(a - b)
    return a == b or (gap < math.inf and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))

"""Prices of European calls and puts, with Abramowitz and Stegun's normal distribution."""

import math

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange

RATE, VOLATILITY = 0.02, 0.3
P, A1, A2, A3, A4, A5 = 0.2316419, 0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429
PEAK = 1 / math.sqrt(2 * math.pi)


@benchmark("black-scholes")
def case(real, size):
    n = size(small=200, cpu=2**21, gpu=2**24)
    spot, strike = uniform(n, real, 5, 30), uniform(n, real, 1, 100, seed=1)
    years = uniform(n, real, 0.25, 10, seed=2)

    def normal_cdf(d):
        k = 1 / (1 + P * abs(d))
        tail = PEAK * np.exp(-0.5 * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))))
        return np.where(d > 0, 1 - tail, tail)

    def prices(part):
        s, x, t = spot[part], strike[part], years[part]
        spread, discounted = VOLATILITY * np.sqrt(t), x * np.exp(-RATE * t)
        d1 = np.log(s / discounted) / spread + spread / 2
        call = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        return np.stack([call, call - s + discounted], axis=1)

    outputs = {"call": Output((n,), real), "put": Output((n,), real)}
    arguments = {"spot": spot, "strike": strike, "years": years} | outputs
    return Problem(arguments, tuple(by_rows(prices, n, 4).T), 5 * spot.nbytes)


@case.version("granum")
def with_granum(workunit, spot, strike, years, call, put):
    def normal_cdf(d):
        k = 1 / (1 + P * abs(d))
        tail = PEAK * math.exp(-0.5 * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))))
        return 1 - tail if d > 0 else tail

    @workunit
    def price(i, spot, strike, years, call, put):
        s, x, t = spot[i], strike[i], years[i]
        spread, discounted = VOLATILITY * math.sqrt(t), x * math.exp(-RATE * t)
        d1 = (math.log(s / x) + (RATE + 0.5 * VOLATILITY**2) * t) / spread
        value = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        call[i], put[i] = value, value - s + discounted

    return lambda: price[len(spot)](spot, strike, years, call, put)


def typed_prices(real, helper):
    """The formula for Numba on either device, with no constant that would widen a float32."""

    @helper
    def normal_cdf(d):
        k = real(1) / (real(1) + real(P) * abs(d))
        series = real(A1) + k * (real(A2) + k * (real(A3) + k * (real(A4) + k * real(A5))))
        tail = real(PEAK) * math.exp(real(-0.5) * d * d) * k * series
        return real(1) - tail if d > 0 else tail

    @helper
    def prices(s, x, t):
        spread, discounted = real(VOLATILITY) * math.sqrt(t), x * math.exp(real(-RATE) * t)
        d1 = (math.log(s / x) + real(RATE + 0.5 * VOLATILITY * VOLATILITY) * t) / spread
        value = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        return value, value - s + discounted

    return prices


@case.version("numba")
def with_numba(jit, spot, strike, years, call, put):
    prices = typed_prices(spot.dtype.type, jit.helper)

    @jit
    def price(spot, strike, years, call, put):
        for i in prange(len(spot)):
            call[i], put[i] = prices(spot[i], strike[i], years[i])

    return lambda: price(spot, strike, years, call, put)


@case.version("taichi")
def with_taichi(ti, spot, strike, years, call, put):
    array = ti.types.ndarray()

    @ti.func
    def normal_cdf(d):
        k = 1 / (1 + P * abs(d))
        tail = PEAK * ti.exp(-0.5 * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))))
        return ti.select(d > 0, 1 - tail, tail)

    @ti.kernel
    def price(spot: array, strike: array, years: array, call: array, put: array):
        for i in range(spot.shape[0]):
            s, x, t = spot[i], strike[i], years[i]
            spread, discounted = VOLATILITY * ti.sqrt(t), x * ti.exp(-RATE * t)
            d1 = (ti.log(s / x) + (RATE + 0.5 * VOLATILITY**2) * t) / spread
            value = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
            call[i], put[i] = value, value - s + discounted

    return lambda: price(spot, strike, years, call, put)


@case.version("cupy-raw")
def with_cuda_c(build, spot, strike, years, call, put):
    source = """
    __device__ real normal_cdf(real d) {
        real k = 1 / (1 + P * fabs(d)), series = A1 + k * (A2 + k * (A3 + k * (A4 + k * A5)));
        real tail = PEAK * exp(real(-0.5) * d * d) * k * series;
        return d > 0 ? 1 - tail : tail;
    }
    KERNEL price(IN(real) spot, IN(real) strike, IN(real) years,
                 OUT(real) call, OUT(real) put, int n) {
        int i = THREAD(x);
        if (i >= n) return;
        real s = spot[i], x = strike[i], t = years[i];
        real spread = VOLATILITY * sqrt(t), discounted = x * exp(-RATE * t);
        real d1 = (log(s / x) + (RATE + VOLATILITY * VOLATILITY / 2) * t) / spread;
        real value = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
        call[i] = value, put[i] = value - s + discounted;
    }"""
    constants = {"RATE": RATE, "VOLATILITY": VOLATILITY, "PEAK": PEAK, "P": P}
    constants |= {"A1": A1, "A2": A2, "A3": A3, "A4": A4, "A5": A5}
    n = len(spot)
    return build(source, blocks(n), BLOCK, spot, strike, years, call, put, n, **constants)


@case.version("numba-cuda")
def with_numba_cuda(cuda, spot, strike, years, call, put):
    prices = typed_prices(spot.dtype.type, cuda.jit(device=True))

    @cuda.jit
    def price(spot, strike, years, call, put):
        i = cuda.grid(1)
        if i < len(spot):
            call[i], put[i] = prices(spot[i], strike[i], years[i])

    return lambda: price[blocks(len(spot)), BLOCK](spot, strike, years, call, put)

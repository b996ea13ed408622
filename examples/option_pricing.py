"""Monte Carlo prices of a European call and of an Asian one, against their closed forms."""

import math
from typing import NamedTuple

from scipy.stats import norm

import granum as pk


class Call(NamedTuple):
    spot: float = 100.0
    strike: float = 105.0
    rate: float = 0.03
    volatility: float = 0.25
    years: float = 1.0
    #: The call is on the geometric mean of the price on this many dates. 1 makes it European.
    dates: int = 1


@pk.workunit
def simulate(path, total: pk.Acc[float], squares: pk.Acc[float], call, seed):
    random = pk.Random(seed, path)
    step = call.years / call.dates
    drift, spread = (call.rate - call.volatility**2 / 2) * step, call.volatility * math.sqrt(step)
    growth = mean_growth = 0.0
    for _ in range(call.dates):
        growth += drift + spread * random.normal()
        mean_growth += growth / call.dates
    payoff = max(call.spot * math.exp(mean_growth) - call.strike, 0)
    total += payoff
    squares += payoff**2


def estimate(call, paths, seed=0):
    """The price and its standard error."""
    total, squares = simulate[paths](call, seed)
    mean, discount = total / paths, math.exp(-call.rate * call.years)
    return discount * mean, discount * math.sqrt((squares / paths - mean**2) / paths)


def closed_form(call):
    """The logarithm of a geometric mean is normal, so Black and Scholes' argument holds."""
    n = call.dates
    mean = (call.rate - call.volatility**2 / 2) * call.years * (n + 1) / (2 * n)
    deviation = call.volatility * math.sqrt(call.years * (n + 1) * (2 * n + 1) / 6) / n
    d = (math.log(call.spot / call.strike) + mean) / deviation
    forward = call.spot * math.exp(mean + deviation**2 / 2)
    payoff = forward * norm.cdf(d + deviation) - call.strike * norm.cdf(d)
    return math.exp(-call.rate * call.years) * payoff


def main(paths=1_000_000):
    for name, call in (("European", Call()), ("Asian, monthly", Call(dates=12))):
        (price, error), exact = estimate(call, paths), closed_form(call)
        print(f"{name:<15} {price:.4f} +- {error:.4f}   closed form {exact:.4f}")
        assert abs(price - exact) < 4 * error < 0.01 * exact


if __name__ == "__main__":
    main()

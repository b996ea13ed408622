"""The same five functions, as one would write them for JAX."""

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def wave(speed, u, steps):
    def step(state, _):
        old, u = state
        around, own = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:], u[1:-1, 1:-1]
        inside = 2 * own - old[1:-1, 1:-1] + speed[1:-1, 1:-1] * (around - 4 * own)
        return (u, old.at[1:-1, 1:-1].set(inside)), None

    (_, u), _ = jax.lax.scan(step, (u, u), length=steps)
    return (u * u).sum()


def energy(x, y, z):
    return (1 / jnp.sqrt(sum((it[:, None] - it) ** 2 for it in (x, y, z)) + 0.01)).sum()


def pendulums(start, damping, steps):
    def step(state, _):
        angle, speed = state
        speed -= 0.01 * (jnp.sin(angle) + damping * speed)
        return (angle + 0.01 * speed, speed), None

    (angle, _), _ = jax.lax.scan(step, (start, jnp.zeros_like(start)), length=steps)
    return (angle * angle).sum()


def sparse(values, x, columns, rows):
    sums = jax.ops.segment_sum(values * x[columns], rows, len(x), indices_are_sorted=True)
    return (sums * sums).sum()


def options(spot, volatility, strike, years, rate):
    spread, erfc = volatility * jnp.sqrt(years), jax.scipy.special.erfc
    d = (jnp.log(spot / strike) + rate * years) / spread + spread / 2
    held, paid = erfc(-d / jnp.sqrt(2)), erfc((spread - d) / jnp.sqrt(2))
    return ((spot * held - strike * jnp.exp(-rate * years) * paid) / 2).sum()


def value_and_grad(program, arguments):
    """A call that waits for its result. The arguments are put on JAX's device beforehand."""
    function = globals()[program.function.__name__]
    static = [at for at, it in enumerate(arguments) if isinstance(it, int)]
    placed = [it if at in static else jnp.asarray(it) for at, it in enumerate(arguments)]
    if function is sparse:
        placed[3] = jnp.repeat(jnp.arange(len(placed[1])), jnp.diff(placed[3]))
    compiled = jax.jit(jax.value_and_grad(function, program.argnums), static_argnums=static)
    return lambda: jax.block_until_ready(compiled(*placed))

"""Plain loops over data, written before their speed was known. Every tool runs the same body.

The compiler is tuned on those in `tuning`. Those in `held_out` only report: do not profile them,
or they stop saying how a loop that nobody has seen will fare.
"""

#: How the names in each set start.
LOOP_SETS = ("tuning-", "held-out-")

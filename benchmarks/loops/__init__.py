"""Plain loops over data, written before their speed was known. Every tool runs the same body.

Those in `held_out` only report. Once they have been profiled they no longer say how an unseen loop
will fare, so all ten must then join the tuning loops, and ten new ones take their place.
"""

#: How the names in each set start.
LOOP_SETS = ("tuning-", "held-out-")

"""What teams call on their scratch memory, and the results of nested reductions."""

import granum as pk


# A blank line would end the function, for the prelude's reader.
# fmt: off
def granum_inclusive_scan(team, view, size=-1):
    kind = view.dtype
    def add(k, total: pk.Acc[kind], is_final):
        total += view[k]
        if is_final:
            view[k] = total
    team.team_barrier()
    pk.parallel_scan(pk.TeamThreadRange(team, len(view) if size < 0 else size), add)
    team.team_barrier()
# fmt: on


def granum_lower_bound(view, n, x):
    return first_not(view, n, lambda element: element < x)


def granum_upper_bound(view, n, x):
    return first_not(view, n, lambda element: not x < element)


def first_not(view, n, is_before):
    low, high = 0, int(n)
    while low < high:
        middle = (low + high) >> 1
        if is_before(view[middle]):
            low = middle + 1
        else:
            high = middle
    return low


class ValLocResult:
    def __init__(self, val, loc):
        self.val, self.loc = val, loc

    def __iter__(self):
        yield from (self.val, self.loc)

    def __getitem__(self, position):
        return (self.val, self.loc)[position]


class MinMaxResult:
    def __init__(self, min_val, max_val):
        self.min_val, self.max_val = min_val, max_val

    def __iter__(self):
        yield from (self.min_val, self.max_val)

    def __getitem__(self, position):
        return (self.min_val, self.max_val)[position]


class MinMaxLocResult:
    def __init__(self, min_val, min_loc, max_val, max_loc):
        self.min_val, self.min_loc, self.max_val, self.max_loc = min_val, min_loc, max_val, max_loc

    def __iter__(self):
        yield from (self.min_val, self.min_loc, self.max_val, self.max_loc)

    def __getitem__(self, position):
        return (self.min_val, self.min_loc, self.max_val, self.max_loc)[position]

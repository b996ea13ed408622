"""Distances in a random graph, one frontier at a time. An atomic decides who claims a node."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

import granum as pk

UNREACHED = -1


@pk.workunit
def expand(i, starts, targets, frontier, level, distance, next_frontier, found):
    node = frontier[i]
    for target in targets[starts[node] : starts[node + 1]]:
        if pk.atomic_compare_exchange(distance, [target], UNREACHED, level) == UNREACHED:
            next_frontier[pk.atomic_fetch_add(found, [0], 1)] = target


def distances(graph, source):
    """The number of edges from `source` to each node of a CSR graph."""
    n = graph.shape[0]
    starts, targets, distance, frontier, next_frontier, found = (
        pk.View([length], pk.int32) for length in (n + 1, graph.nnz, n, n, n, 1)
    )
    starts[:], targets[:], distance[:] = graph.indptr, graph.indices, UNREACHED
    distance[source], frontier[0] = 0, source
    count, level = 1, 0
    while count:
        found[0] = 0
        level += 1
        expand[count](starts, targets, frontier, level, distance, next_frontier, found)
        count, frontier, next_frontier = found[0], next_frontier, frontier
    return np.asarray(distance)


def main(nodes=200_000, edges=600_000):
    ends = np.random.default_rng(0).integers(nodes, size=(2, edges))
    graph = sparse.csr_array((np.ones(edges), tuple(ends)), shape=(nodes, nodes))
    source = np.diff(graph.indptr).argmax()
    distance = distances(graph, source)
    print(f"{(distance >= 0).sum()} of {nodes} nodes reached, in at most {distance.max()} steps")
    expected = shortest_path(graph, unweighted=True, indices=source)
    assert np.array_equal(distance, np.nan_to_num(expected, posinf=UNREACHED))


if __name__ == "__main__":
    main()

# for a=int32[:] n=int
def find(a, wanted):
    for k in range(len(a)):
        if a[k] == wanted:
            return k
    return -1


def kernel(i, a, n):
    while i + 1 < n and a[i + 1] > 0:
        i += 1
        if i % n == 3:
            last = i
            break
    assert i < 100, f"ran to {i}"
    a[last] = find(a, i)

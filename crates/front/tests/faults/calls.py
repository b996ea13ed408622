# reduce a=float64[:]
def halve(x, by=2):
    return x / by + missing


def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)


def kernel(i, acc, a):
    a[0] = halve(i)
    a[1] = halve(i, 1, 2)
    a[2] = halve(i, bye=3) + math.atan2(i)
    a[3] = depth(i)
    acc *= 2
    acc = max(acc, a[i])
    pk.printf(i)
    pk.parallel_for(10, halve)

# for a=float64[:,:] n=int
def kernel(i, a, n):
    a[i / 2, 0] = a[i] & 1
    a[0, 0, 0] = (1, 2)[2]
    if i > n:
        t = (1, 2)
    else:
        t = 3
    a[0, 0] = t
    w: float = a[i]
    row = [0.0] * n
    x, y = 1, 2, 3
    pair = (1, 2)
    pair[0] = a[0, 0] ^ 2
    a[0, :2] = np.zeros(2) + np.zeros(3)
    grown = [1.0]
    grown.append(2.0)
    first, second = np.zeros(2), np.ones(2)
    chosen = first if i else second
    chosen[0] = 1
    a[1, 1] = first[0]

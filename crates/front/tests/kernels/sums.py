# reduce x=float32[:,:] alpha=float
def kernel(i, acc, low: pk.MinLoc[pk.float32], x, alpha):
    total = 0
    for j in range(x.shape[1]):
        if x[i, j] < 0:
            continue
        total += alpha * x[i][j] ** 2
    acc += total
    low.join(total, i)

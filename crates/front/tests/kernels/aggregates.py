# for p=float64[:,:] z=complex128[:]
WEIGHTS = (0.5, 0.25, 2)


def kernel(i, p, z):
    v = p[i, :2] - p[0, 1:3]
    low, high = (v[0], v[1]) if v[0] < v[1] else (v[1], v[0])
    z[i] *= complex(low, high) * WEIGHTS[i % 3]
    print("at", i, f"{low:.2f}")

# for a=float64[:]
def kernel(i, a):
    try:
        d = {1: 2}
    except KeyError:
        pass
    with open("f") as f:
        s = {1, 2}
    match i:
        case 0:
            pass
    del s
    import os
    class Inner:
        pass
    async def wait():
        pass
    yield i
    a[0] = {k: k for k in range(2)}, {k for k in range(2)}, b"x", 0x1_0000_0000_0000_0000_0000_0000_0000_0000
    a[1] = max(**d)
    if i:
        raise
    global total
    total = f.size + os.sep
    total = 1

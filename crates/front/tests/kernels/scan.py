# scan a=int64[:] limit=int
def kernel(i, acc: pk.Acc[int], final, a, limit):
    digits = [0] * 2
    best = None
    for k, digit in enumerate(divmod(a[i], 10)):
        digits[k] = digit / 2
        if digit > limit:
            best = k
    if best is not None:
        acc += sum(d for d in digits if d > best)
    elif limit < 0:
        raise ValueError("negative limit")
    if final:
        a[i] = acc

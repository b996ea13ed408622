# reduce a=int64[:]
def kernel(i, acc, a):
    acc |= a[i]
    acc = a[i] & acc

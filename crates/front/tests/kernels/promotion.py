# for image=uint8[:] column=int32[:] x=float32[:] big=uint64
def kernel(i, image, column, x, big):
    image[0] = (image[1] + image[2]) // 2
    column[0] = column[1] * 3 + (i + column[2])
    x[0] = 0.5 * i * math.sin(x[1]) + math.floor(x[2])
    image[3] = ~image[4] > 100 or i < big

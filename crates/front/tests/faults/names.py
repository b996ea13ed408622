# for values=float64[:] alpha=float
SCALE = 2


def kernel(i, values, alpha):
    größe = "ü"; values[i] = alhpa * SACLE
	# a comment after a tab
    values[0] = early + values.shap[0]
    early = math.sinn(alpha) + np.random.rand() + format(values)[0]

    def bump():
        alpha += 1

    bump()

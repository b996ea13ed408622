"""Machine learning: a small neural network, and k-means."""

# ruff: noqa: ANN001, ANN201

import numpy as np

from granum import prange

from ..data import uniform


def train_network(x, labels, first, second, rate, steps):
    """Gradient descent on one hidden layer and a softmax. `labels` has a 1 in each row."""
    w1, w2 = first.copy(), second.copy()
    b1, b2 = np.zeros(w1.shape[1]), np.zeros(w2.shape[1])
    n = x.shape[0]
    for _ in range(steps):
        hidden = np.tanh(x @ w1 + b1)
        scores = np.exp(hidden @ w2 + b2)
        chances = scores / scores.sum(axis=1).reshape(n, 1)
        error = (chances - labels) / n
        back = (error @ w2.T) * (1.0 - hidden**2)
        w2 -= rate * (hidden.T @ error)
        b2 -= rate * error.sum(axis=0)
        w1 -= rate * (x.T @ back)
        b1 -= rate * back.sum(axis=0)
    return w1, b1, w2, b2


def labelled_points(size):
    n, hidden, steps = size(small=(20, 8, 2), cpu=(1000, 64, 25), gpu=(2**17, 256, 10))
    features, classes = 32, 10
    x = uniform((n, features), np.float64, -1, 1)
    return {
        "x": x,
        "labels": np.eye(classes)[x[:, :classes].argmax(axis=1)],
        "first": uniform((features, hidden), np.float64, -0.2, 0.2, seed=1),
        "second": uniform((hidden, classes), np.float64, -0.2, 0.2, seed=2),
        "rate": 0.1,
        "steps": steps,
    }


def k_means(points, k, steps):
    n = points.shape[0]
    centres = points[:k].copy()
    labels = np.zeros(n, dtype=np.int64)
    for _ in range(steps):
        for i in prange(n):
            best = np.inf
            for c in range(k):
                distance = 0.0
                for d in range(points.shape[1]):
                    distance += (points[i, d] - centres[c, d]) ** 2
                if distance < best:
                    best = distance
                    labels[i] = c
        for c in range(k):
            members = points[labels == c]
            if len(members) > 0:
                centres[c] = members.sum(axis=0) / len(members)
    return centres, labels


def blobs(size):
    n, k, steps = size(small=(60, 3, 2), cpu=(30_000, 10, 10), gpu=(30_000, 10, 10))
    middles = uniform((k, 8), np.float64, -2, 2)
    points = middles[uniform(n, np.int64, 0, k, seed=1)] + uniform(
        (n, 8), np.float64, -1, 1, seed=2
    )
    return {"points": points, "k": k, "steps": steps}

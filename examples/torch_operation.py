"""A custom operation between two Torch calls, on Torch's own tensors and stream.

Each row of a matrix product is smoothed by a running average that starts again wherever the row
jumps. Torch has no such operation, and a Python loop over the columns would launch thousands of
kernels. With a GPU nothing is copied, and the three steps can be replayed as one CUDA graph.
"""

import torch

import granum as pk


@pk.workunit
def smooth_rows(i, x, out, weight, jump):
    level = x[i, 0]
    for j in range(x.shape[1]):
        if abs(x[i, j] - level) > jump:
            level = x[i, j]
        level += weight * (x[i, j] - level)
        out[i, j] = level


def model(a, b):
    x = a @ b
    out = torch.empty_like(x)
    smooth_rows[len(x)](x, out, 0.25, 8.0)
    return out.relu()


def in_plain_torch(a, b):
    x = a @ b
    level, columns = x[:, 0], []
    for column in x.T:
        level = torch.where((column - level).abs() > 8, column, level)
        level = level + 0.25 * (column - level)
        columns.append(level)
    return torch.stack(columns, 1).relu()


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    a, b = (
        torch.randn(shape, dtype=torch.float64, device=device) for shape in [(999, 16), (16, 300)]
    )
    torch.testing.assert_close(model(a, b), in_plain_torch(a, b))
    if device == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = model(a, b)
        a.mul_(2)
        graph.replay()
        torch.testing.assert_close(result, in_plain_torch(a, b))
    stats = pk.stats()
    copied = stats["bytes_to_device"] + stats["bytes_to_host"]
    print(f"The results agree on {device}, with {copied} bytes copied.")


if __name__ == "__main__":
    main()

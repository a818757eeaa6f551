"""A plain, slow TriMul. It takes PyTorch tensors, or NumPy arrays where PyTorch is not installed."""

try:
    import torch as arrays
except ImportError:
    import numpy as arrays


def custom_kernel(data):
    x, mask, weights, _ = data

    def normed(values, name):
        centered = values - values.mean(-1)[..., None]
        scaled = centered / arrays.sqrt((centered**2).mean(-1)[..., None] + 1e-5)
        return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def gate(name):
        return 0.5 + 0.5 * arrays.tanh(z @ weights[f"{name}_gate.weight"].T / 2)

    z = normed(x, "norm")
    left = mask[..., None] * (z @ weights["left_proj.weight"].T) * gate("left")
    right = mask[..., None] * (z @ weights["right_proj.weight"].T) * gate("right")
    mixed = arrays.einsum("bikh,bjkh->bijh", left, right)
    return (normed(mixed, "to_out_norm") * gate("out")) @ weights["to_out.weight"].T

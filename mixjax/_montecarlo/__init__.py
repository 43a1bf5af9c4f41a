"""The Monte Carlo loop: samples go in, and each sample's quantities come out.

It knows batches and devices, and no family, curve or folder. Start from ``simulate``.
"""

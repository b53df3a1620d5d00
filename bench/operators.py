"""Adds two small `cuda` tensors as many times as the argument says."""

import sys

import torch

x = torch.ones(64, device="cuda")
for _ in range(int(sys.argv[1])):
    torch.add(x, x)

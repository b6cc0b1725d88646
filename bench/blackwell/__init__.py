"""Checks kernels for Blackwell with no GPU, and times them with one."""

"""Runs other people's tests on our compiler: upstream's examples and tests, and TileKernels'."""

"""Kernel speed beside upstream TileLang and NVIDIA's libraries."""

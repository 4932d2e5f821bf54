"""The CPU back end: serial Numba loops, run side by side on our own threads."""

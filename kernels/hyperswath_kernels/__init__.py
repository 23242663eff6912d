"""Arrays in, arrays out: hyperswath's numerical kernels, for NumPy and CuPy."""

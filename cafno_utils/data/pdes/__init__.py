"""One module per PDE, on top of `problem`, `fourier` and `stepping`."""

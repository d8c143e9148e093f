"""The parts of our own schemes. `schemes.py` says which scheme has which."""

"""Other projects' formats: HGB, GTN, PyTorch Geometric and jraph."""

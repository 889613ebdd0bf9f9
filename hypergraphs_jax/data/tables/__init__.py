"""One table: reading it, what its cells mean, and writing one."""

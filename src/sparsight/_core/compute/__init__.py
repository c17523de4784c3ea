"""Running kernels: how they are compiled, which rows they get, and on which cores or cluster."""

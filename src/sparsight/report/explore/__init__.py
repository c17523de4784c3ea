"""The explore page: a server on loopback, and what it answers for each kind of model."""

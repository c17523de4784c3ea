"""Image files, one at a time or as a collection."""

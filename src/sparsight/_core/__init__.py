"""What every model stands on. Nothing here is public, except through the names of the package itself."""

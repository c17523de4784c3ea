"""Plots, reports and the page to explore a model with."""

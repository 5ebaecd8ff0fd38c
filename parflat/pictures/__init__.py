"""Figures of runs, and the HTML report."""

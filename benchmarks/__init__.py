"""Measures the product in the lab, each figure beside its baseline."""

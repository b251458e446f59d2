"""Slowly changing dimensions: observations, the moments they took effect, and the versions that follow."""

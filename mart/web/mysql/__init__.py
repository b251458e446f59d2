"""The MySQL port."""

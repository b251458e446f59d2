"""Loading: files in, checked rows and history out."""

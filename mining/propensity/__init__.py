"""The mart's own model of who will say yes: its extract, recipe, registry, backtest and call list."""

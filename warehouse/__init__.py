"""The model, the star schema built from it, and the generations that publish it."""

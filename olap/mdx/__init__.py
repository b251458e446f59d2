"""MDX, with Mondrian's semantics, above the planner. `olap.mdx.execute` is the way in."""

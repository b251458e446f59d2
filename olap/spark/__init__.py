"""Running the planner's SQL on Spark, over an export."""

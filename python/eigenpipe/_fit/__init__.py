"""How a stage is fitted: the plan, the summary that each stage sees, streams and state."""

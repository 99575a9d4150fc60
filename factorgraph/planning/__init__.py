"""From shapes and zeros to costs: pruning, orders, join trees, schedules and cutsets."""

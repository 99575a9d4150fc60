"""The engines that pass messages along the graph's own factors: chain, tree and loopy."""

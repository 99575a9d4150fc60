"""Tagged text: its files, default features and chunk scores."""

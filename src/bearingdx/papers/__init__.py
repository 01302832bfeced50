"""The papers' experiments. Each returns a `Study`."""

"""The public functions: each reads its inputs, runs its stages and returns a lazy result."""

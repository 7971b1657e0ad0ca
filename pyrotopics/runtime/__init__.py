"""What surrounds a fit while it runs: seeds, checkpoints, processes and global state."""

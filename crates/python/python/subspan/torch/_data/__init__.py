"""The examples: how they are read into batches, sampled, and shared between processes."""

"""The head in three dimensions: its model, ray casting and fitting."""

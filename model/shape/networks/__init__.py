"""The networks that regress a shape from one picture."""

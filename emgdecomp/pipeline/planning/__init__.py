"""The design file of `plan`, and the studies that it has finished."""

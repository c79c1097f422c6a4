"""Formulas to designs, and every kind of model behind one `fit`."""

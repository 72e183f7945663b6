"""A minimal model, which `tests/test_new_model.py` adds to the search path of `longcop._models`."""

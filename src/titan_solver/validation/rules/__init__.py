"""The rules, in one module for each topic. `registry.py` lists them."""

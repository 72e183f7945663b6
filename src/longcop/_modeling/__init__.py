"""The base classes and components from which a model is built."""

"""Simple methods for classes and numbers. A model must beat them, and a stack may mix them in."""

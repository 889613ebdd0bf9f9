"""The ``hgjax`` command: options, printing and JAX settings."""

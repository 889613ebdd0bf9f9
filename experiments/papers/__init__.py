"""Both papers' tables and figures, regenerated."""

"""A run's results as one offline page.

The user's names appear only in templates, which escape them, and never in a Matplotlib figure. So
none is read as markup or mathematics, and the browser finds a font for any script.
"""

from hypergraphs_jax.analysis.report.page import report as report

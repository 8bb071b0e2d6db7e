"""Human-readable and JSON reports: `describe`, `evaluate`, `diagnose` and the HTML page."""

import sys

sys.set_lazy_imports("normal")  # matplotlib depends on the side effects of its own imports

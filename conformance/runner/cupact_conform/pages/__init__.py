"""Self-contained HTML pages: one run, and a matrix of rules by implementations."""

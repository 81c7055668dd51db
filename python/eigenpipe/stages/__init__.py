"""The built-in stages. They use the same protocol as plugins."""

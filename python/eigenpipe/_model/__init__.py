"""What a fit gives: fitted steps, and everything that reads, applies or stores them."""

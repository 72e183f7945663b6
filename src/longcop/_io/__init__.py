"""Reading tables and saved results, and writing HTML reports."""

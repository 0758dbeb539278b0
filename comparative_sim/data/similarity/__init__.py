"""The similarity table: what each category is like."""

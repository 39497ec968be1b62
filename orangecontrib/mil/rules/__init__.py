"""What a rule is: its meaning, text, parsing, simplifying and export."""

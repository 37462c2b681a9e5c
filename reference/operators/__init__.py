"""What an operator is, the ways to write a call of it, and how its arguments are bound."""

"""One element of each arithmetic operation: exact where it can be, else a stated set or bound."""

"""What a failure needs: the traits of a case, its variations, and the condition that they show."""

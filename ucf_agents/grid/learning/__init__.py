"""Learning the rules of a gridworld from its steps."""

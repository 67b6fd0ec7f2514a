"""Planning over every place at once, in a gridworld whose rules are learned from pixels."""

"""Planning in a gridworld whose rules are learned from pixels."""

"""From a situation on a board to its outcomes, and how that is learned from steps."""

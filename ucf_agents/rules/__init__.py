"""Rules anchored on objects: their form, the matcher, the decision tree and the tracker."""

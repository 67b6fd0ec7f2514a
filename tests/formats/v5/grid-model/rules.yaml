# The rules of a grid model. tiles.png shows its symbols. After an edit, run `ucf check`.
symbols:
  0: the edge
  1: grey square
  2: floor
  3: light grey figure
actions: {0: action 0, 1: action 1, 2: action 2, 3: action 3}
usual_reward: -0.1
rules:  # of those with one trigger and anchor, the first that applies decides
- {when: walk, at: floor, then: {step: true}}
- {when: walk, at: light grey figure, then: {step: true, reward: 1.0, ends: win}}

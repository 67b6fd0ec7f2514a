# The rules of a grid model. tiles.png shows its symbols. After an edit, run `ucf check`.
symbols:
  0: the edge
  1: floor
  2: pink square 2
  3: pink square 3
  4: blue square
actions: {0: action 0, 1: action 1, 2: action 2, 3: action 3}
usual_reward: 0.0
passable:
  pink square 3: [floor]
rules:  # of those with one trigger and anchor, the first that applies decides
- {when: walk, at: floor, then: {step: true}}
- {when: walk, at: pink square 3, then: {reward: -1.0, ends: loss}}
- {when: walk, at: blue square, then: {step: true, reward: 1.0, ends: win}}
- {when: tick, at: pink square 3, frame: random of 4, then: {move: ahead}}
- {when: contact, at: pink square 3, then: {reward: -1.0, ends: loss}}

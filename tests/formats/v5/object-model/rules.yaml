# The rules of an object model, in pixels. After an edit, run `ucf check`.
symbols:
  0: light grey
  1: white
actions: {0: left, 1: right}
rules:  # of those with one trigger and anchor, the first that applies decides
- {when: move y, at: white, then: {does: {move by: 0}}}
- {when: move x, at: white, if: {does left: 0, left now: 41.., gap to light grey: ..-1}, then: {does: {move by: 6}}}
- {when: move x, at: white, if: {does left: 0, left now: 41..}, then: {does: {move by: 0}}}
- {when: move x, at: white, if: {does left: 0, gap now to light grey: ..0, move x: ..1, gap to light grey: ..-1}, then: {does: {stop on light grey: 0}}}
- {when: move x, at: white, if: {does left: 0, gap now to light grey: ..0, move x: ..1, gap to light grey: ..0, room x: ..0}, then: {does: {move by: 3}}}
- {when: move x, at: white, if: {does left: 0, gap now to light grey: ..0, move x: ..1, gap to light grey: ..0}, then: {does: {move by: -3}}}
- {when: move x, at: white, if: {does left: 0, gap now to light grey: ..0, move x: ..1}, then: {does: {move by: 3}}}
- {when: move x, at: white, if: {does left: 0, gap now to light grey: ..0}, then: {does: {move by: 3}}}
- {when: move x, at: white, if: {does left: 0}, then: {does: {move by: 3}}}
- {when: move x, at: white, if: {left now: ..1, gap to light grey: ..-1}, then: {does: {move by: -6}}}
- {when: move x, at: white, if: {left now: ..1}, then: {does: {move by: 0}}}
- {when: move x, at: white, if: {gap now to light grey: ..0, move x: -1.., gap to light grey: ..-1}, then: [{does: {stop on light grey: 0}}, {chance: 0.17, does: {move by: -3}}]}
- {when: move x, at: white, if: {gap now to light grey: ..0, move x: -1.., gap to light grey: ..0, room x: 1..}, then: {does: {move by: 3}}}
- {when: move x, at: white, if: {gap now to light grey: ..0, move x: -1.., gap to light grey: ..0}, then: {does: {move by: -3}}}
- {when: move x, at: white, if: {gap now to light grey: ..0, move x: -1..}, then: {does: {move by: -3}}}
- {when: move x, at: white, if: {gap now to light grey: ..0}, then: {does: {move by: -3}}}
- {when: move x, at: white, then: {does: {move by: -3}}}
- {when: event, at: white, then: {}}
- {when: reward, at: white, if: {gap y to light grey: ..-1, gap to light grey: 0.., gap now to light grey: 1..}, then: {reward: -1.0, ends: loss}}
- {when: reward, at: white, if: {gap y to light grey: ..-1, gap to light grey: 0..}, then: [{reward: 1.0, ends: win}, {chance: 0.15, reward: -1.0, ends: loss}]}
- {when: reward, at: white, if: {gap y to light grey: ..-1}, then: {reward: 1.0, ends: win}}
- {when: reward, at: white, then: {}}
- {when: move y, at: light grey, then: {does: {move by: 3}}}
- {when: move x, at: light grey, then: {does: {move by: 0}}}
- {when: event, at: light grey, if: {gap now to white: ..0, gap x to white: ..-4}, then: {does: {spawn white y: 0, spawn white x: 3}}}
- {when: event, at: light grey, if: {gap now to white: ..0, gap to white: 0..}, then: [{}, {chance: 0.44, does: {spawn white y: 0, spawn white x: -3}}]}
- {when: event, at: light grey, if: {gap now to white: ..0}, then: {}}
- {when: event, at: light grey, then: {}}

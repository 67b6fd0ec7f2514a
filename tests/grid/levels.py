"""Playing the small games in levels that a test writes out."""


def played(planner, env, **reset):
    frame, _ = env.reset(**reset)
    total = 0.0
    for step in range(60):
        frame, reward, terminated, *_ = env.step(planner.act(frame, episode_start=step == 0))
        total += reward
        if terminated:
            break
    return total


def frame_of(env, *rows):
    return env.reset(options={"rows": rows})[0]

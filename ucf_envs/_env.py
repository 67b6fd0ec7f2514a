"""The path that stored env specs, such as those in Minari datasets, give for the env."""

from ucf_envs.env import WorldEnv as WorldEnv

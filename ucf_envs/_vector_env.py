"""The path that stored env specs give for the vector env."""

from ucf_envs.vector_env import WorldVectorEnv as WorldVectorEnv

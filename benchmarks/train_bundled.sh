#!/usr/bin/env bash
# Trains the models that ship in the package. Run it from the repository's root.
set -euo pipefail

bundle() {
    local name=$1 kind=$2 folder=ucf_agents/bundled/$1
    shift 2
    ucf "$@" --seed 0 --device cpu --out "runs/bundled/$name" --resume
    rm -rf "$folder"
    mkdir -p "$folder"
    cp "runs/bundled/$name/run.json" "runs/bundled/$name/$kind"* "$folder"
    find "runs/bundled/$name" -maxdepth 1 \( -name rules.yaml -o -name tiles.png \) -exec cp {} "$folder" \;
}

bundle catcher agent train --env UCF/Catcher-v0
bundle pong agent train --env ALE/Pong-v5 --method things
bundle quadruple-maze representation pretrain --env UCF/QuadrupleMaze-v0
bundle cyclic-gridworld representation pretrain --env UCF/CyclicGridworld-v0 \
    --method forward-vae --pretrain.exact-rotations true
bundle random-maze agent train --agent.steps 800_000 --agent.replay-size 820_000 \
    --agent.steps-per-update 32 --curve-every 200_000
# Of the three seeds of maze-encoders, this is the first that passes the diagnosis.
bundle paper-maze representation pretrain --preset paper
bundle large-maze grid-model train --learner grid --env UCF/LargeMaze-v0 --episodes 100 \
    --env-options style=corridors
bundle crafter grid-model train --learner grid --env ucf_agents.integrations.crafter:Crafter-v1
bundle sokoban grid-model train --learner grid --env UCF/Sokoban-v0 --episodes 200
bundle catcher-objects object-model train --learner objects --env UCF/Catcher-v0

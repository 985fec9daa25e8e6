#!/usr/bin/env bash
# The experiment of docs/measurements.md, in the current folder. Arguments, such as --data DIR, go to the runs.
# Each command resumes, so the script can be stopped and started again.
set -euo pipefail

prompts=(--format bracket --examples 0)
steps=(--batch --suite api-bank --level 1 --limit 55 --max-tokens 96 --concurrency 1 "$@")

goldcall "${steps[@]}" --model local "${prompts[@]}" --run untuned-0
goldcall "${steps[@]}" --model local --format bracket --examples 1 --run untuned-1

python "$(dirname "$0")/dialogues.py" templated
goldcall train templated --base HuggingFaceTB/SmolLM2-360M-Instruct --out tuned "${prompts[@]}" \
    --max-steps 44 --batch-size 2 --learning-rate 3e-4
goldcall "${steps[@]}" --model local/tuned "${prompts[@]}" --run tuned

goldcall compare untuned-0 tuned
goldcall compare untuned-1 tuned

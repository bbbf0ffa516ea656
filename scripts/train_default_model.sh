#!/usr/bin/env bash
# Rebuilds the shipped model from the development data: scripts/train_default_model.sh [DATA [OUT [OPTION...]]]
# It builds on the shipped tuning of the encoder, which scripts/tune_encoder.py rebuilds.
set -euo pipefail
data=${1:-../shared/data}
out=${2:-grounding/default_model}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

kbground ingest starter --kb "$work/kb"
kbground ingest facts "$data/knowledge/coco-facts.jsonl" --kb "$work/kb"
python "$(dirname "$0")/described_cases.py" "$data" >"$work/described.jsonl"
# These are shown three times an epoch, so that the described objects do not outnumber them.
photos=("$data"/grounding/{needs,fvqa,refcoco,refcoco_plus,refcocog,refcocos}.train.jsonl)
kbground train "${photos[@]}" "${photos[@]}" "${photos[@]}" "$work/described.jsonl" \
  "$data"/grounding/*.boxes_only.jsonl.gz --kb "$work/kb" --out "$work/model" \
  --set validation_share=0 --set settings.photo_repeats=1 "${@:3}"
mkdir -p "$out"
cp "$work"/model/{model.json,*.safetensors} "$out"

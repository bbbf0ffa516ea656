#!/usr/bin/env bash
# Rebuilds the shipped model from the development data: scripts/train_default_model.sh [DATA] [OUT]
set -euo pipefail
data=${1:-../shared/data}
out=${2:-grounding/default_model}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

kbground ingest starter --kb "$work/kb"
kbground ingest facts "$data/knowledge/coco-facts.jsonl" --kb "$work/kb"
kbground train "$data"/grounding/{needs,fvqa,refcoco,refcoco_plus,refcocog,refcocos}.train.jsonl \
  "$data"/grounding/*.boxes_only.jsonl.gz --kb "$work/kb" --out "$work/model" --set validation_share=0
mkdir -p "$out"
cp "$work/model/model.json" "$work/model/weights.safetensors" "$out"

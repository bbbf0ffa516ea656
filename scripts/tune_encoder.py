"""Rebuilds the shipped tuning of the sentence encoder, from the paraphrases that come with kbground.

python scripts/tune_encoder.py [OUT] [--precision bf16]
"""

import argparse

from kbground.grounding.model_folder import SHIPPED, TUNING
from kbground.grounding.practice.paraphrases import all_paraphrases
from kbground.grounding.training.encoder_tuning import tune_encoder
from kbground.kg.progress import show_progress

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?", default=SHIPPED / TUNING)
    parser.add_argument("--precision", default="auto", help="bf16 is quicker on a CPU that has it")
    options = parser.parse_args()
    show_progress()
    tune_encoder(all_paraphrases(), options.out, {"precision": options.precision})

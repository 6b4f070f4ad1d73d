"""Plain transformers loads a model and takes one pass: `python benchmarks/bare_start.py MODEL`."""

import sys

import torch
import transformers

if __name__ == "__main__":
    tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
    network = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
    with torch.inference_mode():
        logits = network(**tokenizer("Once upon a time", return_tensors="pt")).logits
    print(tokenizer.decode(logits[0, -1].argmax()), flush=True)

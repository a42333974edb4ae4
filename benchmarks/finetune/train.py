"""Fine-tunes a chat model on the output of `codeguard bench obligations export`. Needs `pip install trl`."""

import argparse

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="The exported chats.")
    parser.add_argument("output", help="The folder to write, which `--model local:FOLDER` loads.")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--epochs", type=float, default=1)
    parser.add_argument("--layers", type=int, default=8, help="How many of the last layers to train.")
    parser.add_argument("--rate", type=float, default=5e-4)
    options = parser.parse_args()

    model = AutoModelForCausalLM.from_pretrained(options.base, dtype=torch.float32)
    model.requires_grad_(False)
    model.model.layers[-options.layers :].requires_grad_(True)
    # As a prompt and a completion, so that only the reply counts in the loss.
    chats = Dataset.from_json(options.data).map(
        lambda row: {"prompt": row["messages"][:-1], "completion": row["messages"][-1:]},
        remove_columns="messages",
    )
    settings = SFTConfig(
        options.output,
        num_train_epochs=options.epochs,
        learning_rate=options.rate,
        per_device_train_batch_size=1,
        # The reply comes last, so a limit would cut off just what is to be learnt.
        max_length=None,
        gradient_checkpointing=False,
        bf16=False,
        use_cpu=not torch.cuda.is_available(),
        logging_steps=4,
        save_strategy="no",
        report_to="none",
    )
    tokenizer = AutoTokenizer.from_pretrained(options.base)
    trainer = SFTTrainer(model, settings, train_dataset=chats, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()

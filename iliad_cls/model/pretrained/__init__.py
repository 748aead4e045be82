"""A fine-tuned transformer: BERT, DistilBERT, RoBERTa or XLM-R, through KerasHub."""

# A fine-tuned transformer: BERT, DistilBERT, RoBERTa or XLM-R. See docs/transformers.md.
name: pretrained
pretrained:
  # A directory, or a Hugging Face NAME or NAME@REVISION.
  name: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
  layers: null  # N: keep only the first N layers; null: all
  epochs: 2     # or trainer.epochs, if that is lower
  batch_size: 32
  learning_rate: 0.0002
  token_budget: 600000  # tokens per epoch, divided among the folds

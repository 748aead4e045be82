name: wordpiece
size: 8000
vocab: null  # a BERT vocab.txt or a Hugging Face name; null: learn one from the training text

# See docs/training.md.
epochs: null          # null: 4 to 20, enough for 150 steps; 3 if those take 900 steps
batch_size: 128
optimizer: adam       # adam, adamw, rmsprop, adagrad or sgd
learning_rate: 0.008
embedding_boost: 12   # the embedding rows in use follow Adagrad at this multiple of the learning
                      # rate; null: the optimizer updates the whole table
schedule: linear      # linear: constant for the first third of the steps, then linearly to 0;
                      # cosine: half a cosine to 0; plateau: halved after an epoch that does not
                      # improve `monitor`; constant
warmup_steps: null    # null: 20 (a transformer: 100), up to a tenth of the steps; constant: 0
weight_decay: null    # decoupled, as in Keras; null: none, or 0.004 with adamw
clipnorm: null        # maximum L2 norm of each weight's gradient
label_smoothing: 0.0
class_weight: auto    # balanced: authors weigh the same; none; auto: balanced with works, or if
                      # one author has over 4 times the examples of another
monitor: accuracy     # selects the best epoch: accuracy, macro_f1 or log_loss
patience: 3           # early stopping: epochs without a better `monitor`
token_budget: 500000  # tokens per epoch for a network, divided among the cross-validation folds
refit_networks: null  # retrain networks with the validation text; null: only after cross-validation
init_from: null       # a run whose encoder and network weights training starts from
callbacks: {}         # Keras callbacks: NAME._target_, and its arguments under NAME

defaults:
  - schema
  - _self_
  - data: iliad
  - encoder: word
  - model: auto
  - trainer: default
  - experiment: null
  - sweep: grid
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - override hydra/sweeper: iliad_cls

seed: 0  # weights, dropout and batch order

# Defaults for every source. The files in conf/data/ override them.
data:
  path: null             # the corpus, for data=lines, data=documents and data=table
  url: null              # where data=iliad downloads from
  dataset: null          # for data=tfds: a dataset's name or directory
  seed: 0                # the split
  test_size: 0.1         # a count, or a fraction below 1
  test_path: null        # a test set of your own, laid out like data.path; replaces test_size
  reference: null        # texts by other authors, to fit open-set (unknown author) detection
  validation_size: 0.06  # a count or a fraction; used without cross-validation
  validation_path: null  # a validation set of your own; replaces validation_size and folds
  folds: null            # cross-validation folds; 1: one validation split; null: 5, or 3 from
                         # 2,000,000 characters, or 1 for 8,000 or more examples without works
  encoding: utf-8        # for files without a byte-order mark
  passage_tokens: 500    # the length of the passages that documents are split into
  text_column: text
  author_column: author
  work_column: null      # null: the column "work", if there is one
  normalize: []          # what to fold in all text: u_v, i_j, diacritics, case, punctuation
  replacements: null     # a two-column table of words and their replacements
  keep_orthography: false  # true: spelling is the authors' own, so do not test for editions

# Defaults for every encoder.
encoder:
  cased: null      # null: keep case, unless encoder.vocab is an uncased vocabulary
  min_count: 2     # rarer tokens stay out of the vocabulary
  alphanumeric: false  # encoder=word only
  vocab: null          # encoder=wordpiece only

# A branch (base model of the ensemble) is absent unless a file in conf/model/ configures it.
model:
  choose: false  # true: train only the branches that suit the corpus; see conf/model/auto.yaml

# The other defaults are in conf/trainer/. This one precedes conf/data/, which may override it.
trainer:
  keep_networks: false  # true: always train and save the networks, even if they add no accuracy

hydra:
  job:
    name: train
    chdir: false
  output_subdir: null  # the run writes .hydra/ itself, after validating its directory
  run:
    dir: outputs/${data.name}_${model.name}_${now:%Y-%m-%d_%H-%M-%S}_${unique_suffix:}
  sweep:
    dir: outputs/sweep_${sweep.name}_${now:%Y-%m-%d_%H-%M-%S}_${unique_suffix:}
    subdir: auto  # the trial's number and its point
  help:
    app_name: iliad-cls train
    header: "usage: iliad-cls train [-m] [--from-run RUN] [KEY=VALUE]..."
    footer: "--from-run RUN starts from that run's config; --cfg job prints the config; --config-dir DIR adds your own; --hydra-help lists the rest."

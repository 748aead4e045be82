# No preset: -m runs every combination on the command line. A range there, such as
# interval(0.1,0.5), makes it a search, with the settings below.
name: grid
space: {}
trials: 20           # of a search; the first 5 are random, the rest sampled by TPE
objective: accuracy  # on validation text: accuracy, macro_f1 or log_loss
prune: true          # median pruning (early stopping of trials), once 3 have finished
seed: 0
parallel: null       # concurrent trials of a search; null: the launcher's workers, at most 4 on Slurm

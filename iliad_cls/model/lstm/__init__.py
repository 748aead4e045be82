"""The embedding + LSTM."""

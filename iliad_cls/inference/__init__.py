"""Using a trained model: predict, explain, evaluate and export."""

"""From named features and a similarity table to a trained model."""

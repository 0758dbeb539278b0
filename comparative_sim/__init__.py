"""Recognise object categories from few or no examples, by saying what they are like."""

"""Fits drawn at random, each checked for accuracy and raced against scikit-learn."""

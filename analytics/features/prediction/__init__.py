"""The Prediction page: training, validating, explaining and keeping models and signatures."""

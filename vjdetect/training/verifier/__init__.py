"""Training a verifier. Only `learner` needs the `verifier` extra."""

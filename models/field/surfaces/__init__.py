"""The models of one field: each is fitted here and predicts from plain numbers."""

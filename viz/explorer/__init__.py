"""A model that you can click. Python does all the inference, and `page/` shows it."""

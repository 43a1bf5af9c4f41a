"""Following mixjax's advice on new data, and counting how often it is right."""

"""The page: ES modules, typed in comments, and a style sheet."""

"""Finding ways for the edges of a picture, around its nodes."""

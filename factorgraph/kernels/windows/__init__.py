"""Forward-backward and Viterbi on eight windows of a chain at once, in the lanes of a vector."""

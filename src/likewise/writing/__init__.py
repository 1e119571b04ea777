"""Tables out, in files that appear only once they are whole."""

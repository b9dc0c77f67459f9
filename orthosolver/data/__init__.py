"""From a user's files to prepared tensors, and from a forecast back to their layout."""

"""Problems on meshes, beside the peers that were made for them."""

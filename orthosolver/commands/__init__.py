"""The work behind the `orthosolver` command."""

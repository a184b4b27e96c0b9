{} # no model: what needs one is refused

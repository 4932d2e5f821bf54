"""Back ends: the few loops that touch every row. `protocol` says what each must offer."""
